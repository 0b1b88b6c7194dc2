// A tree is a map from names to JSON values, stored as a hash trie of content-addressed pages. Equal maps have equal
// hashes, and changing one name stores a few small pages, however large the map is.
import { isDeepStrictEqual } from "node:util";
import { groupBy } from "../../core/groups.ts";

/** Where a tree's pages are kept. */
export interface Pages {
  /** Leaves out the pages that are missing. */
  read(hashes: readonly string[]): Promise<ReadonlyMap<string, Buffer>>;
  /** Gives the page's hash. */
  write(page: Buffer): Promise<string>;
}

export type Page<Value> =
  | { readonly entries: readonly (readonly [string, Value])[] }
  | { readonly count: number; readonly children: readonly (string | null)[] };

/** A name, and its new value: undefined to remove it. */
export type TreeUpdate<Value> = readonly [string, Value | undefined];

export class MissingObject extends Error {
  constructor(hash: string) {
    super(`The store has no object ${hash}.`);
  }
}

const maxEntriesPerPage = 32;
const fanOut = 16;
/** A name's hash has 32 bits, and each level uses 4. */
const maxDepth = 8;

export const parsePage = <Value>(bytes: Buffer): Page<Value> => JSON.parse(bytes.toString());

export async function readTree<Value>(pages: Pages, root: string | null): Promise<Map<string, Value>> {
  const tree = new Map<string, Value>();
  for (let level = root ? [root] : []; level.length > 0; ) {
    const next: string[] = [];
    for (const page of await readPages<Value>(pages, level)) {
      if ("entries" in page) for (const [name, value] of page.entries) tree.set(name, value);
      else next.push(...page.children.filter((child) => child !== null));
    }
    level = next;
  }
  return tree;
}

/** One name's value, for which only the pages on the way to it are read. */
export async function findInTree<Value>(pages: Pages, root: string | null, name: string): Promise<Value | undefined> {
  for (let [hash, depth] = [root, 0]; ; depth++) {
    const [page = { entries: [] }] = await readPages<Value>(pages, hash ? [hash] : []);
    if ("entries" in page) return page.entries.find(([each]) => each === name)?.[1];
    hash = page.children[slotOf(name, depth)] ?? null;
  }
}

/** The updates that turn one tree into another. Pages that both have are not read. */
export async function diffTrees<Value>(
  pages: Pages,
  from: string | null,
  to: string | null,
): Promise<TreeUpdate<Value>[]> {
  if (from === to) return [];
  const [before, after] = from && to ? await readPages<Value>(pages, [from, to]) : [];
  const updates: TreeUpdate<Value>[] = [];
  if (before && after && "children" in before && "children" in after) {
    for (const [slot, child] of after.children.entries())
      for (const update of await diffTrees<Value>(pages, before.children[slot] ?? null, child)) updates.push(update);
    return updates;
  }
  const [old, now] = [await readTree<Value>(pages, from), await readTree<Value>(pages, to)];
  for (const name of new Set([...old.keys(), ...now.keys()]))
    if (!isDeepStrictEqual(old.get(name), now.get(name))) updates.push([name, now.get(name)]);
  return updates;
}

/** Stores the tree that `updates` make of `root`, and gives its hash. An empty tree is null. */
export async function updateTree<Value>(
  pages: Pages,
  root: string | null,
  updates: readonly TreeUpdate<Value>[],
): Promise<string | null> {
  return updates.length === 0 ? root : (await update(pages, root, updates, 0)).hash;
}

async function update<Value>(
  pages: Pages,
  hash: string | null,
  updates: readonly TreeUpdate<Value>[],
  depth: number,
): Promise<{ hash: string | null; growth: number }> {
  const [page = { entries: [] }] = await readPages<Value>(pages, hash ? [hash] : []);
  const removals = updates.filter(([, value]) => value === undefined).length;
  // A branch that may shrink to one page is built anew, so that the shape depends on the content alone.
  if ("entries" in page || page.count - removals <= maxEntriesPerPage) {
    const entries = "entries" in page ? new Map(page.entries) : await readTree<Value>(pages, hash);
    const before = entries.size;
    for (const [name, value] of updates) {
      if (value === undefined) entries.delete(name);
      else entries.set(name, value);
    }
    return { hash: await build(pages, [...entries], depth), growth: entries.size - before };
  }
  const children = [...page.children];
  let growth = 0;
  for (const [slot, group] of groupBy(updates, ([name]) => slotOf(name, depth))) {
    const child = await update(pages, children[slot] ?? null, group, depth + 1);
    children[slot] = child.hash;
    growth += child.growth;
  }
  return { hash: await writePage(pages, { count: page.count + growth, children }), growth };
}

async function build<Value>(pages: Pages, entries: [string, Value][], depth: number): Promise<string | null> {
  if (entries.length === 0) return null;
  if (entries.length <= maxEntriesPerPage || depth === maxDepth)
    return writePage(pages, { entries: entries.sort(([a], [b]) => (a < b ? -1 : 1)) });
  const groups = groupBy(entries, ([name]) => slotOf(name, depth));
  const children: (string | null)[] = [];
  for (let slot = 0; slot < fanOut; slot++) children.push(await build(pages, groups.get(slot) ?? [], depth + 1));
  return writePage(pages, { count: entries.length, children });
}

async function readPages<Value>(pages: Pages, hashes: readonly string[]): Promise<Page<Value>[]> {
  const found = hashes.length > 0 ? await pages.read(hashes) : undefined;
  return hashes.map((hash) => {
    const bytes = found?.get(hash);
    if (!bytes) throw new MissingObject(hash);
    return parsePage(bytes);
  });
}

const writePage = <Value>(pages: Pages, page: Page<Value>) => pages.write(Buffer.from(JSON.stringify(page)));

/** The slot comes from the name's FNV-1a hash, which is part of the stored format. */
function slotOf(name: string, depth: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return (hash >>> (depth * 4)) % fanOut;
}
