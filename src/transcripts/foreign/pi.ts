// pi: a header, then a tree of entries whose tip is the last line.
import type { ReplyPart } from "../../core/entries.ts";
import type { Json, Source, Span } from "../source.ts";
import { branchTo, type TreeRow } from "./branch.ts";
import * as field from "./fields.ts";
import { type Block, type Format, type Item, recordsOf } from "./format.ts";

const { object, string } = field;

interface Row extends TreeRow {
  readonly id: string;
  /** For a compaction, the first entry that it keeps. */
  readonly keeps: string | undefined;
  /** For a `context_edit`, the entry that it alters. */
  readonly edits: string | undefined;
}

const knownTypes =
  /^(?:message|compaction|branch_summary|custom_message|custom|label|session_info|context_edit|usage|\w+_change)$/;

export const pi: Format = {
  program: "pi",
  writes: (record) =>
    record.type === "session" ? typeof record.id === "string" : record.type === "message" && "parentId" in record,

  read(source, surroundings) {
    const rows = new Map<string, Row>();
    let header: Json | undefined;
    let tip: Row | undefined;
    let title = "";
    for (const [record, { line, start, end }] of recordsOf(source, surroundings)) {
      if (record.type === "session") {
        header ??= record;
        continue;
      }
      if (!header) throw source.damaged({ line }, "pi's header should come before it");
      if (record.type === "session_info") title = string(record.name);
      // Version 1 has no ids. Its entries follow each other, and are named by their place after the header.
      const isChained = field.count(header.version) < 2 && !("parentId" in record);
      const id = isChained ? String(rows.size + 1) : string(record.id);
      if (!id && record.type === "message") throw source.damaged({ line }, "the message has no id");
      if (!id || rows.has(id)) continue;
      const parent = isChained ? tip?.id : string(record.parentId) || undefined;
      const firstKept = isChained ? String(field.count(record.firstKeptEntryIndex)) : string(record.firstKeptEntryId);
      const keeps = record.type === "compaction" ? firstKept : undefined;
      const edits = record.type === "context_edit" ? string(record.targetId) : undefined;
      if (!knownTypes.test(string(record.type))) surroundings.passOver(string(record.type));
      tip = { line, start, end, id, parent, keeps, edits };
      rows.set(id, tip);
    }
    return { id: string(header?.id), title, items: itemsOf(source, branchTo(source, rows, tip)) };
  },
};

function* itemsOf(source: Source, branch: readonly Row[]): Generator<Item> {
  const kept = new Set(branch.map((row) => row.keeps));
  const edits = new Map(branch.flatMap((row) => (row.edits ? [[row.edits, row] as const] : [])));
  for (const row of branch) {
    if (kept.has(row.id)) yield { kind: "mark", name: row.id };
    const edit = edits.get(row.id);
    const replacement = edit && source.read(edit).replacement;
    if (replacement === null) continue;
    const record = source.read(row);
    const content = field.isContent(replacement) ? replacement : object(replacement).content;
    for (const item of entryItems(source, row, record, content)) yield { ...item, time: record.timestamp };
  }
}

function entryItems(source: Source, row: Row, record: Json, replacement: unknown): Item[] {
  switch (record.type) {
    case "message": {
      const message = object(record.message);
      return messageItems(source, row, { ...message, content: replacement ?? message.content });
    }
    case "compaction":
      return [{ kind: "compaction", text: string(record.summary).trim(), keptFrom: row.keeps }];
    case "branch_summary": {
      const summary = field.withoutPreamble(string(record.summary));
      return [{ kind: "note", text: `The user went back to this point from another attempt.\n${summary}` }];
    }
    case "custom_message":
      return [fromExtension(replacement ?? record.content)];
    default:
      return [];
  }
}

function messageItems(source: Source, span: Span, message: Json): Item[] {
  const { role, content } = message;
  if (!string(role)) throw source.damaged(span, "the message has no role");
  if (["user", "assistant", "toolResult"].includes(string(role)) && !field.isContent(content))
    throw source.damaged(span, "the message has no content");
  switch (role) {
    case "user":
      return [{ kind: "user", blocks: blocksOf(content) }];
    case "assistant":
      return replyItems(message);
    case "toolResult": {
      const callId = string(message.toolCallId);
      return [{ kind: "result", callId, failed: message.isError === true, blocks: blocksOf(content) }];
    }
    case "bashExecution": {
      const [command, output] = [string(message.command), string(message.output)];
      if (message.excludeFromContext) return [{ kind: "custom", customType: "pi.command", data: { command, output } }];
      const ending = field.count(message.exitCode) > 0 ? `\n(exit code ${message.exitCode})` : "";
      return [{ kind: "note", text: `The user ran: ${command}\n<output>\n${output.trimEnd()}\n</output>${ending}` }];
    }
    case "custom":
    case "hookMessage":
      return [fromExtension(content)];
    default:
      return [];
  }
}

const fromExtension = (content: unknown): Item => ({
  kind: "note",
  text: `An extension of pi added:\n<message>\n${field.wordsIn(blocksOf(content))}\n</message>`,
});

const blocksOf = (content: unknown): Block[] =>
  field
    .contentOf(content)
    .map((block) => (block.type === "image" ? { base64: string(block.data) } : string(block.text)));

function replyItems(message: Json): Item[] {
  const parts = field.contentOf(message.content).flatMap((block): ReplyPart[] => {
    if (block.type === "toolCall") return [field.toolCall(block.id, block.name, block.arguments)];
    if (block.type === "thinking") return [{ type: "reasoning", text: string(block.thinking) }];
    return block.type === "text" ? [{ type: "text", text: string(block.text) }] : [];
  });
  const { input, output, cacheRead, cacheWrite } = object(message.usage);
  const reply: Item = {
    kind: "assistant",
    model: `pi/${string(message.model)}`,
    parts,
    finish: message.stopReason === "length" ? "length" : "stop",
    usage: field.usageFrom(input, output, cacheRead, cacheWrite),
  };
  if (message.stopReason === "error") return [reply, field.failed(string(message.errorMessage))];
  return message.stopReason === "aborted" ? [reply, field.stopped] : [reply];
}
