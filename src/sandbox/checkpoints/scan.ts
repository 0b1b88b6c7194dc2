import { join } from "node:path";
import { systemCode } from "../../core/errors.ts";
import {
  ancestorsOf,
  type BytePath,
  type Change,
  isLeaf,
  isWithin,
  type Node,
  parentOf,
  type Skipped,
  sameNode,
  toText,
} from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { readNested } from "../git/nested.ts";
import { isMissing, Pace, statInside } from "../system/disk.ts";
import type { Stat } from "../system/stat.ts";
import type { Files } from "./checkpoint.ts";
import type { PlacedLeaf } from "./contents.ts";
import { type BlobBatch, LeafReader } from "./leaf-reader.ts";
import { StatCache } from "./stat-cache.ts";
import type { Tree } from "./tree.ts";
import { type Listing, type WalkOptions, walk } from "./walk.ts";

export interface ScanOptions extends WalkOptions {
  /** Where new contents go. Without it the result only serves for comparing. */
  readonly blobs?: BlobBatch;
  /** Whether a path is known to be as git checked it out. */
  readonly isPristine?: (path: BytePath) => boolean;
  /** What we have just put into a folder that nobody else knows yet, so that it need not be read back. */
  readonly written?: readonly PlacedLeaf[];
  /** A tool is about to write the paths in `only`, or just has. If they are ignored, they are kept all the same. */
  readonly write?: "before" | "after";
}

const ignoredNode: Node = { kind: "ignored" };

/** The files in `root` now, given what they were before. It costs a stat for each path, and a read for each change. */
export async function scan(checkout: Checkout, root: string, before: Files, options: ScanOptions): Promise<Files> {
  const listing = await walk(checkout, root, before, options);
  const stats = StatCache.of(checkout);
  for (const [path, { blob }] of options.written ?? []) {
    const stat = listing.found.get(path);
    if (stat) stats.set(path, stat, blob, Date.now());
  }
  const reader = new LeafReader(checkout, root, before.tree, options);
  const only = options.only && new Set(options.only);
  const inScope = (path: BytePath) => !only || isWithin(only, path);
  /** What had to be looked into: null where nothing can be kept. The rest of what was found is as before. */
  const nodes = new Map<BytePath, Node | null>();
  const skipped = new Map([...listing.unreadable].map(([path, code]) => [path, `unreadable (${code})`]));

  async function read(path: BytePath, stat: Stat): Promise<void> {
    if (!nodes.has(path)) nodes.set(path, null);
    try {
      const leaf = await reader.read(path, stat);
      if (leaf.kind === "unstorable") skipped.set(path, leaf.reason);
      else nodes.set(path, leaf);
    } catch (error) {
      if (!/^E(ACCES|PERM|LOOP|ISDIR|AGAIN|NXIO|INVAL)$/.test(systemCode(error) ?? "") && !isMissing(error))
        throw error;
      if (!isMissing(error)) skipped.set(path, `unreadable (${systemCode(error)})`);
    }
  }

  const pace = new Pace();
  for (const [path, stat] of listing.found) {
    const node: Node | undefined = stat.isDirectory() ? { kind: "folder", mode: stat.mode } : reader.peek(path, stat);
    if (!node) await read(path, stat);
    else if (!sameNode(node, before.tree.get(path))) nodes.set(path, node);
    if (pace.due) await pace.rest();
  }
  for (const path of listing.ignored) nodes.set(path, ignoredNode);
  for (const path of listing.nested) {
    const node = await readNested(checkout, join(root, toText(parentOf(path))), before.tree.get(path));
    if (node) nodes.set(path, node);
    else skipped.set(path, "not a repository that git can read");
  }

  const kept = new Map(before.state.private);
  const added = newlyPrivate(checkout, listing, options).filter((path) => !kept.has(path));
  for (const path of [...[...kept.keys()].filter(inScope), ...added]) {
    if (listing.found.has(path)) {
      kept.delete(path); // It is no longer ignored.
      continue;
    }
    const stat = statInside(root, path);
    if (stat && !stat.isDirectory()) await read(path, stat);
    const node = nodes.get(path);
    if (!kept.has(path) && isLeaf(node)) kept.set(path, options.write === "before" ? node : null);
  }

  const changes: Change[] = [];
  for (const [path, node] of nodes) if (node && !sameNode(node, before.tree.get(path))) changes.push([path, node]);
  const isThere = (path: BytePath) => (nodes.has(path) ? nodes.get(path) !== null : listing.found.has(path));
  const isFolder = (path: BytePath) => listing.found.get(path)?.isDirectory() ?? false;
  for (const path of pathsToAccountFor(before.tree, isFolder, options.only)) {
    // A private file inside an ignored folder is not this scan's business unless it was asked about.
    if (!isThere(path) && !isWithin(skipped, path) && (inScope(path) || !kept.has(path))) changes.push([path, null]);
  }
  const tree = before.tree.with(changes);

  const isUnchanged = (path: BytePath) =>
    sameNode(tree.get(path), before.tree.get(path)) ||
    (isLeaf(tree.get(path)) && isWithin(before.tree.ignored(), path));
  const stillSkipped = ({ path, unwritten }: Skipped) =>
    !skipped.has(path) && (!inScope(path) || (unwritten && isUnchanged(path)));
  const allSkipped = [
    ...(before.state.skipped?.filter(stillSkipped) ?? []),
    ...[...skipped].map(([path, reason]) => ({ path, reason })),
  ].sort((a, b) => (a.path < b.path ? -1 : 1));

  stats.save();
  const spared = only ? before.state.spared : some(listing.spared.sort());
  return { tree, state: { ...before.state, private: some([...kept]), spared, skipped: some(allSkipped) } };
}

const some = <Item>(items: Item[]): Item[] | undefined => (items.length > 0 ? items : undefined);

/** Ignored paths that are kept from now on, if they are files: what a tool writes, and what `.worktreeinclude` names. */
function newlyPrivate(checkout: Checkout, { ignored }: Listing, { only = [], write }: ScanOptions): BytePath[] {
  if (write) return only.filter((path) => isWithin(ignored, path));
  return checkout.included([...ignored]);
}

/** The earlier paths that the scan would have met, had they still been there. */
function* pathsToAccountFor(
  tree: Tree,
  isFolder: (path: BytePath) => boolean,
  only?: readonly BytePath[],
): Generator<BytePath> {
  const trail = only?.flatMap((path) => [...ancestorsOf(path), path]) ?? [];
  yield* trail.filter((path) => tree.get(path));
  // Going through the whole tree is avoided unless a folder is in question, so that one file's checkpoint stays cheap.
  const gone = trail.filter((path) => !isFolder(path));
  const folders = new Set([...(only ?? []), ...gone].filter((path) => tree.get(path)?.kind === "folder"));
  if (only && folders.size === 0) return;
  for (const [path] of tree.entries()) if (!only || isWithin(folders, path)) yield path;
}
