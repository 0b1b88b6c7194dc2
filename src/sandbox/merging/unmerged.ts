import { isLeaf } from "../../core/files.ts";
import { isOurBranch } from "../../core/names.ts";
import { type Checkpoint, type Files, filesOf } from "../checkpoints/checkpoint.ts";
import { treeChanges } from "../checkpoints/git-tree.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { straysIn } from "../folders/strays.ts";
import { skippedData } from "../folders/unsaved.ts";
import type { Checkout } from "../git/checkout.ts";
import { writtenBranches } from "../git/refs.ts";
import { commitOf } from "../git/repository.ts";
import { scratchCommit, workOf } from "./commits.ts";
import { isAncestor, mergeTrees, sidesOf } from "./merge-trees.ts";

/** What would be lost with the sandbox, whose latest checkpoint is given. */
export async function unmergedIn(sandbox: Sandbox, checkpoint: Checkpoint): Promise<string[]> {
  const unmerged = straysIn(sandbox);
  for (const checkout of sandbox.checkouts)
    for (const each of await unmergedWork(checkout, filesOf(checkpoint, checkout))) unmerged.push(each);
  return unmerged;
}

/** What would be lost with the checkout, in a few words each: paths, and things in its git directory. */
export async function unmergedWork(checkout: Checkout, files: Files): Promise<string[]> {
  const { state, tree } = files;
  if (checkout.here) return [];
  if (!state.base) return [...tree.entries()].flatMap(([path, node]) => (isLeaf(node) ? [checkout.display(path)] : []));

  const work = await workOf(checkout, files, { quiet: true });
  const unstored = skippedData(checkout, state).map(({ path }) => path);
  const beside = [
    ...[...work.inSubmodules, ...unstored].map((path) => checkout.display(path)),
    ...(await sideWork(checkout, work.parents)),
  ];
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
    return beside;

  const target = (record.baseBranch && (await commitOf(git, `refs/heads/${record.baseBranch}`))) || state.base;
  const commit = work.committed ?? (await scratchCommit(checkout, work.tree, work.parents));
  const merged = await mergeTrees(checkout, await sidesOf(checkout, state, { work: commit, target }));
  const paths = new Set([
    ...(await treeChanges(git, target, merged.tree)).map(({ path }) => path),
    ...merged.conflicts,
  ]);
  return [...[...paths].map((path) => checkout.display(path)), ...beside];
}

/** The agent's stash, and the branches on which it left commits that are nowhere else. */
async function sideWork(checkout: Checkout, heads: readonly string[]): Promise<string[]> {
  const found = (await commitOf(checkout.refs, "refs/stash")) ? ["a stash"] : [];
  for (const branch of writtenBranches(checkout)) {
    const tip = branch !== checkout.record.branch && (await commitOf(checkout.refs, `refs/heads/${branch}`));
    if (!tip || (heads[0] && (await isAncestor(checkout, tip, heads[0])))) continue;
    if (await checkout.objects.maybe(["rev-list", "-1", tip, "--not", "--branches", "--remotes"]))
      found.push(`the branch ${branch}`);
  }
  return found;
}
