// What the agent, the user and Offshoot can do. A weight depends on the state, and is 0 where there is nothing to do.
import { isDeepStrictEqual } from "node:util";
import { checkKeptWork, checkNothingUnmerged, checkSame, entryWithFiles, Violation } from "./invariants.ts";
import {
  afterOwnStep,
  afterResolve,
  afterSync,
  firstMoment,
  isMarker,
  newLine,
  splitLines,
  unlanded,
} from "./model.ts";
import { quote, runScript } from "./shells.ts";
import type { Step } from "./step.ts";
import { type Files, hasFolder, ignoredPath } from "./world.ts";

export interface Operation {
  weight(step: Step): number;
  run(step: Step): Promise<void>;
  readonly crashPoints?: readonly string[];
}

/** Few, so that operations meet. The first four are there from the start. */
export const paths = ["one", "lib/three", "web/four", "picture", "two", "lib/five"];

/** Adds, replaces or deletes a line in one file. A file goes with its last line. */
function edit({ model, random }: Step, author: string, files: Files, path = random.pick([...paths, "one", "one"])) {
  const lines = splitLines(files[path]);
  const [cut, added] =
    lines.length === 0
      ? [0, 1]
      : random.pick([
          [0, 1],
          [0, 1],
          [1, 1],
          [1, 0],
        ]);
  // Most edits are at one end or the other, so that two in one file often merge without a conflict.
  const at = random.pick([0, lines.length - cut, random.below(lines.length + 1 - cut)]);
  lines.splice(at, cut, ...(added ? [newLine(model, author, path)] : []));
  return { path, text: lines.length > 0 ? `${lines.join("\n")}\n` : undefined };
}

function scriptOf({ path, text }): string {
  if (text === undefined) return `rm -f ${path}`;
  const write = `printf ${quote(text.replaceAll("\n", "\\n").replaceAll("\0", "\\000"))} >${path}`;
  const [folder, name] = path.split("/");
  return name ? `{ test -d ${folder} || mkdir ${folder}; } && ${write}` : write;
}

const present = (files: Files) => paths.filter((path) => path in files);
const absent = (files: Files) => paths.filter((path) => !(path in files));

function rename({ random }: Step, files: Files): string {
  const [from, to] = [random.pick(present(files)), random.pick(absent(files))];
  return `mkdir -p lib web && mv ${from} ${to}`;
}
const canRename = (files: Files) => present(files).length > 0 && absent(files).length > 0;

// The user, in their own repository.

const user = (weight, script): Operation => ({
  weight: ({ model }) => Number(weight(model.user)),
  async run(step) {
    const { world, model } = step;
    const text = script(step, model.user);
    step.log.push(`user: ${text}`);
    await runScript(text, { cwd: world.repo, env: world.env });
    await step.checkAfterUser();
  },
});

const usersEdit = (step: Step, path?) => scriptOf(edit(step, "user", step.model.user.files, path));
const isDirty = ({ files: { [ignoredPath]: _, ...files }, head }) => !isDeepStrictEqual(files, head);
const commitAll = "git add -A && git commit -qm Change";

export const userOperations: Record<string, Operation> = {
  "user edit": user(
    () => 4,
    (step) => usersEdit(step),
  ),
  "user ignored file": user(
    () => 1,
    (step) => usersEdit(step, ignoredPath),
  ),
  "user stage": user(
    () => 2,
    (step) => `${usersEdit(step)} && git add -A${step.random.pick(["", ` && ${usersEdit(step)}`])}`,
  ),
  "user commit": user(
    () => 9,
    (step) => `${usersEdit(step)} && ${commitAll}`,
  ),
  "user commit as is": user(
    (state) => isDirty(state) && 8,
    () => commitAll,
  ),
  "user delete": user(
    ({ files }) => present(files).length > 1 && 1.5,
    ({ random }, { files }) => `rm ${random.pick(present(files))} && ${commitAll}`,
  ),
  "user rename": user(
    ({ files }) => canRename(files) && 1,
    (step, { files }) => `${rename(step, files)} && ${commitAll}`,
  ),
  "user amend": user(
    ({ branch }) => branch === "main" && 3,
    (step, { tips }) => {
      step.model.amendedCommits.add(tips.main);
      // Either all that the commit changed is taken out of it, or one line is edited.
      const change = step.random.pick(["git restore -q --source=HEAD~ --staged --worktree .", usersEdit(step)]);
      return `${change}; git add -A && git commit -q --amend --allow-empty -m Amended`;
    },
  ),
  "user stash": user(
    (state) => isDirty(state) && 3,
    () => "git stash -qu",
  ),
  "user stash pop": user(
    (state) => Boolean(state.stash[0]) && !isDirty(state) && 4,
    () => "git stash pop -q || git reset -q --hard",
  ),
  "user switch": user(
    ({ branch }) => (branch === "main" ? 1.5 : 5),
    (_, { branch, tips }) => `git switch -q ${branch === "side" ? "main" : tips.side ? "side" : "-c side"}`,
  ),
  "user gc": user(
    () => 2.5,
    () => "git -c gc.reflogExpire=now -c gc.reflogExpireUnreachable=now gc -q --prune=now",
  ),
};

// The agent, through its tools. `kind` is for `afterOwnStep`.

const runCrashPoints = [
  "prompt_delivered",
  "reply_received",
  "intent_recorded",
  "tool_ran",
  "files_captured",
  "result_committed",
  "run_ended",
];

/** `action` gives a command, or an edit for the `write` tool. */
const agent = (kind: string, weight, action): Operation => ({
  weight: ({ session }) => Number(Boolean(session) && hasFolder(session) && weight(session.now, session)),
  crashPoints: runCrashPoints,
  async run(step) {
    const { session, model } = step;
    const chosen = action(step, session.now);
    const command = typeof chosen === "string" ? chosen : scriptOf(chosen);
    step.log.push(`agent in ${session.name}${chosen.text ? ", with the write tool" : ""}: ${command}`);
    const toolCall = chosen.text
      ? { tool: "write", args: { path: chosen.path, content: chosen.text } }
      : { tool: "bash", args: { command } };
    let result = await step.demand({ command: "run", ...toolCall });
    if (result.isKilled) result = await step.recover({ command: "resume" });
    const folder = await step.readFolder();
    if (chosen.path && result.value.status === "ok")
      checkSame("a tool call changed the wrong files", folder.files, {
        ...session.now.files,
        [chosen.path]: chosen.text,
      });
    if (result.value.status !== "ok") step.log.push(result.value.status);
    if (folder.git.unmerged.length > session.now.git.unmerged.length) step.events.push("conflict: the agent's git");
    if (kind === "commit" && !session.now.git.inProgress && folder.git.head !== session.now.git.head)
      session.ownCommit = folder.git.head;
    session.now = afterOwnStep(model, session.now, folder, kind);
    session.versions.push({ ...session.now, entry: result.value.entry });
    await step.check();
  },
});

const agentsEdit = (step: Step, path?) => edit(step, "agent", step.session.now.files, path);
const isCalm = ({ git }) => !git.inProgress && git.unmerged.length === 0;
const isAtOwnCommit = (now, { ownCommit }) => isCalm(now) && now.git.head === ownCommit;
const conflictsOf = ({ conflicts, git }) => [...new Set([...Object.keys(conflicts), ...(git?.unmerged ?? [])])];
const pull = (how: string) => (step: Step) =>
  `git add -A; git commit -qm Work; git fetch -q ${step.world.repo}/.git +main:refs/remotes/origin/main && git ${how} origin/main`;

/** Keeps both sides of each conflict, or deletes the file. Sometimes it forgets a marker. */
function settle({ random }: Step, now): string {
  const edits = conflictsOf(now).map((path) => {
    const isForgotten = (line) => line === "=======" && random.chance(0.15);
    const lines = splitLines(now.files[path]).filter((line) => !isMarker(line) || isForgotten(line));
    return scriptOf({ path, text: lines.length > 0 && random.chance(0.85) ? `${lines.join("\n")}\n` : undefined });
  });
  const finish = now.git.inProgress ? `git add -A; GIT_EDITOR=true git ${now.git.inProgress} --continue` : "git add -A";
  return [...edits, random.pick(["true", "git add -A", finish, finish])].join("; ");
}

const agentOperations: Record<string, Operation> = {
  "agent write": agent(
    "edit",
    () => 12,
    (step) => agentsEdit(step),
  ),
  "agent ignored file": agent(
    "edit",
    () => 1.5,
    (step) => agentsEdit(step, ignoredPath),
  ),
  "agent delete": agent(
    "edit",
    ({ files }) => present(files).length > 1 && 2,
    ({ random }, { files }) => ({ path: random.pick(present(files)) }),
  ),
  "agent rename": agent(
    "edit",
    ({ files }) => canRename(files) && 2,
    (step, { files }) => rename(step, files),
  ),
  "agent commit": agent(
    "commit",
    () => 6,
    (step) => `${scriptOf(agentsEdit(step))} && ${commitAll}`,
  ),
  "agent amend": agent(
    "commit",
    (now, session) => isAtOwnCommit(now, session) && 4,
    (step) => `${scriptOf(agentsEdit(step))} && git add -A && git commit -q --amend -m Amended`,
  ),
  "agent branch": agent(
    "move",
    (now) => isCalm(now) && 1,
    ({ model }) => `git switch -qc topic-${model.steps}`,
  ),
  "agent checkout": agent(
    "move",
    (now) => isCalm(now) && (now.git.branch === "own" ? 1.5 : 5),
    ({ session }, { git }) => `git checkout -q ${git.branch === "own" ? "main" : `session/${session.name}`}`,
  ),
  "agent stash": agent(
    "move",
    (now) => isCalm(now) && now.git.changes.length > 0 && 2.5,
    () => "git stash -qu",
  ),
  "agent stash pop": agent(
    "move",
    (now) => isCalm(now) && now.git.hasStash && 6,
    () => "git stash pop -q",
  ),
  "agent reset": agent(
    "reset",
    (now) => now.git.inProgress !== "rebase" && 1.5,
    ({ random, session }, now) =>
      `git reset -q ${random.pick(["--hard", "--hard HEAD~", ...(isAtOwnCommit(now, session) ? ["--soft HEAD~", "HEAD~"] : [])])}`,
  ),
  "agent merge": agent("pull", (now) => isCalm(now) && 2, pull("merge --no-edit")),
  "agent rebase": agent("pull", (now) => isCalm(now) && 2, pull("rebase")),
  "agent abort": agent(
    "move",
    ({ git }) => Boolean(git.inProgress) && 8,
    (_, { git }) => `git ${git.inProgress} --abort`,
  ),
  "agent settle": agent("settle", (now) => conflictsOf(now).length > 0 && 30, settle),
  "agent sparse checkout": agent(
    "move",
    (now) => isCalm(now) && 1.5,
    ({ random }) => `git sparse-checkout ${random.pick(["set web", "set web", "set lib", "disable"])}`,
  ),
};

const handEdit: Operation = {
  weight: ({ session }) => (session && hasFolder(session) ? 4 : 0),
  async run(step) {
    const { session, world, model } = step;
    const script = scriptOf(edit(step, "hand", session.now.files));
    step.log.push(`by hand in ${session.name}: ${script}`);
    await runScript(script, { cwd: session.folder, env: world.env });
    session.now = session.byHand = afterOwnStep(model, session.now, await step.readFolder(), "edit");
  },
};

// Offshoot's own commands.

const restoreCrashPoints = [
  "restore_recorded",
  "restore_half_done",
  "restore_work_written",
  "restore_local_written",
  "restore_applied",
];
const commitCrashPoints = ["commits_pinned", "restore_recorded", "restore_applied"];

const offshoot = (weight, crashPoints, run): Operation => ({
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
  weight: ({ session, model }) =>
    !session ? 0 : unlanded(model, session.now).length + session.now.deleted.length > 0 ? weight : weight / 4,
  crashPoints: [
    "commits_pinned",
    "restore_recorded",
    "merge_committed",
    "merge_recorded",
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
  await (isKilled ? step.recover() : hasFolder(session) || step.demand({ command: "path" }));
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
  let { value: folder, isKilled } = await step.demand(request);
  if (isKilled) {
    if (!(await step.find(name))) return;
    folder = (await step.recover({ command: "path", name })).value;
  }
  const session = { name, folder, versions: [], ...contents };
  session.now ??= firstMoment({ files: step.model.user.main, work: step.model.user.main });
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
    [session.beforeRewind, session.now] = [session.now, moment];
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

const offshootOperations: Record<string, Operation> = {
  new: newSession,
  commit: offshoot(
    () => 2,
    commitCrashPoints,
    async (step, session) => {
      step.log.push(`offshoot commit ${session.name}`);
      const { isKilled, isRefused } = await step.attempt({ command: "commit" });
      if (isKilled) await step.recover();
      if (!isRefused) forgetGitState(session);
      await step.checkFolder();
    },
  ),
  merge: merge("", {}, 4),
  "merge --squash": merge("--squash", { squash: true }, 2.5),
  "merge --no-commit": merge("--no-commit", { commit: false }, 2),
  sync: offshoot(({ isBehind }) => (isBehind ? 20 : 5), ["commits_pinned", ...restoreCrashPoints], sync),
  resolve: offshoot(
    ({ now }) => Object.keys(now.conflicts).length > 0 && 25,
    ["commits_pinned", ...restoreCrashPoints],
    resolve,
  ),
  fork: offshoot(() => 2.5, newSession.crashPoints, fork),
  rewind: offshoot(
    ({ versions }) => versions.length > 0 && 4,
    restoreCrashPoints,
    (step, session) => {
      const version = step.random.pick(session.versions);
      step.log.push(`offshoot rewind ${session.name} --to ${nameOf(session, version)}`);
      return rewind(step, session, { at: version.entry }, version);
    },
  ),
  "rewind --undo": offshoot(
    ({ beforeRewind }) => Boolean(beforeRewind) && 4,
    restoreCrashPoints,
    (step, session) => {
      step.log.push(`offshoot rewind ${session.name} --undo`);
      return rewind(step, session, "undo", session.beforeRewind);
    },
  ),
  path: offshoot(
    (session) => !hasFolder(session) && 40,
    ["folder_filled", "folder_recorded"],
    async (step, session) => {
      step.log.push(`offshoot path ${session.name}`);
      if ((await step.demand({ command: "path" })).isKilled) await step.recover();
      await step.checkFolder();
    },
  ),
  archive: offshoot(
    (session) => hasFolder(session) && 1.5,
    ["folder_moved_out", "folder_dropped"],
    async (step, session) => {
      step.log.push(`offshoot archive ${session.name}`);
      if ((await step.demand({ command: "archive" })).isKilled) await step.recover();
      await step.checkFolder();
    },
  ),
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
  rm: offshoot(
    () => 2,
    ["branch_deleted", "session_deleted"],
    async (step, session) => {
      const force = step.random.chance(0.6);
      step.log.push(`offshoot rm ${session.name}${force ? " --force" : ""}`);
      const { isKilled } = await step.attempt({ command: "rm", force });
      session.isRemoved = !(await step.find());
      if (session.isRemoved) return force || checkNothingUnmerged(step.model, session.now);
      if (isKilled) await step.recover();
      await step.checkFolder();
    },
  ),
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

export const operations = { ...userOperations, "hand edit": handEdit, ...agentOperations, ...offshootOperations };
