import { changedSinceRead, conflict } from "../core/errors.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { chooseAgent } from "../runs/settings.ts";
import { type TaskRecord, updateTask } from "../store/board/tasks.ts";
import type { Db } from "../store/db/schema.ts";
import type { WithStore } from "../store/store.ts";
import { changeBoard, tryBoardChange } from "./board/change.ts";
import { checkExpected, heldStarts, willStart } from "./board/held-starts.ts";
import { blockBy, checkParent } from "./board/links.ts";
import { enterStep, type Mover, placeCard, toggleArchived } from "./board/moves.ts";
import type { TaskFields } from "./create.ts";
import { checkChoices, noteSharedBranches } from "./files/checkouts.ts";
import { findStep, findTask, findWorkflow } from "./find.ts";
import { freeTaskFolder } from "./remove.ts";
import { holdTask } from "./sessions.ts";
import { noteSkippedStart, repositoryPathOf } from "./start.ts";
import { checkText, checkTitle } from "./text.ts";

const guarded = ["title", "description", "agent", "model"] as const;

export interface TaskEdit extends Partial<TaskFields> {
  /** The card's position in its step, from 0. */
  readonly position?: number;
  readonly archived?: boolean;
  /** The numbers in the `holdsBack` that was shown. Archiving is refused if it would start an agent on another task. */
  readonly expectedStarts?: readonly number[];
  /** The values that were edited. The edit is refused if the task now has others. */
  readonly replaces?: Partial<Pick<TaskRecord, (typeof guarded)[number]>>;
}

/** Changes all that is given, or nothing. A move to another step makes the start of that step's agent pending. */
export async function editTask(runtime: EngineRuntime, stale: TaskRecord, edit: TaskEdit): Promise<TaskRecord> {
  const { agent, model } = edit;
  const title = edit.title === undefined ? undefined : checkTitle(edit.title);
  const description = edit.description === undefined ? undefined : checkText("description", edit.description);
  const repositories = edit.repositories && (await checkChoices(runtime, edit.repositories));
  if (agent) await chooseAgent(runtime, await repositoryPathOf(runtime, repositories ?? stale.repositories), agent);

  // The task is held so that a first session which is starting neither gets the old checkouts nor is archived.
  await using _ = repositories || edit.archived ? await holdTask(runtime, stale) : undefined;
  let released: TaskRecord[] = [];
  async function change(tx: Db): Promise<TaskRecord> {
    let task = await findTask(tx, stale.id);
    const isOvertaken = (field: (typeof guarded)[number]) =>
      edit.replaces?.[field] !== undefined && task[field] !== edit.replaces[field] && task[field] !== edit[field];
    const overtaken = guarded.find(isOvertaken);
    if (overtaken) throw changedSinceRead(`The ${overtaken} of task ${task.number}`);
    if (repositories && task.sandboxId && JSON.stringify(repositories) !== JSON.stringify(task.repositories)) {
      const message = `Task ${task.number} has its checkouts already, so its repositories cannot change.`;
      throw conflict(message, "Make another task, or a subtask, for the other repositories.");
    }
    released = edit.archived ? (await heldStarts(tx))(task.id) : [];
    if (edit.expectedStarts) checkExpected(released, edit.expectedStarts);
    if (edit.blockedBy) await blockBy(tx, task, edit.blockedBy);
    const parentId = typeof edit.parent === "string" ? await checkParent(tx, task, edit.parent) : edit.parent;
    task = await updateTask(tx, task.id, { title, description, repositories, agent, model, parentId });
    if (edit.archived !== undefined && edit.archived !== task.archived) task = await toggleArchived(tx, task);
    return moveCard(tx, task, edit, "person");
  }
  if (edit.archived) {
    // Freeing a folder cannot be rolled back, so whatever would refuse the edit must do so first.
    await tryBoardChange(runtime, change);
    await freeTaskFolder(runtime, await findTask(runtime.store.db, stale.id));
  }
  const edited = await changeBoard(runtime, change);
  if (released.length > 0) runtime.caller.notify(willStart(released));
  if (edited.stepId !== stale.stepId || edited.workflowId !== stale.workflowId) noteSkippedStart(runtime, edited);
  if (repositories) await noteSharedBranches(runtime, edited);
  return edited;
}

/** Within its own step a card only changes position, and starts no agent. */
export async function moveCard(
  tx: Db,
  task: TaskRecord,
  to: Pick<TaskEdit, "workflow" | "step" | "position">,
  by: Mover,
): Promise<TaskRecord> {
  const workflow = await findWorkflow(tx, to.workflow ?? task.workflowId);
  const isSameWorkflow = workflow.id === task.workflowId;
  const step = findStep(workflow, to.step ?? (isSameWorkflow ? task.stepId : workflow.steps[0].id));
  if (!isSameWorkflow || step.id !== task.stepId) return enterStep(tx, task, { workflow, step }, by, to.position);
  return to.position === undefined ? task : placeCard(tx, task, { workflow, step }, to.position);
}

/** With `replaces`, the change is refused unless the plan is still that text. */
export function setPlan(runtime: WithStore, { id }: TaskRecord, text: string, replaces?: string): Promise<TaskRecord> {
  return changeBoard(runtime, async (tx) => {
    const [task, plan] = [await findTask(tx, id), checkText("plan", text)];
    if (replaces === undefined || task.plan === replaces || task.plan === plan) return updateTask(tx, id, { plan });
    throw changedSinceRead(`The plan of task ${task.number}`);
  });
}
