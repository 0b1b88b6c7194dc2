import { z } from "zod";
import { Name } from "../../routing/wire.ts";

/** The fields of every request that commits work. */
export const Gate = z.strictObject({
  message: z
    .string()
    .min(1)
    .max(100_000)
    .regex(/^[^\0]*$/, "cannot hold a NUL")
    .optional(),
  verify: z.boolean().optional().describe("False skips the repository's commit hooks."),
  allow_markers: z.boolean().optional().describe("Accept lines that look like conflict markers."),
  allow_secrets: z.boolean().optional().describe("Accept files that hold a secret of the session's."),
  reviewed: Name.optional().describe("The checkpoint of a diff. If the work has changed since, it is refused."),
});
export type Gate = z.output<typeof Gate>;
