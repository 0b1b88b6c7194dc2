// What differs between two sets of local roots, file by file. Folders with equal trees are not opened.
import { Yielder } from "../../core/async/event-loop.ts";
import {
  ancestorsOf,
  type BytePath,
  byPath,
  childOf,
  type LocalEntry,
  type LocalRoot,
  type ObjectPlace,
  sameEntry,
} from "../../core/files.ts";
import { findInTree, MissingObject, readTree } from "../../store/files/trees.ts";
import type { LocalObjects } from "./objects.ts";

/** A root that lies inside another overrides that part of it. A scan never gives such roots. */
export type LocalRoots = ReadonlyMap<BytePath, LocalRoot>;

export interface LocalChange {
  readonly path: BytePath;
  readonly root: BytePath;
  readonly from?: LocalEntry;
  readonly to?: LocalEntry;
  /** Where the objects of `to` are. */
  readonly place: ObjectPlace;
}

export interface LocalChanges {
  /** A folder comes before what is in it. A folder that only holds changes is not listed. */
  readonly changes: LocalChange[];
  /** Roots that differ, and have no changes listed, since their new trees are not on this machine. */
  readonly missing: BytePath[];
}

type StoredEntry = Pick<LocalRoot, "entry" | "place">;

export async function localChanges(objects: LocalObjects, from: LocalRoots, to: LocalRoots): Promise<LocalChanges> {
  const result: LocalChanges = { changes: [], missing: [] };
  const roots = new Set([...from.keys(), ...to.keys()]);
  const yielder = new Yielder();

  async function compare(root: BytePath, path: BytePath, before?: StoredEntry, after?: StoredEntry) {
    if (looksAlike(before?.entry, after?.entry)) return;
    if (yielder.isDue) await yielder.yield();
    const [was, now] = [before?.entry, after?.entry];
    const place = after?.place ?? "database";
    if (was?.type !== "folder" || now?.type !== "folder" || was.mode !== now.mode)
      result.changes.push({ path, root, from: was, to: now, place });
    if (was?.type !== "folder" && now?.type !== "folder") return;

    // What cannot be listed of the old state is unknown, and so will not be deleted.
    const older = await childrenOf(objects, before).catch(orIfMissing(new Map<string, LocalEntry>()));
    const newer = await childrenOf(objects, after);
    for (const name of new Set([...older.keys(), ...newer.keys()])) {
      const inner = childOf(path, name);
      if (!roots.has(inner))
        await compare(root, inner, inside(before, older.get(name)), inside(after, newer.get(name)));
    }
  }

  for (const root of [...roots].sort()) {
    const count = result.changes.length;
    try {
      const before = await findLocal(objects, from, root).catch(orIfMissing(undefined));
      await compare(root, root, before, await findLocal(objects, to, root));
    } catch (error) {
      if (!(error instanceof MissingObject)) throw error;
      result.changes.length = count;
      result.missing.push(root);
    }
  }
  result.changes.sort(byPath);
  return result;
}

/** As `sameEntry`, but a file whose time is unknown matches any. */
export function looksAlike(a: LocalEntry | undefined, b: LocalEntry | undefined): boolean {
  const isTimeless = a?.type === "file" && b?.type === "file" && (a.mtime === undefined || b.mtime === undefined);
  return sameEntry(isTimeless ? { ...a, mtime: b.mtime } : a, b);
}

/** What `roots` have at `path`, which may lie inside one. */
export async function findLocal(
  objects: LocalObjects,
  roots: LocalRoots,
  path: BytePath,
): Promise<StoredEntry | undefined> {
  const root = [...ancestorsOf(path), path].findLast((each) => roots.has(each));
  let found: StoredEntry | undefined = root === undefined ? undefined : roots.get(root);
  for (const name of root === undefined || root === path ? [] : path.slice(root.length + 1).split("/")) {
    if (found?.entry.type !== "folder") return undefined;
    found = inside(found, await findInTree<LocalEntry>(objects.pages(found.place), found.entry.tree, name));
  }
  return found;
}

const inside = (folder: StoredEntry | undefined, entry: LocalEntry | undefined): StoredEntry | undefined =>
  folder && entry && { entry, place: folder.place };

export async function childrenOf(objects: LocalObjects, stored?: StoredEntry): Promise<Map<string, LocalEntry>> {
  return stored?.entry.type === "folder" ? readTree(objects.pages(stored.place), stored.entry.tree) : new Map();
}

/** For `catch`: gives `value` if this machine lacks an object, and throws any other error again. */
export const orIfMissing =
  <Value>(value: Value) =>
  (error: unknown): Value => {
    if (error instanceof MissingObject) return value;
    throw error;
  };
