import { createHash } from "node:crypto";
import { closeSync, constants, createReadStream, openSync, readFileSync, readlinkSync } from "node:fs";
import { type BytePath, isLeaf, type Leaf, sameNode } from "../../core/files.ts";
import { formatBytes } from "../../core/text.ts";
import { hashOf, type PackedBlob, packBlob, putBlobs } from "../../store/files/blobs.ts";
import type { Store } from "../../store/store.ts";
import type { Checkout } from "../git/checkout.ts";
import { locate } from "../system/disk.ts";
import type { Stat } from "../system/stat.ts";
import { StatCache } from "./stat-cache.ts";
import type { Tree } from "./tree.ts";

export const maxFileBytes = 50 * 1024 * 1024;
const maxBatchBytes = 8 * 1024 * 1024;

/** New contents on their way to the store. A few wait for the checkpoint's own transaction; many go ahead of it. */
export class BlobBatch {
  readonly #store: Store;
  #waiting = new Map<string, PackedBlob>();
  #bytes = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  get waiting(): PackedBlob[] {
    return [...this.#waiting.values()];
  }

  async add(bytes: Uint8Array, hash: string): Promise<void> {
    if (this.#waiting.has(hash)) return;
    const blob = await packBlob(bytes, hash);
    this.#waiting.set(hash, blob);
    this.#bytes += blob.data.length + 4096;
    if (this.#bytes > maxBatchBytes) await this.flush();
  }

  async flush(): Promise<void> {
    const blobs = this.waiting;
    [this.#waiting, this.#bytes] = [new Map(), 0];
    if (blobs.length > 0) await this.#store.transaction((tx) => putBlobs(tx, blobs));
  }
}

/** Why something cannot be stored. */
export type Unstorable = { readonly kind: "unstorable"; readonly reason: string };

interface ReaderOptions {
  /** Where new contents go. Without it they are only identified. */
  readonly blobs?: BlobBatch;
  /** Whether a path is known to be as git checked it out. */
  readonly isPristine?: (path: BytePath) => boolean;
}

// Something else may have taken the file's place since its stat: follow no link, and wait on no FIFO.
const readFlags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** Turns the files in a folder into leaves, reading only those that may differ from `tree`. */
export class LeafReader {
  readonly #root: string;
  readonly #tree: Tree;
  readonly #stats: StatCache;
  readonly #options: ReaderOptions;

  constructor(checkout: Checkout, root: string, tree: Tree, options: ReaderOptions = {}) {
    this.#root = root;
    this.#tree = tree;
    this.#stats = StatCache.of(checkout);
    this.#options = options;
  }

  /** The leaf, if it can be told without reading the file. */
  peek(path: BytePath, stat: Stat): Leaf | undefined {
    const [blob, known] = [this.#stats.get(path, stat), this.#tree.get(path)];
    // Other content may have been identified and never stored.
    return blob === null || (isLeaf(known) && known.blob === blob) ? this.#leaf(path, stat, blob ?? null) : undefined;
  }

  async read(path: BytePath, stat: Stat): Promise<Leaf | Unstorable> {
    if (!stat.isFile() && !stat.isSymbolicLink()) {
      return { kind: "unstorable", reason: stat.oddKind };
    }
    return (
      this.peek(path, stat) ?? (stat.size > maxFileBytes ? this.#readLarge(path, stat) : this.#readWhole(path, stat))
    );
  }

  async #readWhole(path: BytePath, stat: Stat): Promise<Leaf> {
    const [file, startedAt] = [locate(this.#root, path), Date.now()];
    const bytes = stat.isSymbolicLink() ? readlinkSync(file, "buffer") : readWhole(file);
    const object = this.#tree.base.objects.get(path);
    const isBase = object && gitHash(object, bytes.length).update(bytes).digest("hex") === object;
    const leaf = this.#leaf(path, stat, isBase ? null : hashOf(bytes));
    this.#stats.set(path, stat, leaf.blob, startedAt);
    const known = this.#tree.get(path);
    if (leaf.blob && !(isLeaf(known) && known.blob === leaf.blob)) await this.#options.blobs?.add(bytes, leaf.blob);
    return leaf;
  }

  /** A large file can be kept only where git has it. */
  async #readLarge(path: BytePath, stat: Stat): Promise<Leaf | Unstorable> {
    const tooLarge = { kind: "unstorable", reason: `over ${formatBytes(maxFileBytes)}` } as const;
    const object = this.#tree.base.objects.get(path);
    if (!object || this.#stats.get(path, stat)) return tooLarge;

    const [file, startedAt] = [locate(this.#root, path), Date.now()];
    const hashes = [gitHash(object, stat.size), createHash("sha256")] as const;
    for await (const chunk of createReadStream(file, { fd: openSync(file, readFlags), highWaterMark: 1 << 20 })) {
      for (const hash of hashes) hash.update(chunk);
    }
    const leaf = this.#leaf(path, stat, hashes[0].digest("hex") === object ? null : hashes[1].digest("hex"));
    this.#stats.set(path, stat, leaf.blob, startedAt);
    return leaf.blob === null ? leaf : leaf.pristine ? { ...leaf, unstored: true } : tooLarge;
  }

  #leaf(path: BytePath, stat: Stat, blob: string | null): Leaf {
    const known = this.#tree.get(path);
    // A link's own mode means nothing, and differs between systems.
    const leaf: Leaf = stat.isFile() ? { kind: "file", mode: stat.mode, blob } : { kind: "link", mode: 0o777, blob };
    if (isLeaf(known) && known.blob === blob) {
      if (sameNode(known, leaf)) return known;
      if (known.unstored) return { ...known, ...leaf };
    }
    return this.#options.isPristine?.(path) ? { ...leaf, pristine: true } : leaf;
  }
}

function readWhole(file: string | Buffer): Buffer {
  const descriptor = openSync(file, readFlags);
  try {
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Starts the hash by which git names a blob, in the algorithm that made `like`. */
export const gitHash = (like: string, size: number) =>
  createHash(like.length === 64 ? "sha256" : "sha1").update(`blob ${size}\0`);
