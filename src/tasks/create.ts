import { newId } from "../core/ids.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { chooseAgent } from "../runs/settings.ts";
import { countCards, insertTask, type TaskRecord, updateTask } from "../store/board/tasks.ts";
import type { Step, Workflow } from "../store/board/workflows.ts";
import type { Db } from "../store/db/schema.ts";
import { changeBoard } from "./board/change.ts";
import { blockBy } from "./board/links.ts";
import { notStarted, withPendingStart } from "./board/moves.ts";
import { type CheckoutChoice, checkChoices, noteSharedBranches } from "./files/checkouts.ts";
import { findStep, findTask, findWorkflow } from "./find.ts";
import { noteSkippedStart, repositoryPathOf, settingsFor } from "./start.ts";
import { checkText, checkTitle } from "./text.ts";

export interface TaskFields {
  readonly title: string;
  readonly description?: string;
  /** A task with no repositories has sessions with no files. */
  readonly repositories?: readonly CheckoutChoice[];
  /** The workflow and the step, each by id or by name. */
  readonly workflow?: string;
  readonly step?: string;
  /** The agent and model of its sessions, unless a session or a step chooses another. */
  readonly agent?: string | null;
  readonly model?: string | null;
  /** The parent and the blockers, each by id or by number. */
  readonly parent?: string | null;
  readonly blockedBy?: readonly string[];
}

export interface NewTask extends TaskFields {
  /** Puts the task in the step where work starts, with a pending start of its agent. */
  readonly start?: boolean;
}

/** A subtask inherits what it leaves out. `along` commits with the task, and may change or refuse it. */
export async function createTask(
  runtime: EngineRuntime,
  fields: NewTask,
  along = async (_tx: Db, task: TaskRecord) => task,
): Promise<TaskRecord> {
  const { db } = runtime.store;
  const parent = fields.parent ? await findTask(db, fields.parent) : undefined;
  const inherited = parent?.repositories.map(
    ({ repositoryId, baseBranch }) => [repositoryId + baseBranch, { repositoryId, baseBranch }] as const,
  );
  const draft = {
    title: checkTitle(fields.title),
    description: checkText("description", fields.description ?? ""),
    repositories: await checkChoices(runtime, fields.repositories ?? [...new Map(inherited).values()]),
    agent: fields.agent ?? parent?.agent ?? null,
    model: fields.model ?? (fields.agent ? null : parent?.model) ?? null,
  };
  const findColumn = async (tx: Db) => {
    const workflow = await findWorkflow(tx, fields.workflow ?? parent?.workflowId);
    return { workflow, step: firstStep(workflow, fields) };
  };
  if (fields.start) await settingsFor(runtime, draft, (await findColumn(db)).step.onEnter ?? {});
  if (fields.agent) await chooseAgent(runtime, await repositoryPathOf(runtime, draft.repositories), fields.agent);

  const created = await changeBoard(runtime, async (tx) => {
    const { workflow, step } = await findColumn(tx);
    const column = { workflowId: workflow.id, stepId: step.id };
    const parentId = parent && (await findTask(tx, parent.id)).id;
    const task = await insertTask(tx, {
      id: newId(),
      ...draft,
      ...column,
      parentId,
      position: await countCards(tx, column),
    });
    if (fields.blockedBy?.length) await blockBy(tx, task, fields.blockedBy);
    const start = fields.start && withPendingStart(task, step.onEnter ?? { session: "new" }, "person");
    const skip = step.onEnter && ({ ...notStarted(task, step, "it was added without a start"), isSkip: true } as const);
    return along(tx, await updateTask(tx, task.id, start || { problem: skip }));
  });
  noteSkippedStart(runtime, created);
  await noteSharedBranches(runtime, created);
  return created;
}

/** Work starts in the named step if that has an agent, or else in the next step that has one. */
function firstStep(workflow: Workflow, { step: given, start }: NewTask): Step {
  const named = given === undefined ? workflow.steps[0] : findStep(workflow, given);
  if (!start) return named;
  const next = workflow.steps.slice(workflow.steps.indexOf(named)).find(({ onEnter, done }) => onEnter && !done);
  return next ?? findStep(workflow, named.onMessage ?? named.id);
}
