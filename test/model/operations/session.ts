// What happens in a session's folder: the agent's tool calls, and edits by hand.

import { runScript } from "../../support/shells.ts";
import { checkSame } from "../invariants.ts";
import { afterOwnStep, isMarker, splitLines } from "../model.ts";
import type { Operation, Step } from "../step.ts";
import { hasFolder, ignoredPath } from "../world.ts";
import { canRename, commitAll, edit, present, rename, scriptOf } from "./edits.ts";

const runCrashPoints = [
  "prompt_delivered",
  "reply_received",
  "intent_recorded",
  "tool_ran",
  "files_captured",
  "result_committed",
  "run_ended",
];

/** `kind` is for `afterOwnStep`. `action` gives a command, or an edit for the `write` tool. */
const agent = ({ kind, weight, action }): Operation => ({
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
    if (result.value.status !== "ok") {
      step.log.push(result.value.status);
      step.events.push(`call: ${result.value.status}`);
    }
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

export const sessionOperations: Record<string, Operation> = {
  "hand edit": handEdit,
  "agent write": agent({ kind: "edit", weight: () => 12, action: (step) => agentsEdit(step) }),
  "agent ignored file": agent({ kind: "edit", weight: () => 1.5, action: (step) => agentsEdit(step, ignoredPath) }),
  "agent delete": agent({
    kind: "edit",
    weight: ({ files }) => present(files).length > 1 && 2,
    action: ({ random }, { files }) => ({ path: random.pick(present(files)) }),
  }),
  "agent rename": agent({
    kind: "edit",
    weight: ({ files }) => canRename(files) && 2,
    action: (step, { files }) => rename(step, files),
  }),
  "agent commit": agent({
    kind: "commit",
    weight: () => 6,
    action: (step) => `${scriptOf(agentsEdit(step))} && ${commitAll}`,
  }),
  "agent amend": agent({
    kind: "commit",
    weight: (now, session) => isAtOwnCommit(now, session) && 4,
    action: (step) => `${scriptOf(agentsEdit(step))} && git add -A && git commit -q --amend -m Amended`,
  }),
  "agent branch": agent({
    kind: "move",
    weight: (now) => isCalm(now) && 1,
    action: ({ model }) => `git switch -qc topic-${model.steps}`,
  }),
  "agent checkout": agent({
    kind: "move",
    weight: (now) => isCalm(now) && (now.git.branch === "own" ? 1.5 : 5),
    action: ({ session }, { git }) => `git checkout -q ${git.branch === "own" ? "main" : `session/${session.name}`}`,
  }),
  "agent stash": agent({
    kind: "move",
    weight: (now) => isCalm(now) && now.git.changes.length > 0 && 2.5,
    action: () => "git stash -qu",
  }),
  "agent stash pop": agent({
    kind: "move",
    weight: (now) => isCalm(now) && now.git.hasStash && 6,
    action: () => "git stash pop -q",
  }),
  "agent reset": agent({
    kind: "reset",
    weight: (now) => now.git.inProgress !== "rebase" && 1.5,
    action: ({ random, session }, now) => {
      const undoingCommit = isAtOwnCommit(now, session) ? ["--soft HEAD~", "HEAD~"] : [];
      return `git reset -q ${random.pick(["--hard", "--hard HEAD~", ...undoingCommit])}`;
    },
  }),
  "agent merge": agent({ kind: "pull", weight: (now) => isCalm(now) && 2, action: pull("merge --no-edit") }),
  "agent rebase": agent({ kind: "pull", weight: (now) => isCalm(now) && 2, action: pull("rebase") }),
  "agent abort": agent({
    kind: "move",
    weight: ({ git }) => Boolean(git.inProgress) && 8,
    action: (_, { git }) => `git ${git.inProgress} --abort`,
  }),
  "agent settle": agent({ kind: "settle", weight: (now) => conflictsOf(now).length > 0 && 30, action: settle }),
  "agent sparse checkout": agent({
    kind: "move",
    weight: (now) => isCalm(now) && 1.5,
    action: ({ random }) => `git sparse-checkout ${random.pick(["set web", "set web", "set lib", "disable"])}`,
  }),
};
