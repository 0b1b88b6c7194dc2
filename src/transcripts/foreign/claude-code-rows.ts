// The shape of a Claude Code transcript: a tree of rows, among side records that are no part of it.
import type { Json, Source, Span } from "../source.ts";
import { branchTo, type TreeRow } from "./branch.ts";
import { contentOf, isContent, object, string } from "./fields.ts";
import { recordsOf, type Surroundings } from "./format.ts";

interface Row extends TreeRow {
  readonly id: string;
  readonly type: "block" | "result" | "other";
  readonly isSidechain: boolean;
  /** The latest reply above it, unless a prompt has come since. */
  readonly reply: Reply | undefined;
}

/**
 * A reply has a row for each block. Each result hangs from the row of its own call, so with parallel calls no one
 * path through the tree meets them all.
 */
interface Reply {
  readonly id: string;
  /** Its blocks and their results. */
  rows: Row[];
}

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

export function layoutOf(source: Source, surroundings: Surroundings): Layout {
  const rows = new Map<string, Row>();
  const pointers: string[] = [];
  const preserved = new Set<string>();
  const boundaries: Row[] = [];
  let [id, title, summary] = ["", "", ""];
  for (const [record, { line, start, end }] of recordsOf(source, surroundings)) {
    if (record.type === "last-prompt") pointers.push(string(record.leafUuid));
    if (record.type === "custom-title") title = string(record.customTitle);
    if (record.type === "summary") summary = string(record.summary);
    const uuid = string(record.uuid);
    const isMessage = record.type === "user" || record.type === "assistant";
    if (isMessage && !(uuid && isContent(object(record.message).content)))
      throw source.damaged({ line }, `the message has no ${uuid ? "content" : "uuid"}`);
    if (!uuid || !(isMessage || "parentUuid" in record) || rows.has(uuid)) continue;

    // A subagent's file has its parent's session id.
    id ||= [record.sessionId, record.agentId].map(string).join("");
    const named = string(record.parentUuid) || string(record.logicalParentUuid);
    const above = rows.get(named);
    // There can be half a million rows, so each shares its parent's string and does not keep a copy.
    const parent = above?.id ?? (named || undefined);
    const [type, reply] = placeOf(record, above?.reply);
    const row: Row = { line, start, end, id: uuid, parent, type, reply, isSidechain: record.isSidechain === true };
    rows.set(uuid, row);
    if (reply && type !== "other") join(reply, row);
    if (record.subtype !== "compact_boundary") continue;
    if (!record.parentUuid) boundaries.push(row);
    for (const kept of preservedBy(record)) preserved.add(kept);
  }

  // A session that went on in a new file begins with its summary, and its model saw nothing earlier either.
  for (const row of boundaries.filter(({ parent }) => parent && !rows.has(parent))) {
    surroundings.notify(`What came before the compaction on line ${row.line} is not in ${source.name}.`);
    rows.set(row.id, { ...row, parent: undefined });
  }
  const pointer = rows.get(pointers.findLast((each) => rows.has(each)) ?? "");
  return {
    id,
    title: title || summary,
    steps: pack(branchTo(source, rows, tipOf(rows, pointer)), rows.size, preserved),
  };
}

const rowFields = 5;

/** The rows take several times the room of these numbers, and would be held for as long as the import takes. */
function pack(branch: readonly Row[], most: number, preserved: ReadonlySet<string>): Iterable<Step> {
  const numbers = new Float64Array(most * rowFields);
  let length = 0;
  const kept = new Map<number, string[]>();
  let step = 0;
  for (const row of branch) {
    const reply = row.type === "other" ? undefined : row.reply;
    step += 1;
    // A reply is emptied, so that its other rows on the branch add nothing.
    for (const { id, type, line, start, end } of reply?.rows.splice(0) ?? [row]) {
      numbers.set([step, Number(type === "block"), line, start, end], length);
      length += rowFields;
      if (preserved.has(id)) kept.set(step, [...(kept.get(step) ?? []), id]);
    }
  }
  return unpack(numbers.subarray(0, length), kept);
}

function* unpack(numbers: Float64Array, kept: ReadonlyMap<number, string[]>): Generator<Step> {
  let [blocks, others] = [[] as Span[], [] as Span[]];
  for (let at = 0; at < numbers.length; at += rowFields) {
    const [step = 0, isBlock, line = 0, start = 0, end = 0] = numbers.subarray(at, at + rowFields);
    (isBlock ? blocks : others).push({ line, start, end });
    if (numbers[at + rowFields] === step) continue;
    yield { preserved: kept.get(step) ?? [], blocks, others };
    [blocks, others] = [[], []];
  }
}

/** Most replies have a row or two, and a first `push` would set aside room for seventeen. */
function join(reply: Reply, row: Row): void {
  if (reply.rows.length < 8) reply.rows = reply.rows.concat(row);
  else reply.rows.push(row);
}

function placeOf(record: Json, above: Reply | undefined): [Row["type"], Reply | undefined] {
  const message = object(record.message);
  if (record.type === "assistant") {
    // Some gateways give every reply the same id.
    const id = string(message.id) + string(record.requestId) || string(record.uuid);
    return ["block", above?.id === id && record.apiBlockIndex !== 0 ? above : { id, rows: [] }];
  }
  if (record.type !== "user") return ["other", above];
  if (contentOf(message.content).some((block) => block.type === "tool_result")) return ["result", above];
  return ["other", record.isMeta ? above : undefined];
}

export function preservedBy(boundary: Json): string[] {
  const { preservedMessages, preservedSegment } = object(boundary.compactMetadata);
  const { uuids } = object(preservedMessages);
  return (Array.isArray(uuids) ? uuids : [object(preservedSegment).headUuid]).map(string).filter(Boolean);
}

/** The newest row below the pointer, which can lag behind. With no pointer, the newest of all. */
function tipOf(rows: ReadonlyMap<string, Row>, pointer: Row | undefined): Row | undefined {
  const all = [...rows.values()];
  if (!pointer) return all.findLast((row) => !row.isSidechain) ?? all.at(-1);
  // It may name the one of several parallel results from which nothing hangs.
  const below = new Set([pointer, ...(pointer.reply?.rows ?? [])].map((row) => row.id));
  let tip = pointer;
  for (const row of all) {
    if (!below.has(row.id) && !below.has(row.parent ?? "")) continue;
    below.add(row.id);
    if (row.isSidechain === pointer.isSidechain) tip = row;
  }
  return tip;
}
