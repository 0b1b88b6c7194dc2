// What has just been written into a new folder is known, so the first scan there need read no file and no tree.
import { type BytePath, nameOf, parentOf } from "../../core/files.ts";
import type { LocalChange } from "./changes.ts";
import { addToDigest, folderFingerprint, folderTerm, proofOf } from "./fingerprint.ts";
import type { ScanCache } from "./scan-cache.ts";

/** `changes` made the local files from nothing. `fingerprints` has those of the files that were written. */
export function primeCache(
  cache: ScanCache,
  changes: readonly LocalChange[],
  fingerprints: ReadonlyMap<LocalChange, number>,
): void {
  const folders = new Map<BytePath, { tree: string | null; digest: number; proofs: number[] }>();
  let bytes = 0;
  for (const change of changes) {
    const { path, root, to } = change;
    if (!to) continue;
    const fingerprint = fingerprints.get(change) ?? Number.NaN;
    const proofs = to.type === "folder" || Number.isNaN(fingerprint) ? [] : [proofOf(fingerprint, to)];
    if (to.type === "folder") folders.set(path, { tree: to.tree, digest: 0, proofs: [] });
    else if (path === root) folders.set(path, { tree: null, digest: Number.NaN, proofs });
    if (to.type === "file") bytes += to.size;

    const parent = folders.get(parentOf(path));
    if (!parent) continue;
    const term = to.type === "folder" ? folderTerm(folderFingerprint(nameOf(path), to.mode), to.tree) : fingerprint;
    // A root inside another overrides part of it, so the outer one's tree is not what was written.
    parent.digest = path === root ? Number.NaN : addToDigest(parent.digest, term);
    parent.proofs.push(...proofs);
  }
  for (const [path, { proofs, ...rest }] of folders)
    cache.folders.set(path, { ...rest, proofs: Float64Array.from(proofs) });
  cache.save({ files: fingerprints.size, bytes });
}
