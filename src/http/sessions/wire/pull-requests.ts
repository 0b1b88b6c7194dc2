import { z } from "zod";
import { checkStates, pullRequestStates, verdicts } from "../../../core/pull-requests.ts";
import { component, Failure, Name, Time, Warnings } from "../../routing/wire.ts";
import { Gate } from "./gate.ts";

export const PullRequest = component("PullRequest", {
  number: z.int(),
  url: z.string(),
  state: z.enum(pullRequestStates),
  title: z.string(),
  draft: z.boolean(),
  repository: z.string().describe("On the forge, as owner/name."),
  branch: z.string(),
  base: z.string(),
  commit: z.string(),
  checks: z.array(z.object({ name: z.string(), state: z.enum(checkStates), url: z.string().nullable() })).readonly(),
  reviews: z.array(z.object({ author: z.string(), verdict: z.enum(verdicts) })).readonly(),
  comments: z.int(),
  checked_at: Time.describe("When the forge was last asked."),
  problem: Failure.nullable().describe("Why it gave no answer then."),
});
export type PullRequest = z.output<typeof PullRequest>;

export const PullRequests = z.object({ data: z.array(PullRequest).describe("One for each checkout that has one.") });
export type PullRequests = z.output<typeof PullRequests>;

export const Push = Gate.extend({ remote: Name.optional(), branch: Name.optional() });
export type Push = z.output<typeof Push>;

/** The first checkout's result, with every checkout's if there are several. */
const forEachCheckout = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object({
    ...shape,
    checkouts: z
      .array(z.object({ ...shape, dir: z.string() }))
      .readonly()
      .optional(),
    warnings: Warnings,
  });

export const Pushed = forEachCheckout({
  remote: z.string(),
  branch: z.string(),
  commit: z.string(),
  updated: z.boolean(),
});
export type Pushed = z.output<typeof Pushed>;

export const OpenPullRequest = Push.extend({
  title: z.string().optional(),
  body: z.string().optional(),
  draft: z.boolean().optional(),
  base: Name.optional(),
});
export type OpenPullRequest = z.output<typeof OpenPullRequest>;

export const OpenedPullRequest = forEachCheckout({
  number: z.int().nullable().describe("Null on a host that is no known forge. Then url is the link that it printed."),
  url: z.string(),
  state: z.enum(pullRequestStates).nullable(),
  branch: z.string(),
});
export type OpenedPullRequest = z.output<typeof OpenedPullRequest>;

export const SendFeedback = z.strictObject({
  from_anyone: z.boolean().optional().describe("Also the comments of those who cannot write to the repository."),
  ignore_blockers: z.boolean().optional().describe("Sends it although the session's task is blocked."),
});
export type SendFeedback = z.output<typeof SendFeedback>;

export const SentFeedback = z.object({
  item_id: z.string().nullable().describe("The prompt. Null if there was nothing new, and nothing runs."),
  response_id: z.string().nullable(),
  warnings: Warnings,
});
export type SentFeedback = z.output<typeof SentFeedback>;
