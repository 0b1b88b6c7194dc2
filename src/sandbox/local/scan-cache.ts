import { deserialize, serialize } from "node:v8";
import { type BytePath, nameOf, parentOf } from "../../core/files.ts";
import { cachePerStore, type SandboxRuntime } from "../system/runtime.ts";
import { SavedCache } from "../system/saved-cache.ts";
import type { LocalChange } from "./changes.ts";
import { addToDigest, folderFingerprint, folderTerm, proofOf } from "./fingerprint.ts";

/** What a folder held when it was last read. */
export interface CachedFolder {
  /** The digest of the folder's listing and its subfolders' trees. NaN if the listing could look the same after a change. */
  readonly digest: number;
  readonly tree: string | null;
  /** The `proofOf` each of its files and links. */
  readonly proofs: Float64Array;
}

const caches = cachePerStore<ScanCache>(48);

/** Saves a scan from reading unchanged files. It is trusted only where it agrees with a checkpoint, and can be lost. */
export class ScanCache extends SavedCache<CachedFolder> {
  /** The caches that the last whole scan found. They are not saved. */
  caches: readonly BytePath[] = [];

  static at(runtime: SandboxRuntime, file: string): ScanCache {
    const cache = caches(runtime).get(file) ?? new ScanCache(file, deserialize);
    caches(runtime).set(file, cache);
    return cache;
  }

  /**
   * Learns what has just been written into a new folder, so that the first scan there need read no file and no tree.
   * `changes` made the local files from nothing. `fingerprints` has those of the files that were written.
   */
  prime(changes: readonly LocalChange[], fingerprints: ReadonlyMap<LocalChange, number>): void {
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
      this.rows.set(path, { ...rest, proofs: Float64Array.from(proofs) });
    this.noteRead({ files: fingerprints.size, bytes });
    this.save();
  }

  protected serialize(): Buffer {
    return serialize(this.rows);
  }
}
