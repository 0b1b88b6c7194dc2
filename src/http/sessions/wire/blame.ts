import { z } from "zod";
import { Count, component, Name } from "../../routing/wire.ts";

export const BlameQuery = z.object({
  path: Name,
  from: Count.min(1).optional().describe("The first line."),
  to: Count.min(1).optional().describe("The last line."),
});
export type BlameQuery = z.output<typeof BlameQuery>;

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
