// Codex: a list of the items that its model was sent, among events that repeat them for display.
import assert from "node:assert";
import type { ReplyPart } from "../../core/entries.ts";
import { noUsage } from "../../core/usage.ts";
import * as field from "../fields.ts";
import type { Block, Format, Item, ReadContext } from "../format.ts";
import type { Json } from "../source.ts";
import { spanFields, Table } from "../table.ts";
import { recordsIn, type Segment, segmentsOf, threadNames } from "./files.ts";

const { contentOf, count, object, objects, string } = field;

const rowFields = [...spanFields, "segment", "isPrompt"] as const;
type Rows = Table<(typeof rowFields)[number]>;

const rowTypes = new Set(["response_item", "turn_context", "token_usage_record", "compacted"]);

/** The item types that are imported, and those that only set the model up. */
const knownItems =
  /^(?:(?:agent_)?message|reasoning|(?:function|custom_tool|local_shell)_call(?:_output)?|additional_tools|tool_search_\w+|configuration_update|\w*compaction\w*)$/;

export const codex: Format = {
  program: "Codex",
  writes: ({ type, payload }) => (type === "session_meta" || type === "response_item") && typeof payload === "object",

  read(given, context) {
    const segments = segmentsOf(given, context);
    const rows = new Table(rowFields);
    for (const [index, segment] of segments.entries()) {
      for (const [record, span] of recordsIn(segment, context)) {
        const payload = object(record.payload);
        const isItem = record.type === "response_item";
        if (isItem && (payload.type === "message" ? !field.isContent(payload.content) : !payload.type))
          throw segment.source.damaged(span, "the item has no content");
        if (isItem && !knownItems.test(string(payload.type))) context.skipKind(string(payload.type));
        if (payload.type === "thread_rolled_back") rollBack(rows, count(payload.num_turns));
        if (rowTypes.has(string(record.type)) || payload.type === "turn_aborted")
          rows.push({ ...span, segment: index, isPrompt: Number(isItem && promptIn(payload).length > 0) });
      }
    }
    const id = string(segments.at(-1)?.meta.id);
    return { id, title: threadNames(context.path).get(id) ?? "", items: itemsOf(segments, rows, context) };
  },
};

function rollBack(rows: Rows, turns: number): void {
  for (let left = turns; left > 0 && rows.length > 0; ) if (rows.pop().isPrompt) left -= 1;
}

type Reply = Extract<Item, { kind: "assistant" }> & { readonly parts: ReplyPart[] };

function* itemsOf(segments: readonly Segment[], rows: Rows, { notify }: ReadContext): Generator<Item> {
  let model = "";
  /** Reasoning, words and calls are items of their own, and make one reply until something else comes. */
  let reply: Reply | undefined;
  /** What the model wrote when it was asked to compact. It is no reply to the user. */
  let summary = "";
  for (const row of rows) {
    const { source } = segments[row.segment] ?? assert.fail("A row is of no segment.");
    const { type, payload: given, timestamp: time, metadata } = source.read(row);
    const payload = object(given);
    const parts = type === "response_item" ? partsOf(payload) : [];
    let item: Item | undefined;
    if (type === "turn_context") model = string(payload.model) || model;
    else if (type === "token_usage_record") reply &&= { ...reply, usage: usageIn(object(payload.usage)) };
    else if (object(metadata).compaction_output) summary = textIn(parts) || summary;
    else if (parts.length > 0) {
      reply ??= { kind: "assistant", model: `codex/${model}`, parts: [], finish: "stop", usage: noUsage, time };
      for (const part of parts) reply.parts.push(part);
    } else if (type === "compacted") {
      // Older versions do not mark the summary, but it is what the message ends with.
      const words = textIn(reply?.parts ?? []);
      if (!summary && words && string(payload.message).endsWith(words)) [summary, reply] = [words, undefined];
      item = compactionOf(payload, summary);
      summary = "";
      if (!item) notify(`Only OpenAI can read the compaction on line ${row.line}, so all before it stays in view.`);
    } else item = itemOf(payload);

    if (!item) continue;
    if (reply) yield reply;
    reply = undefined;
    yield { ...item, time };
  }
  if (reply) yield reply;
}

const textIn = (parts: readonly ReplyPart[]): string =>
  parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");

/** Unlike the others, Codex counts cached tokens as input. */
const usageIn = (usage: Json) => ({
  ...field.usageFrom(0, usage.output_tokens, usage.cached_input_tokens, usage.cache_write_input_tokens),
  inputTokens: count(usage.input_tokens),
});

function partsOf(item: Json): ReplyPart[] {
  switch (item.type) {
    case "message":
      if (item.role !== "assistant") return [];
      return contentOf(item.content).map(({ text, refusal }) => ({ type: "text", text: string(text ?? refusal) }));
    case "reasoning":
      return objects(item.summary).map(({ text }) => ({ type: "reasoning", text: string(text) }));
    case "function_call":
      return [field.toolCall(item.call_id, item.name, item.arguments)];
    case "custom_tool_call": // Its input is free text, and other providers take only an object.
      return [field.toolCall(item.call_id, item.name, { input: string(item.input) })];
    case "local_shell_call":
      return [field.toolCall(item.call_id ?? item.id, "shell", item.action)];
    default:
      return [];
  }
}

function itemOf(item: Json): Item | undefined {
  switch (item.type) {
    case "message": {
      const blocks = promptIn(item);
      if (blocks.length > 0) return { kind: "user", blocks };
      const text = item.role === "user" ? field.wordsIn(blocksOf(item.content)) : "";
      return /^<(?:user_shell_command|subagent_notification)>/.test(text) ? { kind: "note", text } : undefined;
    }
    case "function_call_output":
    case "custom_tool_call_output": {
      const { content = item.output, success } = object(item.output);
      return { kind: "result", callId: string(item.call_id), failed: success === false, blocks: blocksOf(content) };
    }
    case "agent_message": {
      const text = field.wordsIn(blocksOf(item.content));
      return { kind: "note", text: `The agent ${string(item.author)} wrote:\n<message>\n${text}\n</message>` };
    }
    case "turn_aborted":
      return field.stopped;
    default:
      return undefined;
  }
}

function blockOf(block: Json): Block {
  if (block.type === "encrypted_content") return "(encrypted)";
  return block.type === "input_image" ? field.fileAt(string(block.image_url)) : string(block.text);
}

const blocksOf = (content: unknown): Block[] => contentOf(content).map(blockOf);

const injected =
  /^\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification|skill)>)/;
const aroundImage = /^(?:<image\b[^\n]*>|<\/image>)$/;

/** What the user sent in an item. Codex adds text of its own under the user's role. */
export function promptIn(item: Json): Block[] {
  if (item.type !== "message" || item.role !== "user") return [];
  const { content_item_kinds: kinds } = object(item.internal_chat_message_metadata_passthrough);
  const blocks = blocksOf(item.content);
  const hasImage = contentOf(item.content).some(({ type }) => type === "input_image");
  return blocks.filter((block, index) => {
    const kind = Array.isArray(kinds) ? string(kinds[index]) : "";
    if (typeof block !== "string") return true;
    if (!block || (hasImage && aroundImage.test(block))) return false;
    return kind.includes(".") ? kind.startsWith("user.") : !injected.test(block);
  });
}

/** After a compaction, Codex's model has the summary and the user's earlier prompts. */
function compactionOf({ message, replacement_history }: Json, written: string): Item | undefined {
  const summary = written.trim() || field.withoutPreamble(string(message));
  if (!summary) return undefined;
  const prompts = objects(replacement_history)
    .map((item) => field.wordsIn(promptIn(item)))
    .filter((text) => text && text !== message)
    .map((text) => `<prompt>\n${text}\n</prompt>`);
  const earlier = prompts.length > 0 ? ["", "The user's prompts until then:", ...prompts] : [];
  return { kind: "compaction", text: [summary, ...earlier].join("\n") };
}
