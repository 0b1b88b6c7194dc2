import { clip } from "../../core/text.ts";
import type { Source, Span } from "../source.ts";

/** What is remembered of each record of a tree. Its content is read again only if it is on the live branch. */
export interface TreeRow extends Span {
  readonly parent: string | undefined;
}

/** The rows from a root down to `tip`. */
export function branchTo<Row extends TreeRow>(source: Source, rows: ReadonlyMap<string, Row>, tip?: Row): Row[] {
  const branch: Row[] = [];
  for (let row = tip; row; ) {
    // After as many steps as there are rows, we are inside the cycle and not merely on the way to it.
    if (branch.push(row) > rows.size) throw source.damaged(row, "its parents form a cycle that leads back to it");
    if (row.parent === undefined) break;
    const parent = rows.get(row.parent);
    if (!parent) throw source.damaged(row, `its parent, ${clip(row.parent, 60)}, is missing from the file`);
    row = parent;
  }
  return branch.reverse();
}
