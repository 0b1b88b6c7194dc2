// What the items of a Codex transcript say.
import type { ReplyPart } from "../../core/entries.ts";
import * as field from "../fields.ts";
import type { Block, Item } from "../format.ts";
import type { Json } from "../source.ts";

const { contentOf, count, object, objects, string } = field;

export const textIn = (parts: readonly ReplyPart[]): string =>
  parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");

/** Unlike the others, Codex counts cached tokens as input. */
export const usageIn = (usage: Json) => ({
  ...field.usageFrom(0, usage.output_tokens, usage.cached_input_tokens, usage.cache_write_input_tokens),
  inputTokens: count(usage.input_tokens),
});

export function partsOf(item: Json): ReplyPart[] {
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

/** A result has no flag for an error. A command's exit code is in the lines that Codex puts before its output. */
const failureHeading =
  /^(?:(?:Chunk ID|Wall time):.*\n)*(?:(?:Process exited with code|Exit code:) [1-9-]|Script failed|exec_command failed:)/;

export function itemOf(item: Json): Item | undefined {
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
      const blocks = blocksOf(content);
      const failed = success === false || failureHeading.test(string(blocks[0]));
      const cutOff = /^(?:Wall time:.*\n)?aborted(?: by user.*)?$/.test(string(blocks[0])) ? "interrupted" : undefined;
      return { kind: "result", callId: string(item.call_id), failed, cutOff, blocks };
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
export function compactionOf({ message, replacement_history }: Json, written: string): Item | undefined {
  const summary = written.trim() || field.withoutPreamble(string(message));
  if (!summary) return undefined;
  const prompts = objects(replacement_history)
    .map((item) => field.wordsIn(promptIn(item)))
    .filter((text) => text && text !== message)
    .map((text) => `<prompt>\n${text}\n</prompt>`);
  const earlier = prompts.length > 0 ? ["", "The user's prompts until then:", ...prompts] : [];
  return { kind: "compaction", text: [summary, ...earlier].join("\n") };
}
