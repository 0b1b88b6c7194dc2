import { isLeaf } from "../../core/files.ts";
import { type Checkpoint, type Files, filesOf } from "../checkpoints/checkpoint.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { straysIn } from "../folders/strays.ts";
import { skippedData } from "../folders/unsaved.ts";
import type { Checkout } from "../git/checkout.ts";
import { writtenBranches } from "../git/refs.ts";
import { commitOf } from "../git/repository.ts";
import { workOf } from "./commits.ts";
import { isAncestor } from "./merge-trees.ts";
import { unlandedPaths } from "./own-changes.ts";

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
  const unlanded = await unlandedPaths(checkout, state, work);
  return [...unlanded.map((path) => checkout.display(path)), ...beside];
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
