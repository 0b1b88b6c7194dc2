import assert from "node:assert";
import { noSuch } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { didYouMean } from "../core/text/suggest.ts";
import { wellFormed } from "../core/text/text.ts";
import { getTask, type TaskRecord } from "../store/board/tasks.ts";
import { readWorkflows, type Step, type Workflow } from "../store/board/workflows.ts";
import type { Db } from "../store/db/schema.ts";

export const defaultWorkflowId = "default";

/** Finds a task by id, or by number with or without a `#`. */
export async function findTask(db: Db, given: string): Promise<TaskRecord> {
  const number = /^#?(\d{1,9})$/.exec(given)?.[1];
  const task = await getTask(db, number ? { number: Number(number) } : { id: wellFormed(given) });
  if (task) return task;
  throw noSuch("task", given, phrase`List them with ${action("listTasks")}.`);
}

/** Finds a workflow by id, or by name in any case. */
export async function findWorkflow(db: Db, given = defaultWorkflowId): Promise<Workflow> {
  const all = await readWorkflows(db);
  const workflow =
    all.find(({ id }) => id === given) ?? all.find(({ name }) => name.toLowerCase() === given.toLowerCase());
  if (workflow) return workflow;
  const names = all.map(({ name }) => name);
  throw noSuch("workflow", given, didYouMean(given, names));
}

/** The index of the step that has this id, or else this name in any case; -1 if there is none. */
export function indexOfStep(steps: readonly Pick<Step, "id" | "name">[], given: string): number {
  const byId = steps.findIndex(({ id }) => id === given);
  return byId >= 0 ? byId : steps.findIndex(({ name }) => name.toLowerCase() === given.toLowerCase());
}

export function findStep({ name, steps }: Workflow, given: string): Step {
  const step = steps[indexOfStep(steps, given)];
  if (step) return step;
  const hint = `Its steps are: ${steps.map((each) => each.name).join(", ")}.`;
  throw noSuch("step", given, hint, `The workflow ${name}`);
}

export interface Column {
  readonly workflow: Workflow;
  readonly step: Step;
}

export function columnIn(workflows: readonly Workflow[], task: Pick<TaskRecord, "workflowId" | "stepId">): Column {
  const workflow = workflows.find(({ id }) => id === task.workflowId);
  const step = workflow?.steps.find(({ id }) => id === task.stepId);
  assert(workflow && step, "A step that holds a task is never removed.");
  return { workflow, step };
}

export const columnOf = async (tx: Db, task: TaskRecord): Promise<Column> => columnIn(await readWorkflows(tx), task);
