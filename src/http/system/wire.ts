// What a server has to offer.
import { z } from "zod";
import { frame, frames, Time } from "../routing/wire.ts";

export const Version = z.object({ version: z.string().describe("The protocol's."), offshoot: z.string() });
export type Version = z.output<typeof Version>;

export const Runner = z.object({ runner_id: z.string(), online: z.boolean(), harnesses: z.array(z.string()) });
export type Runner = z.output<typeof Runner>;

export const Models = z.object({
  default: z.string().nullable().describe("What a new session gets. Null if no key is set and no model is chosen."),
  models: z.array(z.string()).describe("The default, those in recent use, and one for each provider that is ready."),
  providers: z.array(
    z.object({
      provider: z.string(),
      variable: z.string().describe("The setting that it needs."),
      ready: z.boolean(),
    }),
  ),
});
export type Models = z.output<typeof Models>;

export const ChangeFrame = frames("ChangeFrame", [
  frame("open", {}).describe("Anything may have changed: at the start of each connection, and after a lapse."),
  frame("changed", {
    session_ids: z.array(z.string()),
    task_ids: z.array(z.string()),
    workflow_ids: z.array(z.string()),
  }),
]);
export type ChangeFrame = z.output<typeof ChangeFrame>;

export const Deletion = z.object({
  id: z.string(),
  kind: z.enum(["task", "session"]),
  name: z.string().describe("A session's name, or a task's number."),
  title: z.string(),
  deleted_at: Time,
});
export type Deletion = z.output<typeof Deletion>;

export const NotificationFrame = frames("NotificationFrame", [
  frame("notification", {
    session_id: z.string(),
    task_id: z.string().nullable(),
    title: z.string().describe("The session's, or else its name."),
    reason: z.enum(["waiting", "finished", "failed", "interrupted"]),
    text: z.string().describe("The start of its question, last reply or error."),
  }),
]);
export type NotificationFrame = z.output<typeof NotificationFrame>;
