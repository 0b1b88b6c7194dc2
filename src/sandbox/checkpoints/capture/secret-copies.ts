// A local secret file stays out of a shared database. So must its copies: as a work file, and among git's objects.
import { type BytePath, isLeaf } from "../../../core/files.ts";
import { minSecretChars, secretsInEnvFile } from "../../../core/secrets/values.ts";
import { decodeText } from "../../../core/text/text.ts";
import type { Checkout } from "../../git/checkout.ts";
import { gitHash, presentIn } from "../../git/objects.ts";
import { isSample, looksSecret, withoutBackupSuffix } from "../../local/classes.ts";
import { LocalObjects } from "../../local/objects.ts";
import { type SecretFile, secretFilesIn } from "../../local/secret-files.ts";
import { readStart, statInside } from "../../system/disk.ts";
import type { Tree } from "../tree.ts";

/** Knows the secret files that a checkpoint keeps in the home, and recognizes their copies in the next one. */
export class SecretCopies {
  readonly #checkout: Checkout;
  readonly #root: string;
  readonly #tree: Tree;
  #files: Promise<SecretFile[]> | undefined;

  constructor(checkout: Checkout, root: string, tree: Tree) {
    this.#checkout = checkout;
    this.#root = root;
    this.#tree = tree;
  }

  /** Stores a work file's content in the home if it is such a copy. Returns false if it belongs in the database. */
  async keepInHome(path: BytePath, bytes: Buffer, hash: string): Promise<boolean> {
    const { runtime } = this.#checkout;
    if (!runtime.store.isShared || !(await this.#isCopy(path, bytes))) return false;
    const objects = await LocalObjects.open(runtime);
    objects.home.add(bytes, hash);
    await objects.sync();
    return true;
  }

  /** Whether the checkout's own git objects hold a secret file, as after `git stash --all` or `git add -f`, or a diff. */
  async areInGit(): Promise<boolean> {
    const { runtime, objects, user } = this.#checkout;
    const files = runtime.store.isShared ? await this.#secretFiles() : [];
    const [like = ""] = this.#tree.base.objects.values();
    const ids = files.map(({ bytes }) => gitHash(like, bytes.length).update(bytes).digest("hex"));
    const offline = { env: { GIT_NO_LAZY_FETCH: "1" } };
    // Objects that the checkout only borrows from the user's repository are not stored.
    const held = await presentIn(objects.with(offline), ids);
    return held.size > (await presentIn(user.with(offline), held)).size;
  }

  /** A file that merely contains a secret's value is no copy. It is somebody's work, which the next machine needs. */
  async #isCopy(path: BytePath, bytes: Buffer): Promise<boolean> {
    if (bytes.length === 0 || this.#tree.base.nodes.has(path)) return false;
    const original = withoutBackupSuffix(path);
    // The name alone decides here, since the same command may have created the original.
    if (original !== path && looksSecret(original) && !isSample(original)) return true;
    if (bytes.length < minSecretChars) return false;
    const keepsSecretOf = (earlier: SecretFile) =>
      earlier.path === path && secretsInEnvFile(decodeText(earlier.bytes)).some(({ value }) => bytes.includes(value));
    const isAsNow = ({ path: other }: SecretFile) => other !== path && !isSample(path) && this.#holds(other, bytes);
    return (await this.#secretFiles()).some((file) => file.bytes.equals(bytes) || keepsSecretOf(file) || isAsNow(file));
  }

  #holds(path: BytePath, bytes: Buffer): boolean {
    const stat = statInside(this.#root, path);
    if (!stat?.isFile() || stat.size !== bytes.length) return false;
    return readStart(this.#root, path, stat.size) === bytes.toString("latin1");
  }

  #secretFiles(): Promise<SecretFile[]> {
    this.#files ??= this.#read();
    return this.#files;
  }

  async #read(): Promise<SecretFile[]> {
    const objects = await LocalObjects.open(this.#checkout.runtime);
    const roots = [...this.#tree.localRoots()].filter(([, { place }]) => place === "home");
    const copies = [...this.#tree.overlay].flatMap(([path, node]) => {
      const bytes = isLeaf(node) && node.place && node.blob && objects.home.read(node.blob);
      return bytes ? { path, bytes } : [];
    });
    return [...(await secretFilesIn(objects, roots)), ...copies].filter(({ bytes }) => bytes.length > 0);
  }
}
