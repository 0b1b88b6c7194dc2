// Entries over HTTP: the library's view with snake_case keys, times in seconds, and an id for each attachment.
import { z } from "zod";
import { AttachmentView, CommonFields, type EntryView, KindFields } from "../../../views/entry-fields.ts";
import { type Snaked, snake } from "../../routing/snake.ts";
import { Count, Failure, frame, frames, Name, Seq, Time, Usage } from "../../routing/wire.ts";
import { Session } from "./sessions.ts";

const Attachment = z.object({ file_id: z.string(), ...snake(AttachmentView.shape) });

const FlatEntry = z.object({
  ...snake(CommonFields.extend({ createdAt: Time }).shape),
  ...snake(KindFields.extend({ attachments: z.array(Attachment), usage: Usage, error: Failure }).partial().shape),
});

type Converted = "created_at" | "attachments" | "usage" | "error";

/** Keeps the union on `kind`, and gives the converted fields their types over HTTP in the kinds that have them. */
type OverHttp<View> = {
  -readonly [Key in keyof View]: Key extends Converted
    ? View[Key] extends undefined
      ? undefined
      : NonNullable<z.output<typeof FlatEntry>[Key]>
    : View[Key];
};

export type Entry = OverHttp<Snaked<EntryView>>;

/** OpenAPI describes one object, in which the fields of every kind are optional. */
export const Entry = FlatEntry.meta({ id: "Entry" }) as z.ZodType<Entry>;

export const QueuedPrompt = z
  .object({
    id: z.string(),
    run_id: z.string(),
    text: z.string(),
    preface: z
      .string()
      .optional()
      .describe("If it carries a task's comments, the words before them. A stop hands back only those."),
    attachments: z.array(Attachment).optional(),
  })
  .meta({ id: "QueuedPrompt", description: "Accepted, and not yet an entry. It will be one with this id." });
export type QueuedPrompt = z.output<typeof QueuedPrompt>;

export const EntriesQuery = z.object({
  at: Name.optional().describe("Read what led up to this entry, which may be in an attempt that a rewind left."),
  after: Seq.optional().describe("Only entries after this seq."),
  before: Seq.optional().describe("Only entries before this seq."),
  limit: Count.min(1).max(10_000).default(10_000).describe("With `after`, the first so many; otherwise the last."),
});
export type EntriesQuery = Partial<z.output<typeof EntriesQuery>>;

export const Entries = z.object({
  thread_id: z.string(),
  entries: z.array(Entry).describe("Oldest first."),
  queued: z.array(QueuedPrompt),
  has_more: z.boolean(),
});
export type Entries = z.output<typeof Entries>;

const run_id = z.string().nullable();
const aboutCall = { run_id, call_index: z.int(), tool_call_id: z.string() };

export const EntryFrame = frames("EntryFrame", [
  frame("open", {}).describe("Starts each connection. Deltas from an earlier one are void: they are sent again."),
  frame("session", { session: Session, queued: z.array(QueuedPrompt) }).describe("At first, and when it changes."),
  frame("entry", { entry: Entry }),
  frame("rewound", { seq: z.int() }).describe("The entries after this seq are no longer the session's."),
  frame("removed", {}).describe("The session is gone, and the stream ends."),
  frame(["text", "reasoning"], { run_id, delta: z.string() }),
  frame("tool_input", { ...aboutCall, tool: z.string(), delta: z.string() }),
  frame("tool_start", { ...aboutCall, tool: z.string(), input: z.string() }),
  frame("tool_output", { ...aboutCall, delta: z.string() }),
  frame("retry", {
    run_id,
    attempt: z.int(),
    max_attempts: z.int(),
    delay_ms: z.number(),
    reason: z.string(),
  }).describe("The reply's deltas so far are void."),
  frame("notice", { run_id, text: z.string() }),
]);
export type EntryFrame = z.output<typeof EntryFrame>;
