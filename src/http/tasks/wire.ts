import { z } from "zod";
import { StartDefinition, WorkflowDefinition } from "../../tasks/workflows/definition.ts";
import { AgentId } from "../agents/wire.ts";
import { component, Failure, Flag, Name, pageQuery, Time, Warnings } from "../routing/wire.ts";
import { PullRequest } from "../sessions/wire/pull-requests.ts";
import { Diff, Merged } from "../sessions/wire/work.ts";

export const Repository = component("Repository", {
  id: z.string(),
  name: z.string(),
  path: z.string(),
  default_branch: z.string().nullable().describe("Null if it has no branch."),
  branches: z.array(z.string()).readonly().describe("The user's own, the latest changed first."),
});
export type Repository = z.output<typeof Repository>;

export const AddRepository = z.strictObject({ path: Name.describe("Any folder in it, on the server's machine.") });

const StepId = z.string().nullable();

export const Step = component("Step", {
  id: z.string(),
  name: z.string(),
  done: z.boolean().describe("A task here is finished, and blocks no other. A merge moves it to the first such."),
  on_enter: StartDefinition.nullable().describe("The agent that starts when a card comes here."),
  on_complete: StepId.describe("Where a card goes when its run completes."),
  on_failure: StepId,
  on_message: StepId.describe("Where it goes when a person sends one of its sessions a message."),
});
export type Step = z.output<typeof Step>;

export const Workflow = component("Workflow", {
  id: z.string(),
  name: z.string(),
  steps: z.array(Step),
  yaml: z.string(),
});
export type Workflow = z.output<typeof Workflow>;

export const WorkflowFields = WorkflowDefinition.partial().extend({
  yaml: z.string().optional().describe("The whole workflow, in place of name and steps."),
});
export type WorkflowFields = z.input<typeof WorkflowFields>;

export const UpdateWorkflow = WorkflowFields.extend({
  replaces: z
    .string()
    .optional()
    .describe("The `yaml` of the workflow that was edited. If it has changed since, the reply is 409."),
});
export type UpdateWorkflow = z.input<typeof UpdateWorkflow>;

export const Task = component("Task", {
  id: z.string(),
  number: z.int().describe("What people call it. It can stand for the id in any path."),
  title: z.string(),
  description: z.string(),
  workflow_id: z.string(),
  workflow_step_id: z.string(),
  position: z.int().describe("Its place in its step, from 0."),
  parent_id: z.string().nullable(),
  agent_id: z.string().nullable(),
  model: z.string().nullable(),
  repositories: z.array(
    z.object({
      repository_id: z.string(),
      name: z.string(),
      base_branch: z.string(),
      checkout_branch: z.string().nullable(),
    }),
  ),
  state: z.enum(["idle", "running", "waiting", "failed", "interrupted"]),
  start_pending: z.boolean().describe("An agent will start once nothing blocks it and none is at work."),
  problem: Failure.nullable().describe("Why the last start was given up."),
  skipped_start: Failure.nullable().describe("Why its step's agent was not started, where that is no failure."),
  holds_back: z
    .array(z.object({ number: z.int(), title: z.string() }))
    .readonly()
    .describe("The tasks whose agents start once this one is done, archived or deleted."),
  changes: z
    .object({ files: z.int(), additions: z.int(), deletions: z.int() })
    .nullable()
    .describe("Its unmerged work. Null before its first session."),
  checkpoint: z.string().nullable().describe("Its files' latest. When it changes, so may its diff."),
  pull_requests: z.array(PullRequest).describe("One for each checkout that has one."),
  cost_usd: z.number().nullable(),
  session_count: z.int(),
  session_id: z.string().nullable().describe("The session that is at work or waiting, or else the latest."),
  subtasks: z.object({ total: z.int(), done: z.int() }),
  blocked_by: z.array(z.string()).readonly(),
  blocked: z.boolean().describe("One of those is neither done nor archived."),
  unsent_comments: z.int(),
  has_plan: z.boolean(),
  archived: z.boolean(),
  created_at: Time,
  updated_at: Time,
});
export type Task = z.output<typeof Task>;

export const TasksQuery = pageQuery(1000, "asc").extend({
  workflow_id: Name.optional(),
  workflow_step_id: Name.optional(),
  parent_id: Name.optional(),
  repository_id: Name.optional(),
  search_query: z.string().max(1000).optional().describe("Words of its title or description, or its number."),
  include_archived: Flag.default(false),
});
export type TasksQuery = Partial<z.output<typeof TasksQuery>>;

const Checkouts = z.array(
  z.strictObject({ repository_id: Name, base_branch: Name.nullish(), checkout_branch: Name.nullish() }),
);

export const CreateTask = z.strictObject({
  title: z.string(),
  description: z.string().optional(),
  repositories: Checkouts.optional().describe("By default its parent's. With none, its sessions have no files."),
  workflow_id: Name.optional(),
  workflow_step_id: Name.optional(),
  agent_id: AgentId.nullish(),
  model: Name.nullish(),
  start_agent: z.boolean().optional(),
  parent_id: Name.nullish(),
  blocked_by: z.array(Name).optional(),
});
export type CreateTask = z.input<typeof CreateTask>;

export const UpdateTask = CreateTask.omit({ start_agent: true })
  .partial()
  .extend({
    repositories: Checkouts.optional().describe("Only before its first session."),
    position: z.int().min(0).optional().describe("Its place among the step's cards, from 0. By default, the last."),
    archived: z.boolean().optional().describe("Takes it off the board and frees its folder. Its work is kept."),
    expected_starts: z
      .array(z.int())
      .optional()
      .describe("The numbers in the `holds_back` that was shown. If it has gained one, archiving or deleting is 409."),
    replaces: CreateTask.pick({ title: true, description: true, agent_id: true, model: true })
      .partial()
      .optional()
      .describe("The values that were edited. If one has changed since, the reply is 409."),
  });
export type UpdateTask = z.input<typeof UpdateTask>;

export const UpdatedTask = Task.extend({ warnings: Warnings.optional() });
export type UpdatedTask = z.output<typeof UpdatedTask>;

export const Deleted = z.object({ id: z.string(), deleted: z.literal(true), warnings: Warnings.optional() });
export type Deleted = z.output<typeof Deleted>;

export const StartSession = z.strictObject({
  prompt: z.string().optional().describe("By default, the task's description."),
  agent_id: AgentId.nullish(),
  model: Name.nullish(),
});
export type StartSession = z.input<typeof StartSession>;

export const TaskEnvironment = component("TaskEnvironment", {
  id: z.string(),
  task_id: z.string(),
  status: z.enum(["ready", "archived"]).describe("An archived task has no folder."),
  workspace_path: z.string(),
  repos: z.array(
    z.object({ repository_id: z.string(), worktree_path: z.string(), worktree_branch: z.string().nullable() }),
  ),
});
export type TaskEnvironment = z.output<typeof TaskEnvironment>;

export const Plan = z.strictObject({ content: z.string().describe("Markdown. Empty while there is none.") });
export type Plan = z.output<typeof Plan>;

export const SetPlan = Plan.extend({
  replaces: z.string().optional().describe("The plan that was edited. If it has changed since, the reply is 409."),
});

const Line = z.int32().min(1);

export const CreateComment = z.strictObject({
  path: Name.describe("As in the task's diff."),
  side: z.enum(["old", "new"]).default("new"),
  line: Line,
  start_line: Line.nullish(),
  checkpoint: Name.optional().describe("That of the diff in which the lines were chosen. By default, the present one."),
  quote: z.string().optional().describe("The lines commented on. By default they are taken from the diff."),
  body: z.string(),
});
export type CreateComment = z.input<typeof CreateComment>;

export const Comment = component("Comment", {
  id: z.string(),
  task_id: z.string(),
  path: z.string(),
  side: z.enum(["old", "new"]),
  line: z.int(),
  start_line: z.int().nullable(),
  quote: z.string(),
  body: z.string(),
  sent_at: Time.nullable(),
  created_at: Time,
});
export type Comment = z.output<typeof Comment>;

export const CommentPlace = Comment.pick({ id: true, path: true, line: true, start_line: true }).extend({
  outdated: z.boolean().describe("Its lines have been changed or removed, and the numbers are those that they had."),
});
export type CommentPlace = z.output<typeof CommentPlace>;

export const SendComments = z.strictObject({
  session_id: Name.optional().describe("By default, the task's latest session."),
  message: z.string().optional().describe("Goes before the comments."),
  ignore_blockers: z.boolean().optional().describe("Sends them although the task is blocked."),
});
export type SendComments = z.input<typeof SendComments>;

export const SentComments = z.object({ session_id: z.string(), item_id: z.string(), sent: z.int() });
export type SentComments = z.output<typeof SentComments>;

const Folder = z.string().describe("What its paths start with. Empty where it is the only checkout.");

export const TaskDiff = z.object({
  ...Diff.shape,
  comments: z.array(CommentPlace).describe("Where each comment's lines are in this diff."),
  checkouts: z.array(
    z.object({
      folder: Folder,
      repository_id: z.string(),
      branch: z.string().nullable(),
      base_branch: z.string().nullable(),
    }),
  ),
});
export type TaskDiff = z.output<typeof TaskDiff>;

export const TaskMerged = z.object({
  files: Merged.shape.files,
  merged: z.array(Merged.extend({ folder: Folder })).describe("One for each checkout."),
  task: Task,
  warnings: Warnings,
});
export type TaskMerged = z.output<typeof TaskMerged>;
