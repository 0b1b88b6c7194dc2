import { z } from "zod";
import { component, Failure, Ref } from "../../routing/wire.ts";

export const StartBisection = z.strictObject({
  check: z.string().optional().describe("A shell command. By default, the config's."),
  timeout_seconds: z.number().optional().describe("For each check. One that takes longer has failed."),
  since: Ref.optional().describe("The entry at which the check should pass. By default, the first."),
  at: Ref.optional().describe("The entry at which it should fail. By default, the last."),
});
export type StartBisection = z.output<typeof StartBisection>;

export const Bisection = component("Bisection", {
  id: z.string(),
  check: z.string(),
  last: z
    .object({ entry_id: z.string(), seq: z.int() })
    .describe("The last entry that is searched. If a rewind takes it back, the numbers here may be other entries'."),
  status: z.enum(["running", "found", "fails_at_start", "passes_at_end", "stopped", "failed"]),
  checks: z.array(
    z.object({
      seq: z.int().describe("The entry whose files were checked."),
      passed: z.boolean(),
      exit_code: z.int().nullable().describe("Null if it ran out of time."),
      output: z.string(),
    }),
  ),
  most_left: z.int().describe("The most checks that can still follow."),
  message: z.string().optional().describe("The outcome, in words."),
  found: z
    .object({ entry_id: z.string(), seq: z.int(), before_seq: z.int() })
    .optional()
    .describe("The check passes at before_seq, and fails at seq."),
  error: Failure.optional(),
});
export type Bisection = z.output<typeof Bisection>;

export const LastBisection = z.object({
  bisection: Bisection.nullable().describe("Null if this server has run none for the session since it started."),
});
export type LastBisection = z.output<typeof LastBisection>;
