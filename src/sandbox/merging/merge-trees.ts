import type { BytePath, Conflict, GitVersion } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { conflictsIn, versionsIn, withVersions } from "../git/trees.ts";
import { scratchCommit } from "./commits.ts";

export interface MergedTree {
  /** After conflicts, the tree holds their markers. */
  readonly tree: string;
  readonly conflicts: readonly Conflict[];
}

export async function mergeCommits(checkout: Checkout, ours: string, theirs: string): Promise<MergedTree> {
  const args = ["merge-tree", "--write-tree", "--no-messages", "-z", "--allow-unrelated-histories", ours, theirs];
  const { code, stdout } = await checkout.objects.run(args, { allow: [1] });
  const [tree = "", ...entries] = stdout.toString("latin1").split("\0").filter(Boolean);
  // Some conflicts, such as a folder renamed in two ways, belong to no one file.
  return { tree, conflicts: code === 1 && entries.length === 0 ? [{ path: "." }] : conflictsIn(entries) };
}

/** As `mergeCommits`, but from the given base. Git accepts a base as an option only from 2.40. */
export async function mergeFrom(checkout: Checkout, base: string, ours: string, theirs: string): Promise<MergedTree> {
  const onBase = (commit: string) => scratchCommit(checkout, `${commit}^{tree}`, [base]);
  return mergeCommits(checkout, ...(await Promise.all([onBase(ours), onBase(theirs)])));
}

/** Returns the merged tree with `commit`'s version of each conflicted path. */
export async function settledAs(checkout: Checkout, { tree, conflicts }: MergedTree, commit: string): Promise<string> {
  if (conflicts.length === 0) return tree;
  const versions = await versionsIn(checkout.objects, commit);
  const settled = conflicts.flatMap(({ path }): [BytePath, GitVersion?][] =>
    path === "." ? [] : [[path, versions.get(path)]],
  );
  return withVersions(checkout, tree, settled);
}
