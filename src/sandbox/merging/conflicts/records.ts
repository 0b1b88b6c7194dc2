// Conflicts are kept in a checkout's state until they are settled: by a change to the file, or by taking a side. That
// the agent has committed does not settle one, since `git add -A` would keep its picture over the branch's unseen.
import type { CheckoutState, Conflict } from "../../../core/files.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import { gitTreeOf, versionsIn } from "../../checkpoints/git/git-tree.ts";
import type { Checkout } from "../../git/checkout.ts";
import type { Work } from "../commits.ts";
import { isAncestor } from "../history.ts";
import { mergeCommits } from "../merge-trees.ts";

/** `files` as a sync with the commit `syncing` has left them, with a record of its conflicts. */
export async function withConflicts(checkout: Checkout, files: Files, conflicts: readonly Conflict[], syncing: string) {
  // What git merged may come out of a filter as something else, as the markers in an LFS pointer do.
  const left = await versionsIn(checkout.objects, (await gitTreeOf(checkout, files)).id);
  const openConflicts = conflicts.map((conflict) => ({ ...conflict, left: left.get(conflict.path), syncing }));
  return { ...files, state: { ...files.state, conflicts: conflicts.map(({ path }) => path), openConflicts } };
}

/** The conflicts on record, less those of a sync that the agent has aborted. */
export async function recordedConflicts(
  checkout: Checkout,
  state: CheckoutState,
  work: Work,
): Promise<readonly Conflict[]> {
  const recorded = state.openConflicts ?? (await conflictsOfStore10(checkout, state));
  const syncing = recorded.find((conflict) => conflict.syncing)?.syncing;
  if (!syncing) return recorded;
  for (const parent of work.parents) if (await isAncestor(checkout, syncing, parent)) return recorded;
  return recorded.filter((conflict) => !conflict.syncing);
}

/** That store kept only their paths. */
async function conflictsOfStore10(checkout: Checkout, { head, merging, conflicts }: CheckoutState) {
  if (!head || !merging?.result || !conflicts) return [];
  const left = await versionsIn(checkout.objects, merging.result);
  return (await mergeCommits(checkout, head, merging.head)).conflicts
    .filter(({ path }) => conflicts.includes(path))
    .map((conflict): Conflict => ({ ...conflict, left: left.get(conflict.path), syncing: merging.head }));
}

/** Those whose file is still as git left it. */
export async function untouchedConflicts(
  checkout: Checkout,
  conflicts: readonly Conflict[],
  work: Work,
): Promise<Conflict[]> {
  if (conflicts.length === 0) return [];
  const now = await versionsIn(checkout.objects, work.tree);
  return conflicts.filter(({ path, left }) => path === "." || (left && now.get(path) === left));
}
