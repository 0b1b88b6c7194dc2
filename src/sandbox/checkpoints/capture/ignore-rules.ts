import { join } from "node:path";
import { type BytePath, childOf, toText } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { type Git, nulSeparated } from "../../git/git.ts";
import { headFolderOf } from "../../git/head.ts";
import { isContained, realGitDirAt } from "../../git/nested/contained.ts";
import { nestedGit } from "../../git/nested/repositories.ts";
import { ownExcludesFile } from "../../git/user/info-rules.ts";
import { type GitIndex, readIndex } from "../git/git-index.ts";

/** One repository's ignore rules. Paths are relative to the checkout's root, for a nested repository too. */
export interface IgnoreRules extends GitIndex {
  /** Returns the `paths` that a rule ignores. */
  match(paths: readonly BytePath[]): Promise<BytePath[]>;
}

export async function rulesOf(checkout: Checkout, root: string): Promise<IgnoreRules> {
  const index = join(headFolderOf(checkout), "index");
  // The user's own index may be split or sparse, so it can be read only through their git directory.
  const theirs = checkout.here && checkout.record.repository.gitDir;
  const rules = await readRules(checkout, theirs ? nestedGit(checkout, root) : checkout.workTree(root), index, "");
  // Our git reads the user's `info/exclude`, so it is run a second time for the rules in the agent's.
  const own = ownExcludesFile(checkout);
  if (!own) return rules;
  const withOwn = checkout.workTree(root).with({ config: [`core.excludesFile=${own}`] });
  const more = await readRules(checkout, withOwn, index, "");
  return { ...rules, match: async (paths) => [...(await rules.match(paths)), ...(await more.match(paths))] };
}

/** The rules of the repository in `folder`, or undefined if git cannot read it. */
export async function nestedRulesOf(
  checkout: Checkout,
  root: string,
  folder: BytePath,
): Promise<IgnoreRules | undefined> {
  const path = join(root, toText(folder));
  const gitDir = realGitDirAt(path);
  if (!isContained(checkout, gitDir, root)) return undefined;
  return readRules(checkout, nestedGit(checkout, path), join(gitDir, "index"), folder).catch(() => undefined);
}

async function readRules(checkout: Checkout, git: Git, index: string, top: BytePath): Promise<IgnoreRules> {
  const skip = top ? top.length + 1 : 0;
  return {
    ...(await readIndex(checkout, git, index, top)),
    async match(paths) {
      const inner = paths.map((path) => path.slice(skip));
      return (await ignoredAmong(git, inner)).map((path) => childOf(top, path));
    },
  };
}

export async function ignoredAmong(git: Git, paths: readonly BytePath[]): Promise<BytePath[]> {
  // `./` keeps a leading colon from being read as pathspec magic.
  const input = nulSeparated(paths.map((path) => `./${path}`));
  const ignored = await git.fields(["check-ignore", "--no-index", "-z", "--stdin"], { input, allow: [1] });
  return ignored.map((path) => path.slice("./".length));
}
