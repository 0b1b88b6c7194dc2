import type { BytePath, CheckoutState } from "../../core/files.ts";
import { isOurBranch } from "../../core/names.ts";
import { treeChanges } from "../checkpoints/git-tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { commitOf } from "../git/repository.ts";
import { scratchCommit, type Work } from "./commits.ts";
import { mergeTrees, sidesOf } from "./merge-trees.ts";

/** The paths that merging the work would change on its base branch. */
export async function unlandedPaths(checkout: Checkout, state: CheckoutState, work: Work): Promise<BytePath[]> {
  const { objects: git, record } = checkout;

  // What was landed stays merged, whichever branch took it and whatever has happened there since.
  const { landed } = state;
  const isOnABranch = async (commit: string) =>
    (await git.maybe(["for-each-ref", "--format=%(refname:strip=2)", "--contains", commit, "refs/heads"]))
      ?.split("\n")
      .some((branch) => !isOurBranch(branch));
  if (
    landed &&
    (await git.text(["rev-parse", `${landed.commit}^{tree}`])) === work.tree &&
    (await isOnABranch(landed.as))
  )
    return [];

  const target = (record.baseBranch && (await commitOf(git, `refs/heads/${record.baseBranch}`))) || state.base;
  if (!target) return [];
  const commit = work.committed ?? (await scratchCommit(checkout, work.tree, work.parents));
  const merged = await mergeTrees(checkout, await sidesOf(checkout, state, { work: commit, target }));
  return [...new Set([...(await treeChanges(git, target, merged.tree)).map(({ path }) => path), ...merged.conflicts])];
}
