import assert from "node:assert";
import { fchmodSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { type BytePath, childOf, isLeaf, type Leaf, parentOf, type Skipped, toText } from "../../core/files.ts";
import { hashOf, readBlob } from "../../store/files/blobs.ts";
import { openFile } from "../../store/files/open-file.ts";
import type { Checkout } from "../git/checkout.ts";
import { readObjects } from "../git/objects.ts";
import { findLocal } from "../local/changes.ts";
import { LocalObjects } from "../local/objects.ts";
import { notStored } from "../local/reasons.ts";
import { fromTemplate } from "../local/repoint.ts";
import { locate } from "../system/disk.ts";
import { areaOf } from "./areas.ts";
import type { Files } from "./checkpoint.ts";

export type PlacedLeaf = readonly [BytePath, Leaf];

/** Yields each leaf with its bytes, in any order. Unstored leaves and those in another machine's home are left out. */
export async function* contentsOf(
  checkout: Checkout,
  { tree }: Files,
  leaves: readonly PlacedLeaf[],
): AsyncGenerator<[BytePath, Leaf, Buffer]> {
  const fromGit = leaves.filter(([, leaf]) => leaf.blob === null);
  const idOf = ([path]: PlacedLeaf) => tree.base.objects.get(path) ?? assert.fail(`The base has no ${toText(path)}.`);
  // `checkout.user` throws if the repository is gone, and files that do not come from git must stay readable.
  for await (const [placed, bytes] of fromGit.length > 0 ? readObjects(checkout.user, fromGit, idOf) : [])
    yield [...placed, bytes];
  for (const [path, leaf] of leaves) {
    if (!leaf.blob || leaf.unstored) continue;
    const { runtime } = checkout;
    const bytes = leaf.place
      ? (await LocalObjects.open(runtime)).home.read(leaf.blob)
      : await readBlob(runtime.store.db, leaf.blob);
    if (bytes) yield [path, leaf, bytes];
  }
}

export async function notOnThisMachine({ runtime }: Checkout, leaves: readonly PlacedLeaf[]): Promise<Skipped[]> {
  const { home } = await LocalObjects.open(runtime);
  return leaves.flatMap(([path, { place, blob }]) =>
    place && blob && !home.partsOf(blob) ? { path, reason: notStored } : [],
  );
}

/** Reads the file or link at `path` from the checkpoint, without a folder. */
export async function contentOf(checkout: Checkout, files: Files, path: BytePath): Promise<Buffer | undefined> {
  const node = files.tree.get(path);
  let content: Buffer | undefined;
  for await (const [, , bytes] of contentsOf(checkout, files, isLeaf(node) ? [[path, node]] : [])) content = bytes;
  return content;
}

/** The blob of an unstored leaf that accepts whatever git produces. An export reveals no hash of a decrypted file. */
export const anyContent = "0".repeat(64);

export const notReconverted = "too large to store, and git no longer writes it the same";

/**
 * As `contentsOf`, and then the unstored leaves, which git converts again by the attributes that have been written to
 * `root` by then. A leaf has no bytes if the result now differs.
 */
export async function* contentsToWrite(checkout: Checkout, root: string, files: Files, leaves: readonly PlacedLeaf[]) {
  yield* contentsOf(checkout, files, leaves);
  for (const [path, leaf] of leaves.filter(([, { unstored }]) => unstored)) {
    const args = ["cat-file", "--filters", `${files.state.base}:${toText(path)}`];
    const { code, stdout } = await checkout.workTree(root).run(args, { allow: "any" });
    const isSame = code === 0 && [hashOf(stdout), anyContent].includes(leaf.blob ?? "");
    yield [path, leaf, isSame ? stdout : undefined] as const;
  }
}

/** Creates a leaf with its exact mode. Nothing may be at `path`. */
export function createLeaf(root: string, path: BytePath, leaf: Leaf, bytes: Buffer): void {
  if (leaf.kind === "link") return void symlinkSync(bytes, locate(root, path));
  using file = openFile(locate(root, path), "wx", 0o600);
  writeFileSync(file.descriptor, bytes);
  fchmodSync(file.descriptor, leaf.mode);
}

/** Replaces a leaf atomically. The temporary name is fixed, so that a retry after a crash cleans it up. */
export function replaceLeaf(root: string, path: BytePath, leaf: Leaf, bytes: Buffer): void {
  const temporary = childOf(parentOf(path), ".offshoot-restoring");
  rmSync(locate(root, temporary), { force: true });
  try {
    createLeaf(root, temporary, leaf, bytes);
    renameSync(locate(root, temporary), locate(root, path));
  } catch (error) {
    rmSync(locate(root, temporary), { force: true });
    throw error;
  }
}

/** Reads the local file at `path`. Undefined if there is none, or its content is not on this machine. */
export async function localContentOf(checkout: Checkout, { tree }: Files, path: BytePath): Promise<Buffer | undefined> {
  const objects = await LocalObjects.open(checkout.runtime);
  const roots = new Map([...tree.localRoots()].filter(([, root]) => objects.has(root)));
  const { entry, place = "database" } = (await findLocal(objects, roots, path)) ?? {};
  if (entry?.type !== "file") return undefined;
  const bytes = (await objects.read(place, [entry.blob])).get(entry.blob);
  return bytes && entry.template ? fromTemplate(bytes, (await areaOf(checkout, checkout.folder)).ownFolders) : bytes;
}
