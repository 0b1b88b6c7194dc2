// The shape of a Claude Code transcript: a tree of rows, among side records that are no part of it.

import { isContent, object, string } from "../fields.ts";
import { type ReadContext, recordsOf } from "../format.ts";
import type { Json, Source, Span } from "../source.ts";
import { Table } from "../table.ts";
import { none, Tree } from "../tree.ts";
import { Replies } from "./replies.ts";

/** One row of the live branch, or one reply with its results. */
export interface Step {
  /** The ids of those of its rows that some compaction keeps in the model's context. */
  readonly preserved: readonly string[];
  readonly blocks: Span[];
  readonly others: Span[];
}

export interface Layout {
  readonly id: string;
  readonly title: string;
  readonly steps: Iterable<Step>;
}

export function layoutOf(source: Source, context: ReadContext): Layout {
  const [tree, replies] = [new Tree(source), new Replies()];
  const sidechains = new Table(["isSidechain"]);
  const pointers: string[] = [];
  const preserved = new Set<string>();
  const boundaries: number[] = [];
  let [id, title, summary] = ["", "", ""];
  for (const [record, span] of recordsOf(source, context)) {
    if (record.type === "last-prompt") pointers.push(string(record.leafUuid));
    if (record.type === "custom-title") title = string(record.customTitle);
    if (record.type === "summary") summary = string(record.summary);
    const uuid = string(record.uuid);
    const isMessage = record.type === "user" || record.type === "assistant";
    if (isMessage && !(uuid && isContent(object(record.message).content)))
      throw source.damaged(span, `the message has no ${uuid ? "content" : "uuid"}`);
    if (!uuid || !(isMessage || "parentUuid" in record) || tree.find(uuid) !== none) continue;

    // A subagent's file has its parent's session id.
    id ||= [record.sessionId, record.agentId].map(string).join("");
    const parentId = string(record.parentUuid) || string(record.logicalParentUuid);
    replies.add(record, tree.find(parentId));
    const row = tree.add(span, uuid, parentId);
    sidechains.push({ isSidechain: Number(record.isSidechain === true) });
    if (record.subtype !== "compact_boundary") continue;
    if (!record.parentUuid) boundaries.push(row);
    for (const kept of preservedBy(record)) preserved.add(kept);
  }

  // A session that continued in a new file starts with its summary, and its model saw nothing earlier either.
  for (const row of boundaries) {
    if (!tree.acceptOrphan(row)) continue;
    context.notify(`What came before the compaction on line ${tree.spanOf(row).line} is not in ${source.name}.`);
  }
  const pointer = tree.find(pointers.findLast((each) => tree.find(each) !== none) ?? "");
  const branch = tree.branchTo(tipOf(tree, replies, sidechains, pointer));
  return { id, title: title || summary, steps: stepsOf(tree, replies, branch, preserved) };
}

function* stepsOf(tree: Tree, replies: Replies, branch: Int32Array, preserved: Set<string>): Generator<Step> {
  const preservedIds = new Map(Array.from(preserved, (id) => [tree.find(id), id]));
  const isTaken = new Uint8Array(tree.size);
  for (const next of branch) {
    if (isTaken[next]) continue;
    const rows = replies.isPart(next) ? replies.partsAt(next) : [next];
    for (const row of rows) isTaken[row] = 1;
    yield {
      preserved: rows.flatMap((row) => preservedIds.get(row) ?? []),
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

/** The newest row below the pointer, which can lag behind. With no pointer, the newest of all. */
function tipOf(tree: Tree, replies: Replies, sidechains: Table<"isSidechain">, pointer: number): number {
  const isSidechain = (row: number) => sidechains.get(row, "isSidechain");
  if (pointer === none) {
    for (let row = tree.size - 1; row >= 0; row--) if (!isSidechain(row)) return row;
    return tree.size - 1;
  }
  const isBelow = new Uint8Array(tree.size);
  // The pointer may name the one of several parallel results from which nothing hangs.
  for (const row of [pointer, ...replies.partsAt(pointer)]) isBelow[row] = 1;
  let tip = pointer;
  for (let row = 0; row < tree.size; row++) {
    if (!isBelow[row] && !isBelow[tree.parentOf(row)]) continue;
    isBelow[row] = 1;
    if (isSidechain(row) === isSidechain(pointer)) tip = row;
  }
  return tip;
}
