// What the rows of a Claude Code transcript say.
import type { ReplyPart } from "../../core/entries.ts";
import * as field from "../fields.ts";
import type { Block, Format, Item } from "../format.ts";
import type { Json, Source } from "../source.ts";
import { layoutOf, preservedBy, type Step } from "./branch.ts";

const { contentOf, object, string } = field;

export const claudeCode: Format = {
  program: "Claude Code",
  writes: (record) => typeof record.sessionId === "string" && typeof record.uuid === "string",

  read(source, context) {
    const { id, title, steps } = layoutOf(source, context);
    return { id, title, items: withoutLocalCommands(itemsOf(source, steps)) };
  },
};

/** A slash command that the user typed. */
type Command = { readonly kind: "command"; readonly text: string; readonly time?: unknown };

/** A slash command is a prompt if the model answers it. The others, such as `/model`, only steered the program. */
function* withoutLocalCommands(items: Iterable<Item | Command>): Generator<Item> {
  let command: Command | undefined;
  for (const item of items) {
    if (command && item.kind === "assistant") yield { kind: "user", blocks: [command.text], time: command.time };
    if (item.kind !== "mark") command = item.kind === "command" ? item : undefined;
    if (item.kind !== "command") yield item;
  }
}

function* itemsOf(source: Source, steps: Iterable<Step>): Generator<Item | Command> {
  let keptFrom: string | undefined;
  for (const { preserved, blocks, others } of steps) {
    for (const name of preserved) yield { kind: "mark", name };
    if (blocks.length > 0) yield* replyItems(blocks.map((block) => source.read(block)));
    for (const each of others) {
      const record = source.read(each);
      if (record.subtype === "compact_boundary") [keptFrom] = preservedBy(record);
      for (const item of rowItems(record, keptFrom)) yield { ...item, time: record.timestamp };
    }
  }
}

function replyItems(records: readonly Json[]): Item[] {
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

function rowItems(record: Json, keptFrom: string | undefined): (Item | Command)[] {
  const attachment = object(record.attachment);
  if (attachment.type === "queued_command") return promptItems(contentOf(attachment.prompt));
  if (record.type !== "user") return [];
  const content = contentOf(object(record.message).content);
  if (record.isCompactSummary) return [{ kind: "compaction", text: summaryIn(content), keptFrom }];

  const results = content.filter((block) => block.type === "tool_result");
  const details = results.length === 1 ? object(record.toolUseResult) : {};
  return [...results.map((block) => resultOf(block, details)), ...(record.isMeta ? [] : promptItems(content))];
}

const closingAdvice =
  /\n+(?:If you need specific details from before compaction|(?:Please c|C)ontinue the conversation from)/;

const summaryIn = (content: readonly Json[]): string =>
  field.withoutPreamble(field.wordsIn(blocksOf(content))).split(closingAdvice, 1)[0] ?? "";

function resultOf(block: Json, details: Json): Item {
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
  field.wordsIn(rowItems(record, undefined).flatMap((item) => (item.kind === "user" ? item.blocks : [])));
