// How a card moves, and what a move starts. All of this runs in one transaction that holds the board's lock.
import { type Failure, refused, toFailure } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { tasksBySession } from "../../store/board/task-sessions.ts";
import { countCards, shiftCards, type TaskChanges, type TaskRecord, updateTask } from "../../store/board/tasks.ts";
import type { AgentStart, Step } from "../../store/board/workflows.ts";
import type { Db } from "../../store/db/schema.ts";
import { type Column, columnOf, findStep } from "../find.ts";
import { hasUnfinishedRun } from "../sessions.ts";

/** This many agents may start in a row without any action by a person. */
export const maxUnattendedStarts = 10;

/** `automation` includes a task's own agent. Its moves can start it again, so they count towards the limit. */
export type Mover = "person" | "automation";

export const loopFailure = ({ number }: TaskRecord): Failure => ({
  code: "refused",
  message: `Task ${number} has had ${maxUnattendedStarts} agents started in a row with no word from a person, so no more are.`,
  hint: "Look at what they did. A message or a move by a person lets it continue.",
});

/** The `problem` of a card that is in a step with an agent, and has been given none. */
export function notStarted({ number }: TaskRecord, step: Step, why: string): Failure {
  const message = `No agent was started on task ${number} in ${step.name}: ${why}.`;
  return toFailure(refused(message, phrase`Start one with ${action("startTask", `${number}`)}.`));
}

/** Puts a card at `index` among the others of a step, by default last. No agent is started. */
export async function placeCard(
  tx: Db,
  task: TaskRecord,
  { workflow, step }: Column,
  index = Infinity,
): Promise<TaskRecord> {
  const to = { workflowId: workflow.id, stepId: step.id };
  if (task.archived) return updateTask(tx, task.id, to);
  const isThere = task.workflowId === to.workflowId && task.stepId === to.stepId;
  const position = Math.min(index, (await countCards(tx, to)) - Number(isThere));
  await shiftCards(tx, task, task.position + 1, -1);
  await shiftCards(tx, to, position, 1);
  return updateTask(tx, task.id, { ...to, position });
}

export async function toggleArchived(tx: Db, task: TaskRecord): Promise<TaskRecord> {
  if (task.archived) return updateTask(tx, task.id, { archived: false, position: await countCards(tx, task) });
  await shiftCards(tx, task, task.position + 1, -1);
  return updateTask(tx, task.id, { archived: true });
}

/** Moves a card to another step. If that step has an agent, its start is then pending, or the card says why not. */
export async function enterStep(tx: Db, task: TaskRecord, to: Column, by: Mover, index?: number): Promise<TaskRecord> {
  const moved = await placeCard(tx, task, to, index);
  const { onEnter, done } = to.step;
  // The description has been acted on once a task has a session, and would only be done over.
  const starts = onEnter && (onEnter.prompt || (await tasksBySession(tx, task.id)).size === 0);
  if (starts) return updateTask(tx, task.id, withPendingStart(moved, onEnter, by));
  const pendingStart = task.pendingStart?.asked && !done ? undefined : null;
  const changes = { pendingStart, ...(task.problem?.isSkip && { problem: null }), ...(by === "person" && attended) };
  if (!onEnter || pendingStart === undefined || (await hasUnfinishedRun(tx, task)))
    return updateTask(tx, task.id, changes);
  const why = notStarted(task, to.step, "its description has been acted on, and the step has no prompt of its own");
  // A workflow that stalls by itself has failed, but a person who moves a card back may only be sorting the board.
  return updateTask(tx, task.id, { ...changes, problem: by === "person" ? { ...why, isSkip: true } : why });
}

/** Puts a card whose step has been deleted in another. The old step's start goes, and the new one makes none. */
export function displace(tx: Db, task: TaskRecord, step: Step): Promise<TaskRecord> {
  if (task.pendingStart?.asked) return updateTask(tx, task.id, { stepId: step.id });
  const problem =
    step.onEnter && ({ ...notStarted(task, step, "it is there only since its step is gone"), isSkip: true } as const);
  return updateTask(tx, task.id, { stepId: step.id, pendingStart: null, problem: problem ?? null });
}

const attended = { unattended: 0, problem: null } as const;

/** The changes that make `start` pending, or that record a problem if automation has reached its limit. */
export function withPendingStart(task: TaskRecord, start: AgentStart & { asked?: true }, by: Mover): TaskChanges {
  const pendingStart = { ...start, key: newId() };
  if (by === "person") return { ...attended, pendingStart };
  if (task.unattended >= maxUnattendedStarts) return { pendingStart: null, problem: loopFailure(task) };
  return { pendingStart, problem: null, unattended: task.unattended + 1 };
}

/** A message starts a run itself, so the step that it moves the card to starts no agent of its own. */
export async function moveOnMessage(tx: Db, task: TaskRecord, by: Mover): Promise<TaskRecord> {
  const { workflow, step } = await columnOf(tx, task);
  if (step.onMessage) await placeCard(tx, task, { workflow, step: findStep(workflow, step.onMessage) });
  const { asked, prompt } = task.pendingStart ?? {};
  const staysPending = asked || (prompt && !step.onMessage);
  return updateTask(tx, task.id, { pendingStart: staysPending ? undefined : null, ...(by === "person" && attended) });
}
