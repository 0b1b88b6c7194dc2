// Which tasks wait for which.
import type { Db } from "../db/schema.ts";
import { readBlockers, readStandings, type Standing } from "./tasks.ts";
import { readWorkflows, type Workflow } from "./workflows.ts";

export const isDone = (workflows: readonly Workflow[], { workflowId, stepId }: Standing): boolean =>
  workflows.some(({ id, steps }) => id === workflowId && steps.some((step) => step.id === stepId && step.done));

/** An archived task blocks nothing. */
export const isOpen = (workflows: readonly Workflow[], task: Standing): boolean =>
  !task.archived && !isDone(workflows, task);

/** Gives a function from a task to the blockers that it still waits for. */
export async function openBlockers(db: Db): Promise<(taskId: string) => Standing[]> {
  const [blockers, workflows] = [await readBlockers(db), await readWorkflows(db)];
  const standings = new Map((blockers.size > 0 ? await readStandings(db) : []).map((each) => [each.id, each]));
  return (taskId) =>
    (blockers.get(taskId) ?? []).flatMap((id) => standings.get(id) ?? []).filter((each) => isOpen(workflows, each));
}
