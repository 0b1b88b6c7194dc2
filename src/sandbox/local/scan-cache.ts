import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { deserialize, serialize } from "node:v8";
import type { BytePath } from "../../core/files.ts";
import { cachePerStore, type SandboxRuntime } from "../system/runtime.ts";

/** What a folder held when it was last read. */
export interface CachedFolder {
  /** The digest of the folder's listing and its subfolders' trees. NaN if the listing could look the same after a change. */
  readonly digest: number;
  readonly tree: string | null;
  /** The `proofOf` each of its files and links. */
  readonly proofs: Float64Array;
}

/** Reading so little again is cheaper for the next process than writing the whole cache is for this one. */
const unsavedBytesAllowed = 2 * 1024 * 1024;
const costPerFileInBytes = 16 * 1024;

const caches = cachePerStore<ScanCache>(48);

/** Saves a scan from reading unchanged files. It is trusted only where it agrees with a checkpoint, and can be lost. */
export class ScanCache {
  readonly folders: Map<BytePath, CachedFolder>;
  /** The caches that the last whole scan found. They are not saved. */
  caches: readonly BytePath[] = [];
  readonly #file: string;
  #unsavedBytes = 0;

  private constructor(file: string) {
    this.#file = file;
    try {
      this.folders = new Map(deserialize(readFileSync(file)));
    } catch {
      this.folders = new Map();
    }
  }

  static at(runtime: SandboxRuntime, file: string): ScanCache {
    const cache = caches(runtime).get(file) ?? new ScanCache(file);
    caches(runtime).set(file, cache);
    return cache;
  }

  /** Writes the cache to disk, once it saves enough reading. `files` and `bytes` are what was just added to it. */
  save({ files, bytes }: { files: number; bytes: number }): void {
    this.#unsavedBytes += bytes + files * costPerFileInBytes;
    if (this.#unsavedBytes <= unsavedBytesAllowed) return;
    mkdirSync(dirname(this.#file), { recursive: true });
    // New sessions share the cache of the user's folder, so two processes can be here at once.
    const temporary = `${this.#file}.${process.pid}.tmp`;
    writeFileSync(temporary, serialize(this.folders));
    renameSync(temporary, this.#file);
    this.#unsavedBytes = 0;
  }
}
