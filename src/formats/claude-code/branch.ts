// The shape of a Claude Code transcript: a tree of rows, among side records that are no part of it.

import { plural } from "../../core/text/text.ts";
import { contentOf, isContent, object, string } from "../fields.ts";
import { type ReadContext, recordsOf } from "../format.ts";
import { notifyLeftOut } from "../left-out.ts";
import type { Json, Source, Span } from "../source.ts";
import { none } from "../tree.ts";
import { replyItems, rowItems } from "./items.ts";
import { Links } from "./links.ts";
import { Replies } from "./replies.ts";

/** One row of the live branch, or one reply with its results. */
export interface Step {
  /** The ids of those of its rows that some compaction keeps in the model's context. */
  readonly preserved: readonly string[];
  /** Its line, if it is a root: Claude Code's model saw nothing that comes before it. */
  readonly rootLine: number | undefined;
  readonly blocks: Span[];
  readonly others: Span[];
}

export interface Layout {
  readonly id: string;
  readonly title: string;
  readonly steps: Iterable<Step>;
}

/** The rows that are read, and the bookkeeping that has an id or repeats what those say. */
const knownRows = /^(?:user|assistant|system|attachment|progress|queue-operation|api-request[\w-]*)$/;
const knownBlocks = /^(?:text|image|document|(?:redacted_)?thinking|tool_use|tool_result)$/;

export function layoutOf(source: Source, context: ReadContext): Layout {
  const [links, replies] = [new Links(source), new Replies()];
  const preserved = new Set<string>();
  let [id, title, summary] = ["", "", ""];
  for (const [record, span] of recordsOf(source, context)) {
    if (record.type === "last-prompt") links.addPointer(record);
    if (record.type === "custom-title") title = string(record.customTitle);
    if (record.type === "summary") summary = string(record.summary);
    const uuid = string(record.uuid);
    const isMessage = record.type === "user" || record.type === "assistant";
    if (isMessage && !(uuid && isContent(object(record.message).content)))
      throw source.damaged(span, `the message has no ${uuid ? "content" : "uuid"}`);
    for (const kind of unknownKindsIn(record, isMessage)) context.skipKind(kind);
    if (!uuid || !(isMessage || "parentUuid" in record) || links.tree.find(uuid) !== none) continue;

    // A subagent's file has its parent's session id.
    id ||= [record.sessionId, record.agentId].map(string).join("");
    replies.add(record, links.add(record, span));
    if (record.subtype === "compact_boundary") for (const kept of preservedBy(record)) preserved.add(kept);
  }

  links.joinBreaks();
  const tip = links.tip((row) => replies.partsAt(row));
  joinLastCommands(source, links, replies, tip);
  const branch = links.tree.branchTo(tip);
  notifyOfBreaks(source, links, branch, context);
  notifyOfRowsLeft(source, links, replies, branch, context);
  return { id, title: title || summary, steps: stepsOf(links, replies, branch, preserved) };
}

/** The kinds of row or block in `record` that are not read, and may hold conversation. */
function unknownKindsIn(record: Json, isMessage: boolean): string[] {
  if (isMessage) {
    const types = contentOf(object(record.message).content).map(({ type }) => string(type));
    return types.filter((type) => !knownBlocks.test(type));
  }
  const mayHoldWords = ["parentUuid", "message", "content", "text"].some((field) => field in record);
  return mayHoldWords && !knownRows.test(string(record.type)) ? [string(record.type)] : [];
}

const kindsIn = (record: Json) =>
  (record.type === "assistant" ? replyItems([record]) : rowItems(record)).map(({ kind }) => kind);

/**
 * Claude Code can hang the user's last shell or slash commands from the first row, as if all after that had been rewound.
 * So commands that end a branch with no reply on it follow the conversation that was written before them.
 */
function joinLastCommands(source: Source, links: Links, replies: Replies, tip: number): void {
  const rows = links.tree.branchTo(tip).reverse();
  const root = rows.findIndex((row) => links.breaks.get(row) === "root");
  const sinceRoot = root < 0 ? rows : rows.subarray(0, root + 1);
  if (sinceRoot.some((row) => replies.isBlock(row))) return;
  for (const row of sinceRoot.filter((each) => links.isConversation(each))) {
    if (kindsIn(source.read(links.tree.spanOf(row))).some((kind) => kind !== "note" && kind !== "command")) return;
    links.joinToPrevious(row);
  }
}

function notifyOfBreaks({ name }: Source, { tree, breaks }: Links, branch: Int32Array, { notify }: ReadContext): void {
  const lineOf = (row: number) => tree.spanOf(row).line;
  const top = branch[0] ?? none;
  if (breaks.get(top) === "missing" || breaks.get(top) === "compaction")
    notify(`What came before line ${lineOf(top)} is not in ${name}.`);
  const joined = branch.subarray(1).filter((row) => breaks.get(row) === "missing");
  if (joined[0] === undefined) return;
  notify(
    `${name} lacks the parent of ${plural(joined.length, "record")}, first on line ${lineOf(joined[0])}. The file's order is followed there.`,
  );
}

function notifyOfRowsLeft(source: Source, links: Links, replies: Replies, branch: Int32Array, context: ReadContext) {
  const isTaken = new Uint8Array(links.tree.size);
  for (const row of branch) take(row, replies, isTaken);
  const isSubagentFile = branch.length > 0 && branch.every((row) => links.isSidechain(row));
  const left = { abandoned: 0, subagent: 0 };
  for (let row = 0; row < isTaken.length; row++) {
    if (isTaken[row] || !links.isConversation(row)) continue;
    // A slash command by itself, such as `/exit`, is no conversation.
    if (kindsIn(source.read(links.tree.spanOf(row))).every((kind) => kind === "command")) continue;
    left[links.isSidechain(row) && !isSubagentFile ? "subagent" : "abandoned"] += 1;
  }
  for (const reason of ["abandoned", "subagent"] as const) notifyLeftOut(context, source.name, left[reason], reason);
}

/** Marks the row as taken, with the rest of its reply, and gives those rows. Empty if it has been taken before. */
function take(row: number, replies: Replies, isTaken: Uint8Array): number[] {
  if (isTaken[row]) return [];
  const rows = replies.isPart(row) ? replies.partsAt(row) : [row];
  for (const each of rows) isTaken[each] = 1;
  return rows;
}

function* stepsOf(links: Links, replies: Replies, branch: Int32Array, preserved: Set<string>): Generator<Step> {
  const { tree, breaks } = links;
  const preservedIds = new Map(Array.from(preserved, (id) => [tree.find(id), id]));
  const isTaken = new Uint8Array(tree.size);
  for (const next of branch) {
    const rows = take(next, replies, isTaken);
    if (rows.length === 0) continue;
    yield {
      preserved: rows.flatMap((row) => preservedIds.get(row) ?? []),
      rootLine: breaks.get(next) === "root" ? tree.spanOf(next).line : undefined,
      blocks: rows.filter((row) => replies.isBlock(row)).map((row) => tree.spanOf(row)),
      others: rows.filter((row) => !replies.isBlock(row)).map((row) => tree.spanOf(row)),
    };
  }
}

export function preservedBy(boundary: Json): string[] {
  const { preservedMessages, preservedSegment } = object(boundary.compactMetadata);
  const { uuids } = object(preservedMessages);
  return (Array.isArray(uuids) ? uuids : [object(preservedSegment).headUuid]).map(string).filter(Boolean);
}
