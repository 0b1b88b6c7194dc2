import { setImmediate as nextTick } from "node:timers/promises";
import { type BytePath, type Leaf, nameOf, parentOf, toBytePath, toText } from "../../core/files.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import { contentsOf, localContentOf, type PlacedLeaf } from "../../sandbox/checkpoints/contents.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { childrenOf, findLocal, orIfMissing } from "../../sandbox/local/changes.ts";
import { LocalObjects } from "../../sandbox/local/objects.ts";
import type { FileSource, SourceEntry } from "./source.ts";

/** A checkout's files in a checkpoint, ignored ones included. It needs no folder, so a fork that only talks gets none. */
export function checkpointSource(checkout: Checkout, files: Files): FileSource {
  const { tree, state } = files;
  const read = leafReader(checkout, files);
  const roots = tree.localRoots();
  let children: Map<BytePath, string[]> | undefined;

  async function namesIn(folder: BytePath): Promise<string[]> {
    children ??= namesByFolder([...Array.from(tree.entries(), ([path]) => path), ...skippedPaths(files)]);
    return [...new Set(children.get(folder))];
  }

  async function localEntryAt(path: BytePath): Promise<SourceEntry | undefined> {
    const objects = await LocalObjects.open(checkout.runtime);
    const stored = await findLocal(objects, roots, path).catch(orIfMissing(undefined));
    if (!stored) return undefined;
    const { entry } = stored;
    if (entry.type === "link") return { kind: "link", target: toText(entry.target) };
    if (entry.type === "file") {
      const content = () => localContentOf(checkout, files, path);
      return { kind: "file", size: entry.size, isLocal: async () => true, read: content };
    }
    const inside = () => childrenOf(objects, stored).catch(orIfMissing(new Map()));
    return { kind: "folder", names: async () => [...(await inside()).keys()].map(toText) };
  }

  async function entryAt(given: string): Promise<SourceEntry | undefined> {
    const path = toBytePath(given);
    const node = tree.get(path);
    if (!path || node?.kind === "folder") return { kind: "folder", names: () => namesIn(path) };
    // A file in the home is a copy of a local secret file.
    if (node?.kind === "file")
      return { kind: "file", isLocal: async () => node.place === "home", read: () => read(path, node) };
    if (node?.kind === "link") return { kind: "link", target: (await read(path, node))?.toString() ?? "\0" };
    const skipped = state.skipped?.find((each) => each.path === path);
    if (skipped) return { kind: "unreadable", cause: `checkpoints skip it (${skipped.reason})` };
    return roots.size > 0 ? localEntryAt(path) : undefined;
  }

  return { isRepository: true, entryAt, display: (path) => checkout.display(toBytePath(path)) };
}

const skippedPaths = ({ state }: Files): BytePath[] => state.skipped?.map(({ path }) => path) ?? [];

function namesByFolder(paths: readonly BytePath[]): Map<BytePath, string[]> {
  const folders = new Map<BytePath, string[]>();
  for (const path of paths) {
    const names = folders.get(parentOf(path)) ?? [];
    folders.set(parentOf(path), names);
    names.push(toText(nameOf(path)));
  }
  return folders;
}

/** Each read from git costs a process, so the reads that are asked for together are made together, and only once. */
function leafReader(checkout: Checkout, files: Files) {
  const known = new Map<BytePath, Promise<Buffer | undefined>>();
  let batch: { leaves: PlacedLeaf[]; contents: Promise<Map<BytePath, Buffer>> } | undefined;
  async function readAll(leaves: readonly PlacedLeaf[]) {
    await nextTick();
    batch = undefined;
    const contents = new Map<BytePath, Buffer>();
    for await (const [path, , bytes] of contentsOf(checkout, files, leaves)) contents.set(path, bytes);
    return contents;
  }
  function add(path: BytePath, leaf: Leaf) {
    const leaves = batch?.leaves ?? [];
    batch ??= { leaves, contents: readAll(leaves) };
    leaves.push([path, leaf]);
    return batch.contents.then((contents) => contents.get(path));
  }
  return (path: BytePath, leaf: Leaf) => {
    const content = known.get(path) ?? add(path, leaf);
    known.set(path, content);
    return content;
  };
}
