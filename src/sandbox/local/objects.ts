import type { LocalRoot, ObjectPlace } from "../../core/files.ts";
import type { BlobBatch } from "../../store/files/batch.ts";
import { hashOf, readBlobs } from "../../store/files/blobs.ts";
import { objectsFolderOf, syncObjects } from "../../store/files/home-folder.ts";
import { HomeObjects } from "../../store/files/home-objects.ts";
import type { Pages } from "../../store/files/trees.ts";
import { cachePerStore, type SandboxRuntime } from "../system/runtime.ts";

const folders = cachePerStore<string>(1);

/** Both places for objects, for the length of one operation. */
export class LocalObjects {
  readonly home: HomeObjects;
  /** Where new objects for the database go. Without it nothing is stored in either place, and files are only compared. */
  readonly blobs: BlobBatch | undefined;
  readonly #runtime: SandboxRuntime;
  /** Pages that may be in neither place yet. */
  readonly #pending = new Map<string, Buffer>();
  #syncing = Promise.resolve();

  private constructor(runtime: SandboxRuntime, folder: string, blobs: BlobBatch | undefined) {
    this.home = new HomeObjects(folder);
    this.blobs = blobs;
    this.#runtime = runtime;
  }

  static async open(runtime: SandboxRuntime, blobs?: BlobBatch): Promise<LocalObjects> {
    const folder = folders(runtime).get(runtime.home) ?? (await objectsFolderOf(runtime.store.db, runtime.home));
    folders(runtime).set(runtime.home, folder);
    return new LocalObjects(runtime, folder, blobs);
  }

  pages(place: ObjectPlace): Pages {
    return { read: (hashes) => this.read(place, hashes), write: (page) => this.#writePage(place, page) };
  }

  /** Leaves out the objects that are missing. */
  async read(place: ObjectPlace, hashes: readonly string[]): Promise<Map<string, Buffer>> {
    const stored = hashes.filter((hash) => !this.#pending.has(hash));
    const found = place === "database" ? await readBlobs(this.#runtime.store.db, stored) : new Map<string, Buffer>();
    for (const hash of hashes) {
      const bytes = this.#pending.get(hash) ?? (place === "home" ? this.home.read(hash) : undefined);
      if (bytes) found.set(hash, bytes);
    }
    return found;
  }

  /** False if the root was stored in another machine's home, or this home has lost it. */
  has({ entry, place }: LocalRoot): boolean {
    const hash = entry.type === "link" ? null : entry.type === "file" ? entry.blob : entry.tree;
    return place === "database" || !hash || this.#pending.has(hash) || this.home.partsOf(hash) !== undefined;
  }

  /** Starts to make what has been added to the home durable. */
  startSync(): void {
    const files = this.home.added.splice(0);
    this.#syncing = this.#syncing.then(() => syncObjects(this.home.folder, files));
    this.#syncing.catch(() => {}); // `sync` reports it.
  }

  /** Call this before a checkpoint that refers to the new objects commits. */
  sync(): Promise<void> {
    this.startSync();
    return this.#syncing;
  }

  async #writePage(place: ObjectPlace, page: Buffer): Promise<string> {
    const hash = hashOf(page);
    if (this.blobs && place === "home") this.home.add(page, hash);
    else {
      this.#pending.set(hash, page);
      await this.blobs?.add(page, hash);
    }
    return hash;
  }
}
