// Reads work files for a person to look at. A file that is too large for that is never read whole.
import { readFileSync } from "node:fs";
import type { BytePath } from "../../core/files.ts";
import { chunkedOver } from "../../store/files/blobs.ts";
import type { Checkout } from "../git/checkout.ts";
import { lineSeparated } from "../git/git.ts";
import { locate, statOf } from "../system/disk.ts";
import type { Files } from "./checkpoint.ts";
import { contentsOf, type PlacedLeaf } from "./contents.ts";
import { checkOut } from "./read-path.ts";

export type SmallContents = Map<BytePath, Buffer | "large">;

/** Each leaf's bytes as the folder had them. A leaf whose content is on another machine is left out. */
export async function smallContentsOf(
  checkout: Checkout,
  files: Files,
  leaves: readonly PlacedLeaf[],
  maxBytes: number,
): Promise<SmallContents> {
  const large = await largeAmong(checkout, files, leaves, maxBytes);
  const contents: SmallContents = new Map([...large].map((path) => [path, "large"]));
  const small = leaves.filter(([path]) => !large.has(path));
  // Before the first folder, it is not known which files git converts on their way out.
  const mayBeConverted = ([, { kind, blob }]: PlacedLeaf) => files.state.fresh && kind === "file" && blob === null;

  const stored = small.filter((placed) => !mayBeConverted(placed));
  for await (const [path, , bytes] of contentsOf(checkout, files, stored))
    contents.set(path, bytes.length > maxBytes ? "large" : bytes);

  const converted = small.filter(mayBeConverted).map(([path]) => path);
  if (converted.length === 0) return contents;
  using scratch = checkout.scratchWorkTree();
  await checkOut(checkout, `${files.state.base}`, converted, scratch.folder);
  for (const path of converted) {
    const isLarge = Number(statOf(scratch.folder, path)?.size) > maxBytes;
    contents.set(path, isLarge ? "large" : readFileSync(locate(scratch.folder, path)));
  }
  return contents;
}

async function largeAmong(checkout: Checkout, { tree }: Files, leaves: readonly PlacedLeaf[], maxBytes: number) {
  const inGit = leaves.flatMap(([path, { blob }]) => (blob === null ? path : []));
  const input = lineSeparated(inGit.map((path) => `${tree.base.objects.get(path)}`));
  const hashes = leaves.flatMap(([, { blob }]) => blob ?? []);
  const [sizes, largeBlobs] = await Promise.all([
    inGit.length > 0 ? checkout.user.lines(["cat-file", "--batch-check=%(objectsize)"], { input }) : [],
    chunkedOver(checkout.runtime.store.db, hashes, maxBytes),
  ]);
  return new Set([
    ...inGit.filter((_, index) => Number(sizes[index]) > maxBytes),
    ...leaves.flatMap(([path, { blob, unstored }]) => (unstored || largeBlobs.has(blob ?? "") ? path : [])),
  ]);
}
