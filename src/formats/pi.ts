// pi: a header, then a tree of entries whose tip is the last line.
import type { ReplyPart } from "../core/entries.ts";
import * as field from "./fields.ts";
import { type Block, type Format, type Item, recordsOf } from "./format.ts";
import { notifyLeftOut } from "./left-out.ts";
import type { Json, Source, Span } from "./source.ts";
import { none, Tree } from "./tree.ts";

const { object, string } = field;

/** The id of the entry that a row is about, for the few that are about one. */
interface Targets {
  /** For a compaction, the first entry that it keeps. */
  readonly kept: Map<number, string>;
  /** For a `context_edit`, the entry that it alters. */
  readonly edited: Map<number, string>;
}

const knownTypes =
  /^(?:message|compaction|branch_summary|custom_message|custom|label|session_info|context_edit|usage|\w+_change)$/;

const conversationTypes = /^(?:message|compaction|branch_summary|custom_message)$/;

export const pi: Format = {
  program: "pi",
  writes: (record) =>
    record.type === "session" ? typeof record.id === "string" : record.type === "message" && "parentId" in record,

  read(source, context) {
    const tree = new Tree(source);
    const targets: Targets = { kept: new Map(), edited: new Map() };
    let header: Json | undefined;
    let [tipId, title] = ["", ""];
    for (const [record, span] of recordsOf(source, context)) {
      if (record.type === "session") {
        header ??= record;
        continue;
      }
      if (!header) throw source.damaged(span, "pi's header should come before it");
      if (record.type === "session_info") title = string(record.name);
      // Version 1 has no ids. Its entries follow each other, and are named by their place after the header.
      const isChained = field.count(header.version) < 2 && !("parentId" in record);
      const id = isChained ? String(tree.size + 1) : string(record.id);
      if (!id && record.type === "message") throw source.damaged(span, "the message has no id");
      if (!id || tree.find(id) !== none) continue;
      const row = tree.add(span, id, isChained ? tipId : string(record.parentId));
      tipId = id;
      const firstKept = isChained ? String(field.count(record.firstKeptEntryIndex)) : string(record.firstKeptEntryId);
      if (record.type === "compaction") targets.kept.set(row, firstKept);
      if (record.type === "context_edit") targets.edited.set(row, string(record.targetId));
      if (!knownTypes.test(string(record.type))) context.skipKind(string(record.type));
    }
    const branch = tree.branchTo(tree.find(tipId));
    notifyLeftOut(context, source.name, countAbandoned(source, tree, branch), "abandoned");
    return { id: string(header?.id), title, items: itemsOf(source, tree, branch, targets) };
  },
};

/** How many entries off `branch` hold conversation. */
function countAbandoned(source: Source, tree: Tree, branch: Int32Array): number {
  const isLive = new Uint8Array(tree.size);
  for (const row of branch) isLive[row] = 1;
  let count = 0;
  for (let row = 0; row < tree.size; row++) {
    if (isLive[row]) continue;
    const { type, message } = source.read(tree.spanOf(row));
    if (conversationTypes.test(string(type)) && object(message).role !== "system") count += 1;
  }
  return count;
}

function* itemsOf(source: Source, tree: Tree, branch: Int32Array, { kept, edited }: Targets): Generator<Item> {
  const marks = new Map(Array.from(kept.values(), (id) => [tree.find(id), id]));
  const edits = new Map<number, number>();
  for (const row of branch) if (edited.has(row)) edits.set(tree.find(edited.get(row) ?? ""), row);
  for (const row of branch) {
    const [span, name, edit] = [tree.spanOf(row), marks.get(row), edits.get(row)];
    if (name) yield { kind: "mark", name };
    const replacement = edit === undefined ? undefined : source.read(tree.spanOf(edit)).replacement;
    if (replacement === null) continue;
    const record = source.read(span);
    const content = field.isContent(replacement) ? replacement : object(replacement).content;
    for (const item of entryItems(source, span, record, content, kept.get(row)))
      yield { ...item, time: record.timestamp };
  }
}

function entryItems(source: Source, span: Span, record: Json, replacement: unknown, keptFrom?: string): Item[] {
  switch (record.type) {
    case "message": {
      const message = object(record.message);
      return messageItems(source, span, { ...message, content: replacement ?? message.content });
    }
    case "compaction":
      return [{ kind: "compaction", text: string(record.summary).trim(), kept: [keptFrom] }];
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
