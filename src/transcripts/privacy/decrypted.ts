// Which files git keeps encrypted, and a filter such as git-crypt's decrypts in the folder.
import { type BytePath, isLeaf, nameOf } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import { contentsOf, createLeaf, type PlacedLeaf } from "../../sandbox/checkpoints/contents.ts";
import { Tree } from "../../sandbox/checkpoints/tree.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { nulSeparated } from "../../sandbox/git/git.ts";
import { makeParents } from "../../sandbox/system/disk.ts";

const isAttributes = (path: BytePath) => nameOf(path) === ".gitattributes";

/** Each state of a checkout's `.gitattributes` files: that of its base, and those of the checkpoints that are added. */
export class Attributes {
  readonly #checkout: Checkout;
  readonly #base: Files;
  readonly #inBase: readonly BytePath[];
  readonly #states = new Map<string, PlacedLeaf[]>();

  constructor(checkout: Checkout, { state, tree }: Files) {
    this.#checkout = checkout;
    this.#base = { state, tree: new Tree(tree.base) };
    this.#inBase = [...tree.base.objects.keys()].filter(isAttributes);
    this.add(this.#base);
  }

  add({ tree }: Files): void {
    const paths = new Set([...this.#inBase, ...[...tree.overlay.keys()].filter(isAttributes)]);
    const leaves = [...paths].flatMap((path): PlacedLeaf[] => {
      const node = tree.get(path);
      return isLeaf(node) && node.kind === "file" ? [[path, node]] : [];
    });
    this.#states.set(JSON.stringify(leaves), leaves);
  }

  /** Those of `paths` that any of the states gives a filter which decrypts. */
  async decryptedAmong(paths: readonly BytePath[]): Promise<Set<BytePath>> {
    const filtered: (readonly [BytePath, string])[] = [];
    for (const leaves of paths.length > 0 ? this.#states.values() : [])
      for (const each of await this.#filtersOf(paths, leaves)) filtered.push(each);
    const decrypting = new Set<string>();
    for (const filter of new Set(filtered.map(([, filter]) => filter)))
      if (await this.#decrypts(filter)) decrypting.add(filter);
    return new Set(filtered.flatMap(([path, filter]) => (decrypting.has(filter) ? path : [])));
  }

  async #filtersOf(paths: readonly BytePath[], leaves: readonly PlacedLeaf[]) {
    using scratch = this.#checkout.scratchWorkTree();
    const { folder, git } = scratch;
    for await (const [path, leaf, bytes] of contentsOf(this.#checkout, this.#base, leaves))
      if (makeParents(folder, path)) createLeaf(folder, path, { ...leaf, mode: 0o600 }, bytes);
    const fields = await git.fields(["check-attr", "-z", "--stdin", "filter"], { input: nulSeparated(paths) });
    return Array.from(groupsOf(fields, 3), ([path = "", , filter = ""]) => [path, filter] as const).filter(
      ([, filter]) => filter !== "unspecified",
    );
  }

  /**
   * What a filter does cannot be told, so any counts that writes other bytes than git has, but for LFS. One that is not
   * set up here counts by its name: a new file under git-crypt's rules is meant to be secret in a locked clone too.
   */
  async #decrypts(filter: string): Promise<boolean> {
    if (filter === "lfs") return false;
    if (/crypt|secret|sops|vault/i.test(filter)) return true;
    const setting = (name: string) => this.#checkout.user.maybe(["config", `filter.${filter}.${name}`]);
    return ((await setting("process")) ?? (await setting("smudge")) ?? "cat") !== "cat";
  }
}
