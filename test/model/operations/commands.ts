// Offshoot's own commands, each with the crash points that it passes.
import { isDeepStrictEqual } from "node:util";
import { checkKeptWork, checkNothingUnmerged, entryWithFiles, Violation } from "../invariants.ts";
import { afterResolve, afterRewind, afterSync, firstMoment, unlanded } from "../model.ts";
import type { Operation, Step } from "../step.ts";
import { hasFolder } from "../world.ts";

const restoreCrashPoints = [
  "restore_recorded",
  "restore_half_done",
  "restore_work_written",
  "restore_local_written",
  "restore_applied",
];
const commitCrashPoints = ["commits_pinned", "restore_recorded", "restore_applied"];

const onSession = ({ weight, crashPoints, run }): Operation => ({
  weight: (step) => Number(Boolean(step.session) && weight(step.session, step.model)),
  crashPoints,
  async run(step) {
    await run(step, step.session);
    await step.check();
  },
});

/** A command that commits the session's work moves its HEAD, and leaves its files. */
function forgetGitState(session) {
  session.now = { ...session.now, git: undefined };
}

const merge = (flag: string, options, weight: number): Operation => ({
  weight: ({ session, model }) => {
    if (!session) return 0;
    const hasWork = unlanded(model, session.now).length > 0 || session.now.deleted.length > 0;
    return hasWork ? weight : weight / 4;
  },
  crashPoints: [
    "commits_pinned",
    "restore_recorded",
    "merge_committed",
    "merge_recorded",
    "merge_landed",
    "land_half_done",
  ],
  async run(step) {
    const { session } = step;
    const isStaged = options.commit === false;
    step.log.push(`offshoot merge ${session.name} ${flag}`.trim());
    const { isKilled, isRefused } = await step.attempt({ command: "merge", options });
    if (isKilled) await step.recover({ command: "path" }, { isStaged });
    await step.check(isRefused ? undefined : { isStaged, isDone: !isKilled });
    if (isRefused) session.isBehind = true;
    else forgetGitState(session);
    await step.checkFolder();
  },
});

async function sync(step: Step, session) {
  step.log.push(`offshoot sync ${session.name}`);
  const { value, isKilled, isRefused } = await step.attempt({ command: "sync" });
  session.isBehind = false;
  if (isRefused) return step.checkFolder();
  if (isKilled) await step.recover();
  else if (!hasFolder(session)) await step.demand({ command: "path" });
  const folder = await step.readFolder();
  checkKeptWork(step.model, session.now, folder);
  session.now = afterSync(step.model, session.now, folder, value?.conflicts ?? []);
  if (value?.conflicts.length > 0) step.events.push("conflict: sync");
  if (value?.files.length > 0) session.versions.push({ ...session.now, entry: (await step.find()).entry });
}

async function resolve(step: Step, session) {
  const { model, random } = step;
  const open = Object.keys(session.now.conflicts);
  const [paths, take] = [random.pick([open, [random.pick(open)]]), random.pick(["session", "base"])];
  step.log.push(`offshoot resolve ${session.name} ${paths.join(" ")} --take ${take}`);
  const { isKilled } = await step.demand({ command: "resolve", paths, take });
  if (isKilled) await step.recover();
  const folder = await step.readFolder();
  if (take === "session") checkKeptWork(model, session.now, folder);
  session.now = afterResolve(session.now, folder, paths, take);
  if (!isKilled) session.versions.push({ ...session.now, entry: (await step.find()).entry });
}

/** A killed command has made its session whole or not at all. */
async function addSession(step: Step, request, name: string, contents) {
  // The user may commit between a kill and the recovery.
  const { main } = step.model.user;
  let { value: folder, isKilled } = await step.demand(request);
  if (isKilled) {
    if (!(await step.find(name))) return;
    folder = (await step.recover({ command: "path", name })).value;
  }
  const session = { name, folder, versions: [], ...contents };
  session.now ??= firstMoment({ files: main, work: main });
  step.model.sessions.push(session);
  await step.checkFolder(session);
}

const newSession: Operation = {
  weight: ({ session }) => (session ? 1.5 : 30),
  crashPoints: ["session_planned", "session_stored", "folder_filled", "folder_recorded"],
  async run(step) {
    const name = `s${++step.model.names}`;
    step.log.push(`offshoot new --name ${name} --base main`);
    await addSession(step, { command: "new", name }, name, {});
    await step.check();
  },
};

async function fork(step: Step, session) {
  const name = `s${++step.model.names}`;
  const version = step.random.pick([undefined, ...session.versions]);
  step.log.push(`offshoot fork ${session.name} --name ${name}${version ? ` --at ${nameOf(session, version)}` : ""}`);
  const contents = { now: version ?? session.now, versions: version ? [version] : [] };
  await addSession(step, { command: "fork", as: name, at: version?.entry }, name, contents);
  await step.checkFolder();
}

const nameOf = ({ versions }, version) => `(its version ${versions.indexOf(version) + 1})`;

/** A killed rewind has taken both the conversation and the files back, or neither. */
async function rewind(step: Step, session, to, moment) {
  const { thread } = await step.find();
  const { isKilled } = await step.demand({ command: "rewind", to });
  if (isKilled) await step.recover();
  if ((await step.find()).thread !== thread) {
    [session.beforeRewind, session.now] = [session.now, afterRewind(session.now, moment)];
    await findEditByHand(step, session);
  } else if (!isKilled) throw new Violation("a rewind left the conversation as it was", session.name);
  await step.checkFolder();
}

/** After a rewind, the last edit by hand must have an entry. From then on it is a version like any other. */
async function findEditByHand(step: Step, session) {
  const { name, byHand, versions } = session;
  session.byHand = undefined;
  if (!byHand || versions.some(({ files }) => isDeepStrictEqual(files, byHand.files))) return;
  const { value: entries } = await step.demand({ command: "notes" });
  const { id, kind } = await entryWithFiles(step.world, name, entries, byHand.files);
  // Going back to a prompt would leave its run open.
  if (kind === "note") versions.push({ ...byHand, git: undefined, entry: id });
}

export const commandOperations: Record<string, Operation> = {
  new: newSession,
  commit: onSession({
    weight: () => 2,
    crashPoints: commitCrashPoints,
    run: async (step, session) => {
      step.log.push(`offshoot commit ${session.name}`);
      const { isKilled, isRefused } = await step.attempt({ command: "commit" });
      if (isKilled) await step.recover();
      if (!isRefused) forgetGitState(session);
      await step.checkFolder();
    },
  }),
  merge: merge("", {}, 4),
  "merge --squash": merge("--squash", { squash: true }, 2.5),
  "merge --no-commit": merge("--no-commit", { commit: false }, 2),
  sync: onSession({
    weight: ({ isBehind }) => (isBehind ? 20 : 5),
    crashPoints: ["commits_pinned", ...restoreCrashPoints],
    run: sync,
  }),
  resolve: onSession({
    weight: ({ now }) => Object.keys(now.conflicts).length > 0 && 25,
    crashPoints: ["commits_pinned", ...restoreCrashPoints],
    run: resolve,
  }),
  fork: onSession({ weight: () => 2.5, crashPoints: newSession.crashPoints, run: fork }),
  rewind: onSession({
    weight: ({ versions }) => versions.length > 0 && 4,
    crashPoints: restoreCrashPoints,
    run: (step, session) => {
      const version = step.random.pick(session.versions);
      step.log.push(`offshoot rewind ${session.name} --to ${nameOf(session, version)}`);
      return rewind(step, session, { at: version.entry }, version);
    },
  }),
  "rewind --undo": onSession({
    weight: ({ beforeRewind }) => Boolean(beforeRewind) && 4,
    crashPoints: restoreCrashPoints,
    run: (step, session) => {
      step.log.push(`offshoot rewind ${session.name} --undo`);
      return rewind(step, session, "undo", session.beforeRewind);
    },
  }),
  path: onSession({
    weight: (session) => !hasFolder(session) && 40,
    crashPoints: ["folder_filled", "folder_recorded"],
    run: async (step, session) => {
      step.log.push(`offshoot path ${session.name}`);
      if ((await step.demand({ command: "path" })).isKilled) await step.recover();
      await step.checkFolder();
    },
  }),
  archive: onSession({
    weight: (session) => hasFolder(session) && 1.5,
    crashPoints: ["folder_moved_out", "folder_dropped"],
    run: async (step, session) => {
      step.log.push(`offshoot archive ${session.name}`);
      if ((await step.demand({ command: "archive" })).isKilled) await step.recover();
      await step.checkFolder();
    },
  }),
  gc: {
    weight: ({ model }) => (model.sessions.some(({ isRemoved }) => isRemoved) ? 8 : 2),
    crashPoints: ["folder_moved_out", "folder_dropped", "removed_erased", "checkpoints_swept", "blobs_swept"],
    async run(step) {
      step.log.push("offshoot gc");
      step.model.sessions = step.model.sessions.filter(({ isRemoved }) => !isRemoved);
      if ((await step.demand({ command: "gc" })).isKilled) await step.recover({ command: "gc" });
      await step.check();
    },
  },
  rm: onSession({
    weight: () => 2,
    crashPoints: ["branch_deleted", "session_deleted"],
    run: async (step, session) => {
      const force = step.random.chance(0.6);
      step.log.push(`offshoot rm ${session.name}${force ? " --force" : ""}`);
      const { isKilled } = await step.attempt({ command: "rm", force });
      session.isRemoved = !(await step.find());
      if (session.isRemoved) return force || checkNothingUnmerged(step.model, session.now);
      if (isKilled) await step.recover();
      await step.checkFolder();
    },
  }),
  "rm --undo": {
    weight: ({ model }) => (model.sessions.some(({ isRemoved }) => isRemoved) ? 30 : 0),
    crashPoints: ["removal_undone"],
    async run(step) {
      const session = step.random.pick(step.model.sessions.filter(({ isRemoved }) => isRemoved));
      const { name } = session;
      step.log.push(`offshoot rm --undo ${name}`);
      await step.demand({ command: "rm --undo", name });
      session.isRemoved = false;
      session.folder = (await step.demand({ command: "path", name })).value;
      await step.checkFolder(session);
      await step.check();
    },
  },
};
