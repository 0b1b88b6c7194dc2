// A conversation as omnigent's clients read it: an item is an entry, or part of one.
import { z } from "zod";
import { Name, Time } from "../routing/wire.ts";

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
