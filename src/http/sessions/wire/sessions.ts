import { z } from "zod";
import { AgentId } from "../../agents/wire.ts";
import { Elicitation, Item, SessionStatus } from "../../omnigent/wire.ts";
import { component, Failure, Flag, Name, pageQuery, Ref, Time, Usage, Warnings } from "../../routing/wire.ts";
import { PullRequest } from "./pull-requests.ts";

const Labels = z.record(z.string().max(256), z.string().max(4096));
const Title = z.string().max(1000);

export const Session = component("Session", {
  id: z.string(),
  name: z.string().describe("What the command line calls it. It can stand for the id in any path."),
  title: z.string(),
  labels: Labels,
  status: SessionStatus,
  interrupted: z.boolean().describe("Its run's process died, and it waits to be resumed."),
  claimed: z.boolean().describe("An MCP client has it. A message goes to that client's agent."),
  in_terminal: z.boolean().describe("It is open in its agent's own terminal, and takes messages and stops only there."),
  archived: z.boolean(),
  agent_id: z.string(),
  agent_name: z.string(),
  llm_model: z.string(),
  model_override: z.string().nullable(),
  runner_id: z.string().nullable(),
  active_response_id: z.string().nullable(),
  last_task_error: Failure.nullable(),
  pending_elicitations: z.array(Elicitation),
  workspace: z
    .string()
    .nullable()
    .describe("The path of its repository. Null if it has no files, or was made from files."),
  has_files: z.boolean(),
  git_branch: z.string().nullable(),
  checkpoint: z.string().nullable().describe("Its files' latest. When it changes, so may its diff."),
  merged: z.boolean().describe("A merge took all its work, and it has done none since."),
  pull_request: PullRequest.nullable().describe("As the forge last told of it. With several checkouts, the first."),
  parent_session_id: z.string().nullable().describe("For a subagent, the session that started it."),
  forked_from: z.object({ session_id: z.string(), seq: z.int() }).nullable(),
  thread_id: z.string().describe("A rewind changes it."),
  can_undo_rewind: z.boolean(),
  task_id: z.string().nullable(),
  task_environment_id: z.string().nullable(),
  usage: Usage,
  total_cost_usd: z.number().nullable(),
  created_at: Time,
  updated_at: Time,
  items: z.array(Item).describe("The newest 100, oldest first. Empty in lists and streams."),
});
export type Session = z.output<typeof Session>;

export const NewSession = Session.extend({
  warnings: Warnings,
  selected_text: z.string().optional().describe("The prompt that `before` cut off."),
  is_exact: z.boolean().optional().describe("For a fork: whether it has all the files of its moment."),
});
export type NewSession = z.output<typeof NewSession>;

export const SessionsQuery = pageQuery(20, "desc").extend({
  agent_id: Name.optional(),
  agent_name: Name.optional(),
  search_query: z.string().max(1000).optional().describe("Part of its title or name, or words that its entries hold."),
  sort_by: z.enum(["created_at", "updated_at"]).default("created_at"),
  include_archived: Flag.default(false),
});
export type SessionsQuery = Partial<z.output<typeof SessionsQuery>>;

export const SessionFields = z.object({
  name: Name.nullish(),
  title: Title.nullish(),
  labels: Labels.nullish(),
  model_override: Name.nullish().describe("provider/id, or an id of the agent's own provider."),
  workspace: Name.nullish().describe("A repository's path. The session gets a checkout of it."),
  base: Name.nullish().describe("The branch or commit to start from."),
  pr: z.int().min(1).nullish().describe("A pull request to start from. Its pushes go there."),
  with_changes: z.boolean().optional().describe("Bring the repository's uncommitted work along."),
});
export type SessionFields = z.output<typeof SessionFields>;

export const CreateSession = SessionFields.extend({ agent_id: AgentId.default("default") });
export type CreateSession = z.input<typeof CreateSession>;

export const UploadedSession = z.object({
  session_id: z.string(),
  agent_id: z.string(),
  agent_name: z.string(),
  warnings: Warnings,
});
export type UploadedSession = z.output<typeof UploadedSession>;

export const UpdateSession = z.object({
  name: Name.optional(),
  title: Title.nullish(),
  labels: Labels.nullish().describe("Merged into those that it has. An empty value removes one."),
  archived: z.boolean().nullish(),
  model_override: Name.nullish().describe("Null goes back to the agent's model."),
  runner_id: Name.nullish(),
  replaces: z
    .object({ title: z.string().optional() })
    .optional()
    .describe("The title that was edited. If it has changed since, the reply is 409."),
});
export type UpdateSession = z.output<typeof UpdateSession>;

export const DeletedSession = z.object({
  id: z.string(),
  object: z.literal("conversation.deleted"),
  deleted: z.literal(true),
  warnings: Warnings.optional(),
});
export type DeletedSession = z.output<typeof DeletedSession>;

export const ForkSession = z.strictObject({
  up_to_response_id: Name.nullish(),
  up_to_item_id: Name.nullish(),
  at: Ref.nullish(),
  before: Ref.nullish().describe("A prompt. The fork ends just before it."),
  name: Name.nullish(),
  title: Title.nullish(),
  agent_id: AgentId.nullish(),
  model_override: Name.nullish(),
  prompt: z.string().nullish().describe("Starts the fork's first run."),
});
export type ForkSession = z.output<typeof ForkSession>;

export const Accepted = z.object({
  queued: z.boolean(),
  item_id: z.string().optional(),
  response_id: z.string().optional(),
  cancelled: z.array(z.string()).readonly().optional().describe("The queued prompts that a stop handed back."),
});
export type Accepted = z.output<typeof Accepted>;

export const UploadedFile = z.object({
  id: z.string(),
  object: z.literal("session.resource"),
  type: z.literal("file"),
  session_id: z.string(),
  name: z.string(),
  metadata: z.object({ filename: z.string(), media_type: z.string(), bytes: z.int(), created_at: Time }),
});
export type UploadedFile = z.output<typeof UploadedFile>;
