import { changedSinceRead, conflict } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { listSome, plural, wellFormed } from "../../core/text/text.ts";
import { readTasks } from "../../store/board/tasks.ts";
import { deleteWorkflow, putWorkflow, readWorkflows, type Workflow } from "../../store/board/workflows.ts";
import type { Db } from "../../store/db/schema.ts";
import type { WithStore } from "../../store/store.ts";
import { changeBoard } from "../board/change.ts";
import { displace } from "../board/moves.ts";
import { defaultWorkflowId, findWorkflow } from "../find.ts";
import { toSteps, type WorkflowDefinition, workflowAsYaml } from "./definition.ts";

/** `along` commits with the workflow. */
export function createWorkflow(
  runtime: WithStore,
  { name, steps }: WorkflowDefinition,
  along?: (tx: Db, id: string) => Promise<void>,
): Promise<Workflow> {
  return changeBoard(runtime, async (tx) => {
    const workflow = await store(tx, { id: newId(), name: wellFormed(name), steps: toSteps(steps) });
    await along?.(tx, workflow.id);
    return workflow;
  });
}

/** Cards stay in the steps that keep their ids, and no automation is run for them. `replaces` is the YAML that was edited. */
export function editWorkflow(
  runtime: WithStore,
  given: string,
  edit: Partial<WorkflowDefinition>,
  replaces?: string,
): Promise<Workflow> {
  return changeBoard(runtime, async (tx) => {
    const before = await findWorkflow(tx, given);
    if (replaces !== undefined && replaces !== workflowAsYaml(before))
      throw changedSinceRead(`The workflow ${before.name}`);
    const steps = edit.steps ? toSteps(edit.steps) : before.steps;
    for (const { id, name } of before.steps.filter((step) => !steps.some(({ id }) => id === step.id))) {
      const tasks = await readTasks(tx, { workflowId: before.id, stepId: id });
      const cards = tasks.filter(({ archived }) => !archived).length;
      if (cards > 0) {
        const hint = `Move them first; or, if you are renaming the step, keep its id, '${id}'.`;
        throw conflict(`The step ${name} still holds ${plural(cards, "task")}.`, hint);
      }
      for (const task of tasks) await displace(tx, task, steps[0]);
    }
    return store(tx, { id: before.id, name: wellFormed(edit.name ?? before.name), steps });
  });
}

/** Replaces the workflow that is named, or else the one that has the definition's name; or else makes one. */
export async function saveWorkflow(
  runtime: WithStore,
  definition: WorkflowDefinition,
  given?: string,
): Promise<Workflow> {
  const name = definition.name.toLowerCase();
  const id = given ?? (await readWorkflows(runtime.store.db)).find((each) => each.name.toLowerCase() === name)?.id;
  return id === undefined ? createWorkflow(runtime, definition) : editWorkflow(runtime, id, definition);
}

async function store(tx: Db, workflow: Workflow): Promise<Workflow> {
  const isTwin = ({ id, name }: Workflow) => id !== workflow.id && name.toLowerCase() === workflow.name.toLowerCase();
  if ((await readWorkflows(tx)).some(isTwin))
    throw conflict(`There is already a workflow named ${workflow.name}.`, "Choose another name.");
  await putWorkflow(tx, workflow);
  return workflow;
}

export function removeWorkflow(runtime: WithStore, given: string): Promise<Workflow> {
  return changeBoard(runtime, async (tx) => {
    const workflow = await findWorkflow(tx, given);
    if (workflow.id === defaultWorkflowId)
      throw conflict("The default workflow cannot be deleted.", "Edit it instead.");
    const numbers = (await readTasks(tx, { workflowId: workflow.id })).map(({ number }) => `#${number}`);
    if (numbers.length > 0) {
      const hint = "Move them to another workflow, or delete them, the archived ones too.";
      throw conflict(`${workflow.name} still has tasks: ${listSome(numbers)}.`, hint);
    }
    await deleteWorkflow(tx, workflow.id);
    return workflow;
  });
}
