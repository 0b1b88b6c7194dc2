// The one way to change the board. A run only records an event, which the next reader or writer applies first.
import { crashPoint } from "../../core/crash-point.ts";
import { hasTaskEvents, type TaskEvent, takeTaskEvents } from "../../store/board/task-sessions.ts";
import { getTask, lockBoard } from "../../store/board/tasks.ts";
import type { Db } from "../../store/db/schema.ts";
import type { WithStore } from "../../store/store.ts";
import { columnOf, findStep } from "../find.ts";
import { hasUnfinishedRun } from "../sessions.ts";
import { enterStep, moveOnMessage, toggleArchived } from "./moves.ts";

export function changeBoard<Result>({ store }: WithStore, work: (tx: Db) => Promise<Result>): Promise<Result> {
  return store.transaction(async (tx) => {
    await startBoardChange(tx);
    return work(tx);
  });
}

/** Throws what `changeBoard` would, and changes nothing. */
export async function tryBoardChange(runtime: WithStore, work: (tx: Db) => Promise<unknown>): Promise<void> {
  const rollBack = new Error("The trial is rolled back.");
  await changeBoard(runtime, async (tx) => {
    await work(tx);
    throw rollBack;
  }).catch((error: unknown) => {
    if (error !== rollBack) throw error;
  });
}

/**
 * Locks the board in an open transaction, and applies pending events. Each is deleted in the same commit as its move.
 */
export async function startBoardChange(tx: Db): Promise<void> {
  await lockBoard(tx);
  for (const event of await takeTaskEvents(tx)) await applyEvent(tx, event);
}

/** Call this before reading the board. */
export async function applyTaskEvents(runtime: WithStore): Promise<void> {
  if (!(await hasTaskEvents(runtime.store.db))) return;
  await changeBoard(runtime, async () => crashPoint("task_events_taken"));
  crashPoint("task_events_applied");
}

async function applyEvent(tx: Db, { taskId, kind }: TaskEvent): Promise<void> {
  const task = await getTask(tx, { id: taskId });
  // Work on an archived task brings it back, so that no agent changes files behind a hidden card.
  if (task && kind === "message")
    return void (await moveOnMessage(tx, task.archived ? await toggleArchived(tx, task) : task, "person"));
  if (!task || task.archived) return;
  const { workflow, step } = await columnOf(tx, task);
  if (kind === "merged") {
    const done = step.done ? undefined : workflow.steps.find((each) => each.done);
    return void (done && (await enterStep(tx, task, { workflow, step: done }, "person")));
  }
  const target = kind === "completed" ? step.onComplete : step.onFailure;
  // While a start is pending, this run was not the step's. While another run is unfinished, the last to end decides.
  if (!target || task.pendingStart || (await hasUnfinishedRun(tx, task))) return;
  await enterStep(tx, task, { workflow, step: findStep(workflow, target) }, "automation");
}
