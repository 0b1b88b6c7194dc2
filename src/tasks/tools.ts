// The board's tools, written once: for the agent of an MCP client, and for a task's own.
import { z } from "zod";
import { OffshootError, refused } from "../core/errors.ts";
import type { Infer, Schema } from "../core/schema.ts";
import { clip } from "../core/text/text.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { currentRepository } from "../sessions/find.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { type TaskRecord, updateTask } from "../store/board/tasks.ts";
import { readWorkflows } from "../store/board/workflows.ts";
import type { Db } from "../store/db/schema.ts";
import type { Tool } from "../tools/tool.ts";
import { changeBoard } from "./board/change.ts";
import { loopFailure, type Mover, maxUnattendedStarts } from "./board/moves.ts";
import { createTask } from "./create.ts";
import { lineOf } from "./describe.ts";
import { checkoutHere } from "./files/checkouts.ts";
import { columnOf, findTask } from "./find.ts";
import { sessionsOf } from "./sessions.ts";
import { queueSession } from "./start.ts";
import { checkText } from "./text.ts";
import { moveCard, setPlan } from "./update.ts";
import { listTasks, viewTask } from "./views.ts";

export interface BoardToolCaller {
  readonly runtime: Runtime;
  /** Set for a task's own agent, which may change only that task and its subtasks. */
  readonly taskId?: string;
  /** Called for a task whose start may be due. Without this, a server or a waiting command makes the start. */
  onPendingStart?(task: TaskRecord): Promise<void>;
}

export interface BoardTool<Arguments extends Schema = Schema> {
  readonly name: string;
  readonly description: string;
  readonly schema: Arguments;
  readonly effect: "reads" | "adds" | "overwrites";
  run(args: Infer<Arguments>, caller: BoardToolCaller): Promise<string>;
}

const define = <Arguments extends Schema>(tool: BoardTool<Arguments>): BoardTool => tool;

const TaskNumber = z.coerce.number().int().min(1);
const maxListed = 200;

// A path would let a model have an agent file of its own writing run.
const AgentName = z
  .string()
  .regex(/^(?!.*\.ya?ml$)[^/]+$/i, "give an agent's name, not a file")
  .optional()
  .describe("The name of the agent to use.");

export function boardTools({ isOwn }: { isOwn: boolean }): BoardTool[] {
  const task = isOwn
    ? TaskNumber.optional().describe("A subtask's number. By default, your own task.")
    : TaskNumber.describe("Its number.");
  // A task's own agent cannot choose another agent, which might need none of the approvals that it needs itself.
  const agentChoice = (isOwn ? {} : { agent: AgentName }) as { agent: typeof AgentName };
  return [
    define({
      name: "tasks",
      description:
        "Lists the tasks on the user's board, or shows one in full: its description, plan, subtasks and sessions.",
      schema: z.object({ task: TaskNumber.optional().describe("The number of the one to show.") }),
      effect: "reads",
      run: ({ task }, caller) =>
        task === undefined ? describeBoard(caller) : describeTask(caller.runtime, String(task)),
    }),
    define({
      name: "create_task",
      description: `Adds ${isOwn ? "a subtask of your task" : "a task for this repository"} to the board. It gets a checkout of its own, without your unmerged changes, and the user reviews and merges it separately. Its agent will not see this conversation.`,
      schema: z.object({
        title: z.string(),
        description: z.string().optional().describe("Its agent's prompt: say all that it needs to know."),
        ...((isOwn ? {} : { parent: TaskNumber.optional() }) as { parent: z.ZodOptional<typeof TaskNumber> }),
        blocked_by: z.array(TaskNumber).optional().describe("The tasks that must be done before it starts."),
        start: z.boolean().optional().describe("Have an agent start on it. Only if the user wants that."),
        ...agentChoice,
      }),
      effect: "adds",
      async run({ parent, blocked_by, ...fields }, caller) {
        const { runtime, taskId } = caller;
        const under = taskId ?? parent?.toString();
        const repositories = under ? undefined : [await checkoutHere(runtime)];
        const created = await createTask(
          runtime,
          { ...fields, repositories, parent: under, blockedBy: blocked_by?.map(String) },
          async (tx, made) => {
            if (taskId && (await findTask(tx, taskId)).parentId)
              throw refused("A subtask's agent cannot add tasks.", "Say in your reply what else is needed.");
            return countStart(tx, caller, { ...made, pendingStart: null }, made);
          },
        );
        return `Created ${await describeOutcome(caller, created)}`;
      },
    }),
    define({
      name: "move_task",
      description: `Moves a task to another step of its workflow, which may start an agent on it. It merges nothing.${isOwn ? " The workflow moves your own task on when you finish, so you seldom need to." : ""}`,
      schema: z.object({ task, step: z.string().describe("The step's name, as tasks lists it.") }),
      effect: "overwrites",
      run: ({ task, step }, caller) =>
        change(caller, task, (tx, record) => moveCard(tx, record, { step }, moverOf(caller))),
    }),
    define({
      name: "task_plan",
      description:
        "Reads a task's plan, or replaces it. The user sees the plan and can edit it, and each later session on the task is given it.",
      schema: z.object({
        task,
        plan: z.string().optional().describe("The whole new plan, in Markdown. Leave it out to read."),
      }),
      effect: "overwrites",
      async run({ task, plan }, caller) {
        const record = await findAllowedTask(caller.runtime.store.db, caller, task);
        if (plan === undefined) return record.plan || `Task ${record.number} has no plan yet.`;
        await setPlan(caller.runtime, record, plan);
        return `Saved the plan of task ${record.number}.`;
      },
    }),
    define({
      name: "start_session",
      description:
        "Has a fresh session start on a task, in its files, once nothing blocks it and no other session of it is at work. It is given the plan, and each earlier session's prompt and last reply. This does not wait for it.",
      schema: z.object({
        task,
        prompt: z.string().trim().min(1).optional().describe("By default, the task's description."),
        ...agentChoice,
      }),
      effect: "adds",
      run: ({ task, prompt, agent }, caller) =>
        change(caller, task, (tx, record) =>
          queueSession(tx, record, { prompt: prompt && checkText("prompt", prompt), agent }, moverOf(caller)),
        ),
    }),
  ];
}

/** The same tools, as the loop takes them. */
export const toolsOfTask = (runtime: Runtime, taskId: string): Tool[] =>
  boardTools({ isOwn: true }).map(({ name, description, schema, effect, run }) => ({
    name,
    description,
    schema,
    files: "none",
    replay: effect === "reads" ? "safe" : undefined,
    handler: (args: unknown) =>
      run(args, { runtime, taskId }).catch((error: unknown) => {
        if (error instanceof OffshootError) return { isError: true, text: `${error.message} ${error.hint}` };
        throw error;
      }),
  }));

const moverOf = ({ taskId }: BoardToolCaller): Mover => (taskId ? "automation" : "person");

async function findAllowedTask(db: Db, { taskId }: BoardToolCaller, number: number | undefined): Promise<TaskRecord> {
  const task = await findTask(db, number?.toString() ?? taskId ?? "");
  if (!taskId || task.id === taskId || task.parentId === taskId) return task;
  const message = `Task ${task.number} is neither your task nor one of its subtasks.`;
  throw refused(message, "You can read it with tasks. Leave any change to the user.");
}

async function change(
  caller: BoardToolCaller,
  number: number | undefined,
  how: (tx: Db, task: TaskRecord) => Promise<TaskRecord>,
) {
  const changed = await changeBoard(caller.runtime, async (tx) => {
    const task = await findAllowedTask(tx, caller, number);
    return countStart(tx, caller, task, await how(tx, task));
  });
  return describeOutcome(caller, changed);
}

/** The starts that an agent causes in its subtasks count towards its own task's limit. */
async function countStart(
  tx: Db,
  { taskId }: BoardToolCaller,
  before: TaskRecord,
  after: TaskRecord,
): Promise<TaskRecord> {
  if (!taskId || after.id === taskId || !after.pendingStart || after.pendingStart.key === before.pendingStart?.key)
    return after;
  const own = await findTask(tx, taskId);
  if (own.unattended >= maxUnattendedStarts) {
    const { code, message } = loopFailure(own);
    throw new OffshootError(code, message, "Leave this one for the user to start.");
  }
  await updateTask(tx, taskId, { unattended: own.unattended + 1 });
  return after;
}

async function describeOutcome(caller: BoardToolCaller, task: TaskRecord): Promise<string> {
  if (task.pendingStart) await caller.onPendingStart?.(task);
  const view = await viewTask(caller.runtime, task.id);
  const { startPending, waitsFor, state, problem, skippedStart } = view;
  const when =
    waitsFor.length > 0
      ? "once its blockers are done"
      : state === "idle" || state === "failed"
        ? "shortly"
        : "when the present run has ended";
  return [
    lineOf(view),
    startPending && `An agent will start on it ${when}.`,
    problem && `No agent was started: ${problem.message}`,
    skippedStart?.message,
  ]
    .filter(Boolean)
    .join("\n");
}

async function describeBoard({ runtime, taskId }: BoardToolCaller): Promise<string> {
  const { db } = runtime.store;
  const own = taskId ? await findTask(db, taskId) : undefined;
  const repositoryId = own ? own.repositories[0]?.repositoryId : (await currentRepository(runtime))?.id;
  const tasks = own || repositoryId ? await listTasks(runtime, { repositoryId }) : [];
  const workflows = (await readWorkflows(db)).filter(
    ({ id }, index) => index === 0 || tasks.some(({ workflowId }) => workflowId === id),
  );
  return [
    ...workflows.map(
      ({ name, steps }) => `Steps of the workflow ${name}: ${steps.map((step) => step.name).join(", ")}.`,
    ),
    ...(tasks.length === 0 ? ["This repository has no tasks."] : []),
    ...tasks.slice(0, maxListed).map((task) => lineOf(task) + (task.id === taskId ? " (yours)" : "")),
    ...(tasks.length > maxListed ? [`And ${tasks.length - maxListed} more, in later steps.`] : []),
  ].join("\n");
}

async function describeTask(runtime: EngineRuntime, given: string): Promise<string> {
  const { db } = runtime.store;
  const view = await viewTask(runtime, given);
  const task = await findTask(db, view.id);
  const { workflow } = await columnOf(db, task);
  const subtasks = await listTasks(runtime, { parentId: task.id });
  const sessions = (await sessionsOf(db, task)).map(({ name, title }) => `${name}: ${clip(title, 100)}`);
  const parts = {
    Steps: workflow.steps.map(({ name }) => name).join(", "),
    Problem: view.problem?.message,
    Description: task.description,
    Plan: task.plan,
    Subtasks: subtasks.slice(0, maxListed).map(lineOf).join("\n"),
    Sessions: sessions.slice(-maxListed).join("\n"),
  };
  const sections = Object.entries(parts).flatMap(([title, text]) => (text?.trim() ? `${title}:\n${text.trim()}` : []));
  return [lineOf(view), ...sections].join("\n\n");
}
