import { z } from "zod";
import { Count, component, Name } from "../../routing/wire.ts";

export const BlameQuery = z.object({
  path: Name,
  from: Count.min(1).optional().describe("The first line."),
  to: Count.min(1).optional().describe("The last line."),
});
export type BlameQuery = z.output<typeof BlameQuery>;

export const CheckoutBlameQuery = BlameQuery.extend({
  workspace: Name.describe("The folder that the path starts from."),
});
export type CheckoutBlameQuery = z.output<typeof CheckoutBlameQuery>;

export const BlameStep = z.object({
  entry_id: z.string(),
  session_id: z.string(),
  session_name: z.string(),
  seq: z.int(),
  prompt: z.string().nullable().describe("Null for an MCP client's call, as the model is."),
  model: z.string().nullable(),
  abandoned: z.boolean().describe("It is in an attempt that a rewind left behind."),
});
export type BlameStep = z.output<typeof BlameStep>;

export const Blame = component("Blame", {
  path: z.string(),
  lines: z.array(
    z.object({
      line: z.int(),
      text: z.string(),
      entry_id: z.string().nullable().describe("That of its step. Null if no step is known to have written it."),
    }),
  ),
  steps: z.array(BlameStep),
});
export type Blame = z.output<typeof Blame>;

const Conversation = z.object({
  url: z.string(),
  contributor: z.object({ type: z.literal("ai"), model_id: z.string().optional() }),
  ranges: z.array(z.object({ start_line: z.int(), end_line: z.int() })),
  related: z.array(z.object({ type: z.string(), url: z.string() })),
});

export const AgentTrace = component("AgentTrace", {
  version: z.string().describe("That of the specification, https://agent-trace.dev."),
  id: z.string(),
  timestamp: z.string(),
  vcs: z.object({ type: z.literal("git"), revision: z.string() }).optional(),
  tool: z.object({ name: z.string(), version: z.string() }),
  files: z.array(z.object({ path: z.string(), conversations: z.array(Conversation) })),
});
export type AgentTrace = z.output<typeof AgentTrace>;
