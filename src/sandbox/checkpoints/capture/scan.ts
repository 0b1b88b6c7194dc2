import { Yielder } from "../../../core/async/event-loop.ts";
import { systemCode } from "../../../core/errors.ts";
import {
  ancestorsOf,
  type BytePath,
  byPath,
  type Change,
  isLeaf,
  isWithin,
  type Node,
  type Skipped,
  sameNode,
} from "../../../core/files.ts";
import { nonEmpty } from "../../../core/groups.ts";
import { isMissing } from "../../../core/paths.ts";
import type { Checkout } from "../../git/checkout.ts";
import { LocalObjects } from "../../local/objects.ts";
import { statInside } from "../../system/disk.ts";
import type { Files } from "../checkpoint.ts";
import type { PlacedLeaf } from "../contents.ts";
import { stateOfIndex } from "../git/git-index.ts";
import { maxLocalSkipped, uniqueByPath } from "../skipped.ts";
import type { Tree } from "../tree.ts";
import { LeafReader, type ReaderOptions } from "./leaf-reader.ts";
import { listAhead, type Scanned, scanIgnored, scanNested } from "./scan-ignored.ts";
import { StatCache } from "./stat-cache.ts";
import { type Listing, type WalkOptions, walk } from "./walk.ts";

export interface ScanOptions extends WalkOptions, Pick<ReaderOptions, "isPristine"> {
  /** Receives the new contents and trees, and must be synced afterwards. Without it, files are only compared. */
  readonly objects?: LocalObjects;
  /** Only marks ignored paths, and does not store them. */
  readonly workOnly?: boolean;
  /** The leaves that we have just written into a still private folder, which need not be read back. */
  readonly written?: readonly PlacedLeaf[];
}

/** Scans the files in `root`, given what they were before. It costs a stat for each path, and a read for each change. */
export async function scan(checkout: Checkout, root: string, before: Files, options: ScanOptions): Promise<Files> {
  const { only, workOnly } = options;
  const early = only || workOnly ? undefined : listAhead(checkout, root, before);
  const listing = await walk(checkout, root, before, options);
  const objects = workOnly ? undefined : (options.objects ?? (await LocalObjects.open(checkout.runtime)));
  const work = await scanWork(checkout, root, before.tree, listing, options);
  const ignored = await scanIgnored({ checkout, root, objects }, before, listing.ignored, { only, early: await early });
  const nested = await scanNested({ checkout, root, objects }, before, listing.nested);

  const skippedNow = [...work.skipped, ...nested.skipped, ...ignored.skipped.slice(0, maxLocalSkipped)];
  const nodes = new Map([...work.nodes, ...ignored.nodes, ...nested.nodes]);
  const changes: Change[] = [...nodes].filter(([path, node]) => !sameNode(node, before.tree.get(path)));
  // An unreadable path keeps its last stored form, and so does a local root that could not be written.
  const unwritten = before.state.skipped?.filter((each) => each.unwritten && each.local) ?? [];
  const kept = new Set([...work.skipped, ...nested.skipped].map(({ path }) => path));
  const isKept = (path: BytePath) => isWithin(kept, path) || unwritten.some((each) => each.path === path);
  const isFolder = (path: BytePath) => listing.found.get(path)?.isDirectory() ?? false;
  for (const path of pathsToAccountFor(before.tree, isFolder, only)) {
    const isThere = nodes.has(path) || (listing.found.has(path) && !work.unread.has(path));
    if (!isThere && !isKept(path)) changes.push([path, null]);
  }
  const tree = before.tree.with(changes);

  const scope = only && new Set(only);
  const isUnchanged = (path: BytePath) =>
    sameNode(tree.get(path), before.tree.get(path)) ||
    (tree.get(path)?.kind === "local" && before.tree.get(path)?.kind !== "folder") ||
    (isLeaf(tree.get(path)) && isWithin(before.tree.ignored(), path));
  const stillSkipped = ({ path, unwritten, local }: Skipped) =>
    (scope && !isWithin(scope, path)) || (unwritten && (local ? !statInside(root, path) : isUnchanged(path)));
  const skipped = [...(before.state.skipped?.filter(stillSkipped) ?? []), ...skippedNow];

  const state = {
    ...before.state,
    partial: only || workOnly ? before.state.partial : undefined,
    keptLocal: only ? before.state.keptLocal : nonEmpty(listing.keptLocal.sort()),
    skipped: nonEmpty(uniqueByPath(skipped).sort(byPath)),
    growth: ignored.growth,
    ...stateOfIndex(checkout, listing.index, { tree, state: before.state }),
  };
  return { tree, state };
}

/** Returns only the nodes that may have changed. `unread` are the listed paths that gave no node. */
async function scanWork(
  checkout: Checkout,
  root: string,
  tree: Tree,
  listing: Listing,
  options: ScanOptions,
): Promise<Scanned & { unread: ReadonlySet<BytePath> }> {
  const stats = StatCache.of(checkout);
  for (const [path, { blob }] of options.written ?? []) {
    const stat = listing.found.get(path);
    if (stat) stats.set(path, stat, blob, Date.now());
  }
  const reader = await LeafReader.of(checkout, root, tree, {
    isPristine: options.isPristine,
    blobs: options.objects?.blobs,
  });
  const [nodes, unread] = [new Map<BytePath, Node>(), new Set<BytePath>()];
  const skipped = Array.from(listing.skipped, ([path, reason]): Skipped => ({ path, reason }));
  const yielder = new Yielder();
  for (const [path, stat] of listing.found) {
    if (yielder.isDue) await yielder.yield();
    const known: Node | undefined = stat.isDirectory() ? { kind: "folder", mode: stat.mode } : reader.peek(path, stat);
    if (known) {
      if (!sameNode(known, tree.get(path))) nodes.set(path, known);
      continue;
    }
    const { leaf, problem } = await reader.read(path, stat).catch(unreadable);
    if (leaf) nodes.set(path, leaf);
    else unread.add(path);
    if (problem) skipped.push({ path, reason: problem });
  }
  stats.save();
  return { nodes, skipped, unread };
}

function unreadable(error: unknown): { leaf?: undefined; problem?: string } {
  if (isMissing(error)) return {};
  if (!/^E(ACCES|PERM|LOOP|ISDIR|AGAIN|NXIO|INVAL)$/.test(systemCode(error) ?? "")) throw error;
  return { problem: `unreadable (${systemCode(error)})` };
}

/** The earlier paths that the scan would have met if they still existed. */
function* pathsToAccountFor(
  tree: Tree,
  isFolder: (path: BytePath) => boolean,
  only?: readonly BytePath[],
): Generator<BytePath> {
  const trail = only?.flatMap((path) => [...ancestorsOf(path), path]) ?? [];
  yield* trail.filter((path) => tree.get(path));
  // The whole tree is walked only if a folder is involved, so that one file's checkpoint stays cheap.
  const gone = trail.filter((path) => !isFolder(path));
  const folders = new Set([...(only ?? []), ...gone].filter((path) => tree.get(path)?.kind === "folder"));
  if (only && folders.size === 0) return;
  for (const [path] of tree.entries()) if (!only || isWithin(folders, path)) yield path;
}
