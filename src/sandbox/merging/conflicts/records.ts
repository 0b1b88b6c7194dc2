// A conflict stays in a checkout's state until it is settled, by a change to the file or by taking a side. A commit by
// the agent does not settle it, since `git add -A` would silently keep the session's side of a binary file.
import type { CheckoutState, Conflict } from "../../../core/files.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import { gitTreeOf } from "../../checkpoints/git/git-tree.ts";
import type { Checkout } from "../../git/checkout.ts";
import { versionsIn } from "../../git/trees.ts";
import type { Work } from "../commits.ts";
import { isAncestor } from "../commits.ts";
import { mergeCommits } from "../merge-trees.ts";

/** Records in `files` the conflicts of a sync with the commit `syncing`. */
export async function withConflicts(checkout: Checkout, files: Files, conflicts: readonly Conflict[], syncing: string) {
  // A filter may turn what git merged into something else, as happens to the markers in an LFS pointer.
  const left = await versionsIn(checkout.objects, (await gitTreeOf(checkout, files)).id);
  const openConflicts = conflicts.map((conflict) => ({ ...conflict, left: left.get(conflict.path), syncing }));
  return { ...files, state: { ...files.state, conflicts: conflicts.map(({ path }) => path), openConflicts } };
}

/** The recorded conflicts, without those of a sync that the agent has aborted. */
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

/** Store 10 kept only the paths of conflicts. */
async function conflictsOfStore10(checkout: Checkout, { head, merging, conflicts }: CheckoutState) {
  if (!head || !merging?.result || !conflicts) return [];
  const left = await versionsIn(checkout.objects, merging.result);
  return (await mergeCommits(checkout, head, merging.head)).conflicts
    .filter(({ path }) => conflicts.includes(path))
    .map((conflict): Conflict => ({ ...conflict, left: left.get(conflict.path), syncing: merging.head }));
}

/** The recorded conflicts whose file is still as git left it. */
export async function untouchedConflicts(checkout: Checkout, state: CheckoutState, work: Work): Promise<Conflict[]> {
  const conflicts = await recordedConflicts(checkout, state, work);
  if (conflicts.length === 0) return [];
  const now = await versionsIn(checkout.objects, work.tree);
  return conflicts.filter(({ path, left }) => path === "." || (left && now.get(path) === left));
}
