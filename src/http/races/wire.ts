import { z } from "zod";
import { AgentId } from "../agents/wire.ts";
import { component, Failure, Name, pageQuery, Ref, Time, Warnings } from "../routing/wire.ts";
import { Session } from "../sessions/wire/sessions.ts";
import { Merge } from "../sessions/wire/work.ts";

export const CreateRace = z
  .strictObject({
    prompt: z.string(),
    session_id: Name.optional().describe("The session that the entrants are forks of."),
    at: Ref.optional(),
    before: Ref.optional().describe("A prompt. The entrants start from just before it."),
    workspace: Name.optional().describe(
      "In place of session_id: a repository, in which each entrant is a new session.",
    ),
    base: Name.optional(),
    entrants: z.array(z.strictObject({ agent_id: AgentId.optional(), model: Name.optional() })).optional(),
    count: z.int().optional().describe("How many tries each of them gets."),
    check: z.string().optional().describe("A shell command. By default, the config's."),
    timeout_seconds: z.number().optional().describe("For each entrant, its run and its check together."),
    max_turns: z.int().min(1).optional(),
    max_cost_usd: z.number().positive().optional(),
    merge: z.boolean().optional().describe("Land the winner."),
    name: Name.optional(),
  })
  .refine(({ session_id, workspace }) => !session_id !== !workspace, "needs either session_id or workspace")
  .refine(({ at, before }) => at === undefined || before === undefined, "cannot have both at and before");
export type CreateRace = z.output<typeof CreateRace>;

export const Entrant = z.object({
  session: Session,
  status: z.enum(["running", "checking", "interrupted", "completed", "failed", "stopped", "max_turns", "max_cost"]),
  passed: z.boolean(),
  timed_out: z.boolean(),
  changed_since_check: z.boolean().describe("Its work is no longer what was checked, so it cannot be the winner."),
  check: z.object({ passed: z.boolean(), exit_code: z.int().nullable(), output: z.string() }).nullable(),
  diff: z.object({ files: z.int(), additions: z.int(), deletions: z.int(), binaries: z.int().optional() }).nullable(),
  prompt_id: z.string().describe("Its own changes are its session's diff since this entry."),
  duration_ms: z.number(),
  text: z.string().describe("Its last reply."),
  question: z.string().optional().describe("What it asked a person, for which it was stopped."),
  error: Failure.optional(),
});
export type Entrant = z.output<typeof Entrant>;

export const Race = component("Race", {
  id: z.string(),
  object: z.literal("race"),
  name: z.string(),
  status: z.enum(["running", "interrupted", "completed", "stopped"]),
  prompt: z.string(),
  check: z.string(),
  timeout_seconds: z.number(),
  created_at: Time,
  winner: z.string().nullable().describe("The id of its session."),
  entrants: z.array(Entrant),
  merged: z
    .object({
      session_id: z.string(),
      commit: z.string().nullable(),
      into: z.string(),
      files: z.array(z.string()).readonly(),
    })
    .optional(),
  merge_error: Failure.optional(),
});
export type Race = z.output<typeof Race>;

export const NewRace = Race.extend({ warnings: Warnings });
export type NewRace = z.output<typeof NewRace>;

export const RacesQuery = pageQuery(20, "desc").extend({
  session_id: Name.optional().describe("Only those that this session is an entrant of, or the source of."),
});
export type RacesQuery = Partial<z.output<typeof RacesQuery>>;

export const MergeEntrant = Merge.omit({ commit: true }).extend({ session_id: Name });
export type MergeEntrant = z.output<typeof MergeEntrant>;
