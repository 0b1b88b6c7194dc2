// What the rows of a Claude Code transcript say.
import type { ReplyPart } from "../../core/entries.ts";
import * as field from "../fields.ts";
import type { Block, Item } from "../format.ts";
import type { Json } from "../source.ts";

const { contentOf, object, string } = field;

export function replyItems(records: readonly Json[]): Item[] {
  const parts = records.flatMap(({ message }) => contentOf(object(message).content).flatMap(partsOf));
  const { message, timestamp: time, isApiErrorMessage } = records.at(-1) ?? {};
  const { model, usage, stop_reason: reason } = object(message);
  if (isApiErrorMessage)
    return [{ ...field.failed(parts.map((part) => ("text" in part ? part.text : "")).join("")), time }];
  if (model === "<synthetic>") return [];
  // Each row repeats the usage of the whole reply.
  const { input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens } = object(usage);
  return [
    {
      kind: "assistant",
      model: `claude-code/${string(model)}`,
      parts,
      finish: reason === "max_tokens" ? "length" : reason === "refusal" ? "refusal" : "stop",
      usage: field.usageFrom(input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens),
      time,
    },
  ];
}

function partsOf(block: Json): ReplyPart[] {
  if (block.type === "tool_use") return [field.toolCall(block.id, block.name, block.input)];
  if (block.type === "thinking") return [{ type: "reasoning", text: string(block.thinking) }];
  return block.type === "text" ? [{ type: "text", text: string(block.text) }] : [];
}

/** A slash command that the user typed. */
export type Command = { readonly kind: "command"; readonly text: string };

/** What a row that is no reply says. `kept` is what the latest compaction keeps. */
export function rowItems(record: Json, kept: readonly string[] = []): (Item | Command)[] {
  const attachment = object(record.attachment);
  if (attachment.type === "queued_command") return promptItems(contentOf(attachment.prompt));
  if (record.type !== "user") return [];
  const content = contentOf(object(record.message).content);
  if (record.isCompactSummary) return [{ kind: "compaction", text: summaryIn(content), kept }];

  const results = content.filter((block) => block.type === "tool_result");
  const details = results.length === 1 ? object(record.toolUseResult) : {};
  return [
    ...results.map((block) => ({ ...resultOf(block, details), cutOff: cutOffIn(record) })),
    ...(record.isMeta ? [] : promptItems(content)),
  ];
}

/** The words that Claude Code added under the user's role, if the row holds any. */
export function addedTextIn(record: Json): string {
  if (record.type !== "user" || !record.isMeta) return "";
  const text = field.wordsIn(blocksOf(contentOf(object(record.message).content)));
  return injected.test(text) ? "" : text;
}

const closingAdvice =
  /\n+(?:If you need specific details from before compaction|(?:Please c|C)ontinue the conversation from)/;

const summaryIn = (content: readonly Json[]): string =>
  field.withoutPreamble(field.wordsIn(blocksOf(content))).split(closingAdvice, 1)[0] ?? "";

function cutOffIn({ toolDenialKind, toolCallEnded }: Json): "not_run" | "interrupted" | undefined {
  if (toolCallEnded === "stopped_during_run") return "interrupted";
  return toolDenialKind ? "not_run" : undefined;
}

function resultOf(block: Json, details: Json): Extract<Item, { kind: "result" }> {
  const result = { kind: "result", callId: string(block.tool_use_id), failed: block.is_error === true } as const;
  // A subagent's result and a new file's are wrapped in advice for Claude. The row also has the bare facts.
  if (details.agentId && Array.isArray(details.content))
    return { ...result, blocks: blocksOf(contentOf(details.content)) };
  if (details.type === "create" && string(details.filePath) && !result.failed)
    return { ...result, blocks: [`File created successfully at: ${details.filePath}`] };
  return { ...result, blocks: blocksOf(contentOf(block.content)) };
}

const injected = /^<(?:local-command-\w+|ide_\w+|user-prompt-submit-hook)>/;

function promptItems(content: readonly Json[]): (Item | Command)[] {
  const blocks = blocksOf(content).filter((block) => typeof block !== "string" || (block && !injected.test(block)));
  const text = field.wordsIn(blocks);
  if (text.startsWith("[Request interrupted by user")) return [field.stopped];
  if (/^<command-(?:name|message)>/.test(text))
    return [{ kind: "command", text: `${inTag(text, "command-name")} ${inTag(text, "command-args")}`.trim() }];
  if (text.startsWith("<bash-input>")) return [{ kind: "note", text: `The user ran: ${inTag(text, "bash-input")}` }];
  if (/^<(?:bash-stdout|bash-stderr|task-notification)>/.test(text)) return [{ kind: "note", text }];
  return blocks.length > 0 ? [{ kind: "user", blocks }] : [];
}

function inTag(text: string, tag: string): string {
  const start = text.indexOf(`<${tag}>`);
  const end = text.indexOf(`</${tag}>`, start);
  return start < 0 || end < 0 ? "" : text.slice(start + tag.length + 2, end).trim();
}

const blocksOf = (content: readonly Json[]): Block[] =>
  content.flatMap((block): Block[] => {
    if (block.type === "text") return [withoutReminders(string(block.text))];
    if (block.type !== "image" && block.type !== "document") return [];
    const { type, data, url } = object(block.source);
    if (type === "text") return [string(data)];
    return [type === "base64" ? { base64: string(data) } : field.fileAt(string(url))];
  });

const [opening, closing] = ["<system-reminder>", "</system-reminder>"];

/** Claude Code puts reminders before and after a text. One in the middle is part of what was typed or read. */
function withoutReminders(text: string): string {
  let rest = text;
  while (rest.trimStart().startsWith(opening) && rest.includes(closing))
    rest = rest.slice(rest.indexOf(closing) + closing.length).replace(/^\n+/, "");
  while (rest.trimEnd().endsWith(closing) && rest.includes(opening))
    rest = rest.slice(0, rest.lastIndexOf(opening)).trimEnd();
  return rest;
}

/** What the user typed, if that is what the row holds. */
export const promptInRow = (record: Json): string =>
  field.wordsIn(rowItems(record).flatMap((item) => (item.kind === "user" ? item.blocks : [])));
