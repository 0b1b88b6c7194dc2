// The shapes of omnigent's protocol. An item is an entry or part of one, a response is a run, and an elicitation is a
// question.

import { z } from "zod";
import { AllowRuleView } from "../../views/entry-fields.ts";
import { component, Failure, frame, frames, Name, Time } from "../routing/wire.ts";

export const Content = z
  .union([
    z.object({ type: z.enum(["input_text", "output_text"]), text: z.string() }),
    z.object({ type: z.enum(["input_file", "input_image"]), file_id: Name, filename: z.string().nullish() }),
  ])
  .meta({ id: "Content" });
export type Content = z.output<typeof Content>;

const head = {
  id: z.string(),
  status: z.enum(["completed", "action_required"]),
  response_id: z.string(),
  created_at: Time,
};

const forms = <Type extends string, Data extends z.ZodRawShape>(type: Type, data: Data) => ({
  nested: z.object({ ...head, type: z.literal(type), data: z.object(data) }),
  flat: z.object({ ...head, type: z.literal(type) }).extend(data),
});

const message = forms("message", {
  role: z.enum(["user", "assistant"]),
  content: z.array(Content),
  model: z.string().optional().describe("The agent's name."),
});
const call = forms("function_call", {
  name: z.string(),
  arguments: z.string(),
  call_id: z.string(),
  model: z.string(),
});
const output = forms("function_call_output", { call_id: z.string(), output: z.string() });
const reasoning = forms("reasoning", {
  summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })),
  model: z.string(),
});
const compaction = forms("compaction", { summary: z.string(), last_item_id: z.string(), token_count: z.int() });
const error = forms("error", { source: z.string(), code: z.string(), message: z.string() });

export const Item = z
  .discriminatedUnion("type", [
    message.nested,
    call.nested,
    output.nested,
    reasoning.nested,
    compaction.nested,
    error.nested,
  ])
  .meta({ id: "Item" });
export type Item = z.output<typeof Item>;

export const FlatItem = z
  .discriminatedUnion("type", [message.flat, call.flat, output.flat, reasoning.flat, compaction.flat, error.flat])
  .meta({ id: "FlatItem", description: "An item with the keys of its data lifted to the top." });
export type FlatItem = z.output<typeof FlatItem>;

export const SessionStatus = z.enum(["idle", "running", "waiting", "failed"]);

export const Elicitation = component("Elicitation", {
  type: z.literal("response.elicitation_request"),
  elicitation_id: z.string().describe("The id of the question's entry."),
  method: z.literal("elicitation/create"),
  params: z.object({
    mode: z.literal("form"),
    message: z.string(),
    requestedSchema: z.record(z.string(), z.unknown()).optional(),
  }),
  wants: z.enum(["approval", "answer"]),
  tool: z.string(),
  suggested_rule: AllowRuleView.optional().describe("What accepting with `always: true` would allow from then on."),
});
export type Elicitation = z.output<typeof Elicitation>;

const ClientTool = z.object({
  type: z.literal("function"),
  function: z.object({
    name: z.string().regex(/^[\w-]{1,64}$/, "must be up to 64 letters, digits, dashes and underscores"),
    description: z.string().nullish(),
    parameters: z.record(z.string(), z.unknown()).nullish(),
  }),
});
export type ClientTool = z.output<typeof ClientTool>;

export const SessionEvent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message"),
    data: z.object({ role: z.literal("user").optional(), content: z.union([z.string(), z.array(Content).max(100)]) }),
    tools: z.array(ClientTool).max(128).nullish(),
    steer: z.boolean().optional().describe("False queues it as a run of its own, behind the one in progress."),
    ignore_blockers: z.boolean().optional().describe("Starts a run although the session's task is blocked."),
    run_context: z.unknown().optional().describe("JSON for the run's tools. With it, `steer` is by default false."),
  }),
  z.object({
    type: z.literal("function_call_output"),
    data: z.object({ call_id: z.string(), output: z.string() }),
  }),
  z.object({
    type: z.literal("approval"),
    data: z.object({
      elicitation_id: z.string().min(1),
      action: z.enum(["accept", "decline", "cancel"]),
      content: z
        .union([z.string(), z.object({ text: z.string().optional() })])
        .nullish()
        .describe("The answer to a question, or the reason for a denial."),
      always: z
        .union([z.boolean(), z.literal("tool"), z.object({ prefix: z.string() })])
        .optional()
        .describe("With an approval, also allows later calls: by the suggested rule, of the tool, or with a prefix."),
    }),
  }),
  z.object({ type: z.enum(["interrupt", "stop_session", "compact"]) }),
]);
export type SessionEvent = z.output<typeof SessionEvent>;

const delta = z.string();

export const ItemFrame = frames("ItemFrame", [
  frame("session.status", { conversation_id: z.string(), status: SessionStatus }),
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
]);
export type ItemFrame = z.output<typeof ItemFrame>;
