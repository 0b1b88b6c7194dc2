// Tracked files whose changes git has been told to overlook, which is how people keep their own keys in one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type BytePath, isLeaf } from "../../core/files.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { findLocal } from "../../sandbox/local/changes.ts";
import { LocalObjects } from "../../sandbox/local/objects.ts";

export class SkipWorktree {
  /** The files that differed from the base's while marked. A sparse checkout marks files too, but only absent ones. */
  readonly paths = new Set<BytePath>();
  readonly #checkout: Checkout;
  /** The marked paths of each index, by the index's hash. */
  readonly #marked = new Map<string, readonly BytePath[]>();

  constructor(checkout: Checkout) {
    this.#checkout = checkout;
  }

  async add({ state: { git }, tree }: Files): Promise<void> {
    if (!git) return;
    const objects = await LocalObjects.open(this.#checkout.runtime);
    const parts = new Map(Object.entries(git.parts).filter(([, root]) => objects.has(root)));
    const { entry, place = "database" } = (await findLocal(objects, parts, git.fromUser ? "index" : "git/index")) ?? {};
    if (entry?.type !== "file") return;
    if (!this.#marked.has(entry.blob)) {
      const index = (await objects.read(place, [entry.blob])).get(entry.blob);
      this.#marked.set(entry.blob, index ? await this.#markedIn(index) : []);
    }
    for (const path of this.#marked.get(entry.blob) ?? []) {
      const node = tree.get(path);
      if (isLeaf(node) && node.blob) this.paths.add(path);
    }
  }

  /** `S` is skip-worktree, and a tag in lower case is assume-unchanged, which serves the same purpose. */
  async #markedIn(index: Buffer): Promise<BytePath[]> {
    using scratch = this.#checkout.scratch();
    const file = join(scratch.path, "index");
    writeFileSync(file, index);
    const git = this.#checkout.workTree(scratch.path, file);
    const lines = await git.fields(["ls-files", "-v", "-z"], { allow: "any" });
    return lines.flatMap((line) => (/^[Sa-z]/.test(line) ? line.slice(2) : []));
  }
}
