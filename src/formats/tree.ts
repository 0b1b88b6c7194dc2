import { hash } from "node:crypto";
import { clip } from "../core/text/text.ts";
import type { Source, Span } from "./source.ts";
import { spanFields, Table } from "./table.ts";

/** The index that stands for no row. */
export const none = -1;

const bytesPerBucket = 256;

/** A compact hash of an id, because keeping every id would take too much memory. */
export function digestOf(id: string): { readonly key: number; readonly spread: number } {
  const digest = hash("sha256", id);
  return { key: Number.parseInt(digest.slice(0, 13), 16), spread: Number.parseInt(digest.slice(-7), 16) };
}

/** The records of a file that name their parents, as rows in the file's order. Only where each lies is kept. */
export class Tree {
  readonly #source: Source;
  readonly #rows = new Table([...spanFields, "parent", "key", "earlierInBucket"]);
  /** A hash table of the ids: the latest row in each bucket. */
  readonly #buckets: Int32Array;
  /** The id of each parent that was not in the file before its child. */
  readonly #awaited = new Map<number, string>();

  constructor(source: Source) {
    this.#source = source;
    this.#buckets = new Int32Array(Math.ceil(source.size / bytesPerBucket)).fill(none);
  }

  get size(): number {
    return this.#rows.length;
  }

  /** Gives the new row. A root's `parentId` is empty. */
  add({ line, start, end }: Span, id: string, parentId: string): number {
    const { key, spread } = digestOf(id);
    const bucket = spread % this.#buckets.length;
    const parent = this.find(parentId);
    const row = this.#rows.push({ line, start, end, parent, key, earlierInBucket: this.#buckets[bucket] ?? none });
    this.#buckets[bucket] = row;
    if (parentId && parent === none) this.#awaited.set(row, parentId);
    return row;
  }

  find(id: string): number {
    const { key, spread } = digestOf(id);
    let row = this.#buckets[spread % this.#buckets.length] ?? none;
    while (row !== none && this.#rows.get(row, "key") !== key) row = this.#rows.get(row, "earlierInBucket");
    return row;
  }

  spanOf(row: number): Span {
    return this.#rows.at(row);
  }

  parentOf(row: number): number {
    const awaited = this.#awaited.get(row);
    return awaited === undefined ? this.#rows.get(row, "parent") : this.find(awaited);
  }

  /** Replaces the parent that a row named. `none` makes it a root. */
  setParent(row: number, parent: number): void {
    this.#awaited.delete(row);
    this.#rows.set(row, "parent", parent);
  }

  /** The rows from a root down to `tip`. */
  branchTo(tip: number): Int32Array {
    const branch = new Int32Array(this.size);
    let start = branch.length;
    for (let row = tip; row !== none; row = this.parentOf(row)) {
      // After as many steps as there are rows, we are inside the cycle and not merely on the way to it.
      if (start === 0) throw this.#damaged(row, "its parents form a cycle that leads back to it");
      branch[--start] = row;
    }
    const top = branch[start] ?? none;
    const missing = this.#awaited.get(top);
    if (missing) throw this.#damaged(top, `its parent, ${clip(missing, 60)}, is missing from the file`);
    return branch.subarray(start);
  }

  #damaged(row: number, reason: string): Error {
    return this.#source.damaged(this.spanOf(row), reason);
  }
}
