// What the streams send.
import { z } from "zod";
import { FlatItem } from "../../omnigent/wire.ts";
import { Failure, Time } from "../../routing/wire.ts";
import { Entry, QueuedPrompt } from "./entries.ts";
import { Elicitation, Session } from "./sessions.ts";

const frame = <const Type extends string, Shape extends z.ZodRawShape>(type: Type | Type[], shape: Shape) =>
  z.object({ type: z.literal([type].flat() as Type[]) }).extend(shape);

const delta = z.string();
const Heartbeat = frame("session.heartbeat", {});

export const ItemFrame = z
  .discriminatedUnion("type", [
    Heartbeat,
    frame("session.status", { conversation_id: z.string(), status: Session.shape.status }),
    frame("session.input.consumed", {
      data: z.object({ item_id: z.string(), type: z.string(), data: z.record(z.string(), z.unknown()) }),
    }),
    frame("session.interrupted", { data: z.object({ requested_at: Time }) }),
    frame("session.rewound", { seq: z.int() }),
    frame(["response.created", "response.in_progress", "response.completed", "response.failed", "response.cancelled"], {
      response: z.object({
        id: z.string(),
        status: z.enum(["in_progress", "completed", "failed", "cancelled"]),
        model: z.string(),
        created_at: Time,
        error: Failure.optional(),
      }),
    }),
    frame(["response.output_text.delta", "response.reasoning_text.delta"], { delta }),
    frame("response.output_item.done", { item: FlatItem }),
    frame("response.function_call_output.delta", { call_id: z.string(), delta }),
    frame("response.error", { source: z.string(), error: Failure }),
    frame("response.retry", {
      source: z.string(),
      error: Failure,
      attempt: z.int(),
      max_attempts: z.int(),
      delay_seconds: z.number(),
    }),
    Elicitation,
    frame("response.elicitation_resolved", { elicitation_id: z.string() }),
  ])
  .meta({ id: "ItemFrame" });
export type ItemFrame = z.output<typeof ItemFrame>;

export const EntryFrame = z
  .discriminatedUnion("type", [
    Heartbeat,
    frame("open", {}).describe("Begins each connection. Deltas from an earlier one are void: they are sent again."),
    frame("session", { session: Session, queued: z.array(QueuedPrompt) }).describe("At first, and when it changes."),
    frame("entry", { entry: Entry }),
    frame("rewound", { seq: z.int() }).describe("The entries after this seq are no longer the session's."),
    frame("removed", {}).describe("The session is gone, and the stream ends."),
    frame(["text", "reasoning"], { delta }),
    frame("tool_start", { call_index: z.int(), tool: z.string(), input: z.string() }),
    frame("tool_output", { call_index: z.int(), delta }),
    frame("retry", { attempt: z.int(), max_attempts: z.int(), delay_ms: z.number(), reason: z.string() }).describe(
      "The reply's deltas so far are void.",
    ),
    frame("notice", { text: z.string() }),
  ])
  .meta({ id: "EntryFrame" });
export type EntryFrame = z.output<typeof EntryFrame>;

export const ChangeFrame = z
  .discriminatedUnion("type", [
    Heartbeat,
    frame("open", {}).describe("Anything may have changed: at the start of each connection, and after a lapse."),
    frame("changed", {
      session_ids: z.array(z.string()),
      task_ids: z.array(z.string()),
      workflow_ids: z.array(z.string()),
    }),
  ])
  .meta({ id: "ChangeFrame" });
export type ChangeFrame = z.output<typeof ChangeFrame>;
