// A conversation as the library has it.
import { z } from "zod";
import { Count, Failure, Name, Seq, Time, Usage } from "./common.ts";

const Attachment = z.object({
  file_id: z.string(),
  name: z.string(),
  media_type: z.string(),
  bytes: z.int(),
});

export const Entry = z
  .object({
    id: z.string(),
    seq: z.int(),
    run_id: z.string().nullable(),
    kind: z.enum(["user", "assistant", "tool_result", "question", "approval", "note", "compaction", "end", "custom"]),
    text: z.string(),
    changed: z.array(z.string()).readonly().describe("The work files that it changed."),
    changed_local: z.array(z.string()).readonly().describe("The outermost local (ignored) paths that it changed."),
    created_at: Time,
    labels: z.array(z.string()).readonly().optional(),
    attachments: z.array(Attachment).optional(),
    model: z.string().optional(),
    usage: Usage.optional(),
    reasoning: z.string().optional(),
    tool_calls: z
      .array(z.object({ id: z.string(), name: z.string(), input: z.string(), title: z.string().optional() }))
      .readonly()
      .optional(),
    finish: z.string().optional(),
    tool: z.string().optional(),
    call_index: z.int().optional().describe("The call's place in the reply before it."),
    status: z.string().optional().describe("Of a tool's result, or of an early end."),
    approximate: z
      .literal(true)
      .optional()
      .describe("An outside agent was at work, so its files may be of a later moment."),
    by_hand: z.literal(true).optional().describe("A note that holds files which were changed while no call ran."),
    is_error: z.boolean().optional(),
    custom_type: z.string().optional(),
    data: z.unknown().optional(),
    wants: z.enum(["approval", "answer"]).optional(),
    error: Failure.optional(),
    cancelled: z.array(z.string()).readonly().optional().describe("The queued prompts that a stop handed back."),
  })
  .meta({ id: "Entry" });
export type Entry = z.output<typeof Entry>;

export const QueuedPrompt = z
  .object({ id: z.string(), run_id: z.string(), text: z.string(), attachments: z.array(Attachment).optional() })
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
