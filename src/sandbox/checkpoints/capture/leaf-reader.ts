import { createHash } from "node:crypto";
import { readlinkSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { type BytePath, isLeaf, type Leaf, sameNode } from "../../../core/files.ts";
import type { BlobBatch } from "../../../store/files/batch.ts";
import { hashOf } from "../../../store/files/blobs.ts";
import { blocksOf, readWhole } from "../../../store/files/chunks.ts";
import type { Checkout } from "../../git/checkout.ts";
import { gitHash } from "../../git/objects.ts";
import { type ClassRules, classOf, readAttempts } from "../../local/classes.ts";
import { reportProgress } from "../../local/progress.ts";
import { keptChanging } from "../../local/reasons.ts";
import { locate } from "../../system/disk.ts";
import { openToRead } from "../../system/open-to-read.ts";
import type { Stat } from "../../system/stat.ts";
import type { Tree } from "../tree.ts";
import { SecretCopies } from "./secret-copies.ts";
import { StatCache } from "./stat-cache.ts";

/** A larger file is read in parts. */
const maxWholeBytes = 8 * 1024 * 1024;
/** A larger file that is as git checked it out is not stored, since git can write it again. */
const maxPristineBytes = 50 * 1024 * 1024;

export interface ReaderOptions {
  /** Receives new contents. Without it, they are only hashed. */
  readonly blobs?: BlobBatch;
  /** Whether a path is known to be as git checked it out. */
  readonly isPristine?: (path: BytePath) => boolean;
}

/** With a `problem`, the leaf is missing or inexact. */
export interface LeafRead {
  readonly leaf?: Leaf;
  readonly problem?: string;
}

/** Turns the work files in a folder into leaves, reading only those that may differ from `tree`. */
export class LeafReader {
  readonly #checkout: Checkout;
  readonly #root: string;
  readonly #tree: Tree;
  readonly #stats: StatCache;
  readonly #copies: SecretCopies;
  readonly #options: ReaderOptions & ClassRules;

  private constructor(checkout: Checkout, root: string, tree: Tree, options: ReaderOptions & ClassRules) {
    this.#checkout = checkout;
    this.#root = root;
    this.#tree = tree;
    this.#stats = StatCache.of(checkout);
    this.#copies = new SecretCopies(checkout, root, tree);
    this.#options = options;
  }

  static async of(checkout: Checkout, root: string, tree: Tree, options: ReaderOptions = {}): Promise<LeafReader> {
    const { fileBytes } = (await checkout.fileSettings()).limits;
    return new LeafReader(checkout, root, tree, { ...options, fileBytes });
  }

  /** Returns the leaf if the stat cache knows it, without reading the file. */
  peek(path: BytePath, stat: Stat): Leaf | undefined {
    const [blob, known] = [this.#stats.get(path, stat), this.#tree.get(path)];
    // The cache may also know content that was hashed and never stored, which does not count.
    return blob === null || (isLeaf(known) && known.blob === blob) ? this.#leaf(path, stat, blob ?? null) : undefined;
  }

  async read(path: BytePath, listed: Stat): Promise<LeafRead> {
    const known = this.peek(path, listed);
    if (known) return { leaf: known };
    const pathClass = classOf({ root: this.#root, path, stat: listed, git: "untracked" }, this.#options);
    const problem = pathClass.name === "skipped" ? pathClass.reason : undefined;
    // A file of any size can be kept if git has it.
    const gitMayHaveIt = listed.isFile() && this.#tree.base.objects.has(path) && !this.#stats.get(path, listed);
    if (problem && !gitMayHaveIt) return { problem };
    const startedAt = Date.now();
    if (listed.isSymbolicLink()) {
      const leaf = await this.#fromBytes(path, listed, readlinkSync(locate(this.#root, path), "buffer"));
      this.#stats.set(path, listed, leaf.blob, startedAt);
      return { leaf };
    }

    for (let attempt = 1; ; attempt++) {
      using opened = openToRead(this.#root, path);
      const { descriptor, stat } = opened;
      const bytes = stat.size <= maxWholeBytes && !problem ? readWhole(descriptor, stat.size) : undefined;
      const large = bytes ? undefined : await this.#fromLarge(path, stat, descriptor, { store: !problem });
      const hasChanged = opened.hasChanged();
      if (hasChanged && attempt < readAttempts) continue;
      const leaf = large ?? (await this.#fromBytes(path, stat, bytes ?? Buffer.alloc(0)));
      if (!hasChanged) this.#stats.set(path, stat, leaf.blob, startedAt);
      if (problem && leaf.blob !== null && !leaf.unstored) return { problem };
      return hasChanged ? { leaf, problem: keptChanging } : { leaf };
    }
  }

  async #fromBytes(path: BytePath, stat: Stat, bytes: Buffer): Promise<Leaf> {
    const object = this.#tree.base.objects.get(path);
    const isBase = object && gitHash(object, bytes.length).update(bytes).digest("hex") === object;
    const leaf = this.#leaf(path, stat, isBase ? null : hashOf(bytes));
    const [{ blobs }, previous] = [this.#options, this.#storedAt(path)];
    if (!blobs || !leaf.blob || leaf.blob === previous) return leaf;
    if (await this.#copies.keepInHome(path, bytes, leaf.blob)) return { ...leaf, place: "home" };
    await blobs.add(bytes, leaf.blob, previous);
    return leaf;
  }

  async #fromLarge(path: BytePath, stat: Stat, descriptor: number, { store }: { store: boolean }): Promise<Leaf> {
    const { blobs } = this.#options;
    const object = this.#tree.base.objects.get(path);
    if (object || !blobs || !store) {
      const [asGit, asOurs] = [gitHash(object ?? "", stat.size), createHash("sha256")];
      for (const block of blocksOf(descriptor, stat.size)) {
        if (object) asGit.update(block);
        asOurs.update(block);
        await setImmediate();
      }
      const leaf = this.#leaf(path, stat, asGit.digest("hex") === object ? null : asOurs.digest("hex"));
      if (leaf.blob === null || leaf.unstored) return leaf;
      if (object && leaf.pristine && (stat.size > maxPristineBytes || !store)) return { ...leaf, unstored: true };
      if (!blobs || !store || leaf.blob === this.#storedAt(path)) return leaf;
    }
    reportProgress(this.#checkout.runtime, "Storing", [this.#checkout.display(path)], { files: 1, bytes: stat.size });
    const { hash } = await blobs.addChunked(blocksOf(descriptor, stat.size), stat.size, this.#storedAt(path));
    return this.#leaf(path, stat, hash);
  }

  #storedAt(path: BytePath): string | undefined {
    const known = this.#tree.get(path);
    return isLeaf(known) && !known.unstored ? (known.blob ?? undefined) : undefined;
  }

  #leaf(path: BytePath, stat: Stat, blob: string | null): Leaf {
    const known = this.#tree.get(path);
    // A link's own mode means nothing, and differs between systems.
    const leaf: Leaf = stat.isFile() ? { kind: "file", mode: stat.mode, blob } : { kind: "link", mode: 0o777, blob };
    if (isLeaf(known) && known.blob === blob) {
      if (sameNode(known, leaf)) return known;
      if (known.unstored || known.place) return { ...known, ...leaf };
    }
    return this.#options.isPristine?.(path) ? { ...leaf, pristine: true } : leaf;
  }
}
