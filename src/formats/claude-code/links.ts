import { object, string } from "../fields.ts";
import type { Json, Source, Span } from "../source.ts";
import { Table } from "../table.ts";
import { none, Tree } from "../tree.ts";

/** Why a row is joined to the conversation before it in the file, instead of to a parent that it names. */
export type Break = "missing" | "compaction" | "root";

/** Whether a row is part of the conversation. Hooks' progress, timings and added context only link such rows. */
const isConversation = ({ type, subtype, attachment }: Json): boolean =>
  type === "user" ||
  type === "assistant" ||
  subtype === "compact_boundary" ||
  object(attachment).type === "queued_command";

/**
 * The tree of a Claude Code transcript, joined in the file's order wherever its chain of parents is broken. Claude Code
 * names parents that it never wrote, and starts a new root in the same file when its context is cleared.
 */
export class Links {
  readonly tree: Tree;
  readonly breaks = new Map<number, Break>();
  /** `previous` is the row at which the conversation ended when a row was written. `beforeRoot` is its root's. */
  readonly #rows = new Table(["isConversation", "isSidechain", "previous", "beforeRoot"]);
  /** The rows whose parent was not in the file before them, in the file's order, with the id that each names. */
  readonly #loose = new Map<number, string>();
  readonly #ends = { main: none, sidechain: none };
  /** The latest root, until a reply follows it. */
  #newRoot = none;
  /** The rows that `last-prompt` records have named since the latest rewind. */
  #pointers: string[] = [];
  /** The first row that was written after the latest rewind. */
  #firstAfterRewind = 0;

  constructor(source: Source) {
    this.tree = new Tree(source);
  }

  isConversation(row: number): boolean {
    return this.#rows.get(row, "isConversation") === 1;
  }

  isSidechain(row: number): boolean {
    return this.#rows.get(row, "isSidechain") === 1;
  }

  /** Takes the file's next row, and gives its parent if that came before it. */
  add(record: Json, span: Span): number {
    const [parentId, logicalId] = [string(record.parentUuid), string(record.logicalParentUuid)];
    const parent = this.tree.find(parentId || logicalId);
    // A compaction's logical parent can be a row that is written again below it, so a later row never counts.
    const row = this.tree.add(span, string(record.uuid), parentId || (parent === none ? "" : logicalId));
    if (parent === none) {
      this.#loose.set(row, parentId);
      // No conversation starts with a reply, so one without a parent has lost it.
      this.breaks.set(row, parentId || record.type === "assistant" ? "missing" : logicalId ? "compaction" : "root");
    }
    const chain = record.isSidechain === true ? "sidechain" : "main";
    const previous = this.#ends[chain];
    const above = parent === none ? previous : parent;
    const beforeRoot = above === none || this.breaks.get(row) === "root" ? above : this.#rows.get(above, "beforeRoot");
    const flags = { isConversation: Number(isConversation(record)), isSidechain: Number(chain === "sidechain") };
    this.#rows.push({ ...flags, previous, beforeRoot });
    if (flags.isConversation) this.#ends[chain] = row;
    if (chain === "main" && this.breaks.get(row) === "root") this.#newRoot = row;
    if (chain === "main" && record.type === "assistant") this.#newRoot = none;
    return parent;
  }

  /**
   * Takes a `last-prompt` record. An explicit one tells of a rewind. It names the row that was gone back to, or it names
   * none, and follows the first prompt of the new branch.
   */
  addPointer({ leafUuid, explicit }: Json): void {
    const id = string(leafUuid);
    const row = this.tree.find(id);
    if (explicit === true && row !== none) {
      this.#ends.main = row;
      [this.#pointers, this.#firstAfterRewind] = [[], this.tree.size];
    } else if (explicit === true && /^[0-]*$/.test(id)) {
      this.#pointers = [];
      if (this.#newRoot !== none) this.#replaceEarlierRoot(this.#newRoot);
    }
    this.#pointers.push(id);
  }

  /** A rewind to the first prompt makes a root too. That one takes the place of the root before it. */
  #replaceEarlierRoot(root: number): void {
    const abandoned = this.#rows.get(root, "previous");
    const before = abandoned === none ? none : this.#rows.get(abandoned, "beforeRoot");
    this.#rows.set(root, "previous", before);
    for (let row = root; row < this.tree.size; row++) this.#rows.set(row, "beforeRoot", before);
    this.#newRoot = none;
  }

  /** Joins the rows whose parent never came. Call it once, after the last row. */
  joinBreaks(): void {
    const standIns = new Map<string, number>();
    let [start, reach] = [0, none];
    for (const [row, parentId] of this.#loose) {
      // Among rows that precede their parents, the previous row may be a descendant. So join to the one before them all.
      if (row > reach) start = row;
      const parent = this.tree.find(parentId);
      if (parent !== none) {
        reach = Math.max(reach, parent);
        this.breaks.delete(row);
        continue;
      }
      // Rows that name the same missing parent are branches of it, and do not follow each other.
      const standIn = standIns.get(parentId) ?? this.#rows.get(start, "previous");
      if (parentId) standIns.set(parentId, standIn);
      this.tree.setParent(row, standIn);
    }
  }

  joinToPrevious(row: number): void {
    this.tree.setParent(row, this.#rows.get(row, "previous"));
  }

  /**
   * The conversation's newest row below the latest pointer, which can lag behind. With no pointer, its newest of all.
   * `partsAt` gives a row's fellows in one reply: the pointer may name a parallel result from which nothing hangs.
   */
  tip(partsAt: (row: number) => number[]): number {
    const { tree } = this;
    const pointer = tree.find(this.#pointers.findLast((id) => tree.find(id) !== none) ?? "");
    // A subagent's own file has nothing but sidechain rows.
    if (pointer === none) return this.#ends.main === none ? this.#ends.sidechain : this.#ends.main;
    const end = this.isConversation(pointer) ? pointer : this.#rows.get(pointer, "previous");
    const isBelow = new Uint8Array(tree.size);
    for (const row of [pointer, ...partsAt(pointer)]) isBelow[row] = 1;
    let tip = pointer;
    for (let row = 0; row < tree.size; row++) {
      const parent = tree.parentOf(row);
      const isJoinedAfter = row > pointer && parent === end && this.breaks.has(row);
      if (!isBelow[row] && !isBelow[parent] && !isJoinedAfter) continue;
      isBelow[row] = 1;
      const isLive = row >= this.#firstAfterRewind && this.isSidechain(row) === this.isSidechain(pointer);
      if (isLive && row > tip && this.isConversation(row)) tip = row;
    }
    return tip;
  }
}
