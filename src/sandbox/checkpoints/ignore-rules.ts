import { statSync } from "node:fs";
import { join } from "node:path";
import { ancestorsOf, type BytePath, childOf, toText } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { type Git, nulSeparated } from "../git/git.ts";
import { headFolderOf } from "../git/head.ts";
import { nestedGit } from "../git/nested.ts";
import { gitDirAt } from "../system/disk.ts";
import { hostCache } from "../system/host.ts";

/** One repository's view of which paths are ignored. Paths are from the checkout's root, in a nested one too. */
export interface IgnoreRules {
  /** What its index holds, and the folders above that. A tracked path is never ignored. */
  readonly tracked: ReadonlySet<BytePath>;
  /** Those of `paths` that a rule ignores. */
  match(paths: readonly BytePath[]): Promise<BytePath[]>;
}

const indexes = hostCache<{ signature: string; tracked: Set<BytePath> }>(32);

export function rulesOf(checkout: Checkout, root: string): Promise<IgnoreRules> {
  const index = join(headFolderOf(checkout), "index");
  // The user's own index may be split or sparse, which only their work tree's git directory can make sense of.
  const theirs = checkout.here && checkout.record.repository.gitDir;
  return readRules(checkout, theirs ? nestedGit(checkout, root) : checkout.workTree(root), index, "");
}

/** The rules of the repository in `folder`, or undefined if git cannot read it. */
export function nestedRulesOf(checkout: Checkout, root: string, folder: BytePath): Promise<IgnoreRules | undefined> {
  const path = join(root, toText(folder));
  const git = nestedGit(checkout, path);
  return readRules(checkout, git, join(gitDirAt(path), "index"), folder).catch(() => undefined);
}

async function readRules(checkout: Checkout, git: Git, index: string, top: BytePath): Promise<IgnoreRules> {
  const stat = statSync(index, { bigint: true, throwIfNoEntry: false });
  const signature = `${top} ${stat?.ino} ${stat?.size} ${stat?.ctimeNs}`;
  let cached = indexes(checkout.host).get(index);
  if (!stat || cached?.signature !== signature) {
    const tracked = new Set<BytePath>();
    for (const name of await git.fields(["ls-files", "-z"])) {
      const path = childOf(top, name);
      tracked.add(path);
      if (!tracked.has(path.slice(0, path.lastIndexOf("/"))))
        for (const folder of ancestorsOf(path)) tracked.add(folder);
    }
    cached = { signature, tracked };
    indexes(checkout.host).set(index, cached);
  }
  const skip = top ? top.length + 1 : 0;
  return {
    tracked: cached.tracked,
    async match(paths) {
      // `./` keeps a leading colon from being read as pathspec magic.
      const input = nulSeparated(paths.map((path) => `./${path.slice(skip)}`));
      const ignored = await git.fields(["check-ignore", "--no-index", "-z", "--stdin"], { input, allow: [1] });
      return ignored.map((path) => childOf(top, path.slice("./".length)));
    },
  };
}
