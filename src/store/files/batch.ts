import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Store } from "../store.ts";
import { chunkListsOf, hashOf, type PackedBlob, packBlob, packChunkList, putBlobs } from "./blobs.ts";
import { chunksOf, minChunkedBytes } from "./chunks.ts";

const maxBatchBytes = 8 * 1024 * 1024;
const costPerRowInBytes = 4096;

/** New objects on their way to the database. A few wait for the checkpoint's own transaction; many go ahead of it. */
export class BlobBatch {
  readonly #store: Store;
  #waiting = new Map<string, PackedBlob>();
  #waitingBytes = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  get waiting(): PackedBlob[] {
    return [...this.#waiting.values()];
  }

  /**
   * Returns how many bytes the object adds. `previous` is an earlier version that a checkpoint holds, and the
   * chunks that they share are not stored again.
   */
  async add(bytes: Uint8Array, hash: string, previous?: string | null): Promise<number> {
    if (this.#waiting.has(hash)) return 0;
    if (bytes.length < minChunkedBytes) return this.#push(await packBlob(bytes, hash));
    return (await this.addChunked([bytes], bytes.length, previous)).addedBytes;
  }

  /** As `add`, for content of about `size` bytes that is never in memory whole. */
  async addChunked(blocks: Iterable<Uint8Array>, size: number, previous?: string | null) {
    let addedBytes = 0;
    const known = new Set(previous ? (await chunkListsOf(this.#store.db, [previous])).get(previous) : []);
    const [whole, chunks] = [createHash("sha256"), [] as string[]];
    for (const chunk of chunksOf(blocks, size)) {
      const hash = hashOf(chunk);
      whole.update(chunk);
      chunks.push(hash);
      if (!known.has(hash)) addedBytes += await this.#push(await packBlob(chunk, hash));
      known.add(hash);
      if (chunks.length % 64 === 0) await setImmediate();
    }
    const hash = whole.digest("hex");
    // A single chunk has the hash of the whole, so it is the object already.
    if (chunks.length !== 1) addedBytes += await this.#push(packChunkList(hash, chunks));
    return { hash, addedBytes };
  }

  async flush(): Promise<void> {
    const blobs = this.waiting;
    [this.#waiting, this.#waitingBytes] = [new Map(), 0];
    if (blobs.length > 0) await this.#store.transaction((tx) => putBlobs(tx, blobs));
  }

  async #push(blob: PackedBlob): Promise<number> {
    this.#waiting.set(blob.hash, blob);
    this.#waitingBytes += blob.data.length + costPerRowInBytes;
    if (this.#waitingBytes > maxBatchBytes) await this.flush();
    return blob.data.length;
  }
}
