import { type CheckoutState, type Inherited, inheritedBy, type Landed } from "../../core/files.ts";
import { isOurBranch } from "../../core/names.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { differingPaths } from "../../sandbox/git/trees.ts";
import { applyTreeChange } from "../../sandbox/merging/apply-tree.ts";
import { commitsUpTo, isAncestor, mergeBases, scratchCommit } from "../../sandbox/merging/commits.ts";
import { withConflicts } from "../../sandbox/merging/conflicts/records.ts";
import { type MergedTree, mergeCommits, settledAs } from "../../sandbox/merging/merge-trees.ts";
import { applyOwnChanges, type Start, startOf } from "../../sandbox/merging/own-changes/own-changes.ts";
import { replayOwnCommits } from "../../sandbox/merging/replay.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import type { BlobBatch } from "../../store/files/batch.ts";
import type { SyncTarget } from "../remotes/sync-target.ts";
import { type CheckoutUpdate, committedAs, updateToCommit } from "./branches.ts";
import type { CommittedWork } from "./gate.ts";

export interface SyncPlan {
  readonly from: string;
  readonly tip: string;
  readonly commit: string;
  readonly files: readonly string[];
  readonly conflicts: readonly string[];
  readonly isBehind: boolean;
  readonly updates: readonly CheckoutUpdate[];
}

type Outcome = MergedTree & { readonly state: Partial<CheckoutState> };

export async function planSync(work: CommittedWork, target: SyncTarget, blobs: BlobBatch): Promise<SyncPlan> {
  const { checkout, commit } = work;
  const { branch: from, tip } = target;
  const remaining = await afterReplaced(work, target);
  const isRewritten = await hasBranchDroppedCommits(remaining, target);
  if (!isRewritten && (await isAncestor(checkout, tip, commit)))
    return { from, tip, commit, files: [], conflicts: [], isBehind: false, updates: updateToCommit(work) };

  const { tree, conflicts, state: moved } = await (isRewritten ? rebase(remaining, target) : merge(work, target));
  const committed = committedAs(work.files, commit);
  const state = { ...committed.state, ...moved, inherited: await inheritedWith(work, target) };
  const arrived = await applyTreeChange(checkout, { ...committed, state }, { from: work.tree, to: tree }, blobs);
  // The record of the conflicts is made from the stored files.
  if (conflicts.length > 0) await blobs.flush();
  return {
    from,
    tip,
    commit: state.head ?? commit,
    isBehind: true,
    files: (await differingPaths(checkout.objects, work.tree, tree)).map(checkout.display),
    conflicts: conflicts.map(({ path }) => checkout.display(path)),
    updates: [{ work, next: conflicts.length > 0 ? await withConflicts(checkout, arrived, conflicts, tip) : arrived }],
  };
}

/** The work that follows the commits which a reviewer has rewritten. A merge would bring back what they took out. */
async function afterReplaced(work: CommittedWork, target: SyncTarget): Promise<CommittedWork> {
  const { checkout, files, commit } = work;
  const { branch, replaced } = target;
  if (!replaced || !(await isAncestor(checkout, replaced, commit))) return work;
  const state = { ...files.state, inherited: [...(files.state.inherited ?? []), { commit: replaced, branch }] };
  return { ...work, files: { ...files, state }, start: await startOf(checkout, state, work, target) };
}

/** Whether the session builds on commits that the branch has since lost to a squash, an amend or a reset. */
async function hasBranchDroppedCommits(work: CommittedWork, { branch, tip }: TargetBranch) {
  const { checkout, files, start, commit } = work;
  if (start.isOnTarget) return false;
  const { base, began = base, inherited = [] } = files.state;
  const once = [
    ...(began && branch === checkout.record.baseBranch ? [began] : []),
    ...[...inherited.filter((each) => each.branch === branch), ...start.landings].map((each) => each.commit),
  ];
  return start.isRewritten || (await commitsUpTo(checkout, await mergeBases(checkout, commit, once), [tip])).length > 0;
}

/** With conflicts, the merge stays in progress. */
async function merge({ checkout, commit, makeCommit }: CommittedWork, { branch, tip }: TargetBranch): Promise<Outcome> {
  const merged = await mergeCommits(checkout, commit, tip);
  const message = `Merge ${branch} into ${checkout.record.branch}`;
  if (merged.conflicts.length > 0) {
    const merging = { head: tip, message, result: await scratchCommit(checkout, merged.tree, [commit]) };
    return { ...merged, state: { merging } };
  }
  const isBehindOnly = await isAncestor(checkout, commit, tip);
  return {
    ...merged,
    state: { head: isBehindOnly ? tip : await makeCommit(merged.tree, [commit, tip], message) },
  };
}

/** Rebases, since a merge would keep the dropped commits. Files with conflicts are left as uncommitted changes. */
async function rebase({ checkout, files, start, commit }: CommittedWork, target: TargetBranch): Promise<Outcome> {
  const merged = await applyOwnChanges(checkout, start, commit, target.tip);
  const tree = await settledAs(checkout, merged, target.tip);
  const head = await replayOwnCommits(checkout, { state: files.state, start, head: commit, target, tree });
  return { ...merged, state: { head, landed: await stillLanded(checkout, start, target.tip) } };
}

/** The last merge that the branch has unchanged. After a rebase, the session builds on that very commit. */
async function stillLanded(checkout: Checkout, { landings }: Start, tip: string): Promise<Landed | undefined> {
  for (const { as, onto, onForge, ref } of landings)
    if ((onto || onForge) && (await isAncestor(checkout, as, tip))) return { commit: as, as, onto, onForge, ref };
  return undefined;
}

/** A branch does not count as others' work if it holds commits of this or another session that must still be merged. */
async function inheritedWith({ checkout, files: { state }, commit }: CommittedWork, target: SyncTarget) {
  const { branch, tip, upstream, isOwn } = target;
  if (upstream) return [...(state.inherited?.filter((each) => each.commit !== upstream.commit) ?? []), upstream];
  const holdsOwn = async () =>
    (await commitsUpTo(checkout, await mergeBases(checkout, commit, [tip]), inheritedBy(state))).length > 0;
  if (branch !== checkout.record.baseBranch && (isOwn || isOurBranch(branch) || (await holdsOwn())))
    return state.inherited;
  const others: Inherited[] = state.inherited?.filter((each) => each.branch !== branch) ?? [];
  return [...others, { commit: tip, branch }];
}
