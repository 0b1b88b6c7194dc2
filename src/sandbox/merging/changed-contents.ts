// Reads the files that a session's work changes, to find what they gain.
import { type BytePath, isLeaf } from "../../core/files.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { contentsOf, type PlacedLeaf } from "../checkpoints/contents.ts";
import type { Checkout } from "../git/checkout.ts";
import { readObjects } from "../git/objects.ts";
import { isFileMode, type TreeChange } from "../git/trees.ts";

/** Yields the files unfiltered, since a filter such as LFS's would hide markers. Git gives those that the folder lacks. */
export async function* changedContents(checkout: Checkout, files: Files, changes: readonly TreeChange[]) {
  const [leaves, hidden] = [[] as PlacedLeaf[], [] as TreeChange[]];
  for (const change of changes.filter(({ mode }) => isFileMode(mode))) {
    const node = files.tree.get(change.path);
    if (isLeaf(node)) leaves.push([change.path, node]);
    else hidden.push(change);
  }
  for await (const [path, , bytes] of contentsOf(checkout, files, leaves)) yield [path, bytes] as const;
  for await (const [{ path }, bytes] of readObjects(checkout.objects, hidden, ({ id }) => id))
    yield [path, bytes] as const;
}

/**
 * Takes out of `found` what `find` also finds in each file's earlier version, or for a new file, in the deleted files.
 * A file that only keeps its markers or masks, or is moved with them, may well be a test or a manual.
 */
export async function gainsOf(
  { objects }: Checkout,
  changes: readonly TreeChange[],
  found: ReadonlyMap<BytePath, readonly string[]>,
  find: (bytes: Buffer) => string[],
): Promise<[BytePath, string[]][]> {
  if (found.size === 0) return [];
  const earlier = changes.filter(
    ({ path, status, oldMode }) => isFileMode(oldMode) && (status === "D" || found.has(path)),
  );
  const [had, deleted] = [new Map<BytePath, string[]>(), [] as string[][]];
  for await (const [{ path, status }, bytes] of readObjects(objects, earlier, ({ oldId }) => oldId)) {
    if (status === "D") deleted.push(find(bytes));
    else had.set(path, find(bytes));
  }
  return Array.from(found, ([path, now]) => [path, without(now, had.get(path) ?? deleted.flat())]);
}

/** Returns `items` with one removed for each of `taken`, from the end. */
function without(items: readonly string[], taken: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const item of taken) counts.set(item, (counts.get(item) ?? 0) + 1);
  const isLeft = (item: string) => {
    const count = counts.get(item) ?? 0;
    counts.set(item, count - 1);
    return count <= 0;
  };
  return items.toReversed().filter(isLeft).reverse();
}
