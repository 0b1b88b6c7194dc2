// A session's own changes are what it has done since it started or last landed. Diff, the gate, merge and rm all
// measure them here.
import { type BytePath, type CheckoutState, inheritedBy, landingsOf } from "../../../core/files.ts";
import { isOurBranch } from "../../../core/names.ts";
import type { Checkout } from "../../git/checkout.ts";
import { differingPaths, treeChanges } from "../../git/trees.ts";
import { emptyTree, isAncestor, mergeBases, scratchCommit, treeOf, type Work } from "../commits.ts";
import { type MergedTree, mergeCommits, mergeFrom, settledAs } from "../merge-trees.ts";
import { findBranch, type TargetBranch } from "../target-branch.ts";
import { type KeptLanding, landingsOn } from "./landings.ts";
import { findManualMerge } from "./manual-merges.ts";
import type { TreeRange } from "./overlap.ts";
import { rewrittenBase, rewrittenLanding } from "./rewritten.ts";

/** Where a session's own changes start. */
export interface Start {
  /** A commit with the session's files before its own changes. */
  readonly commit: string;
  /** The newest commits in the session's history that are not its own, or have been merged. */
  readonly bases: readonly string[];
  /** Whether the session amended or rebased a commit that it builds on, which is in `commit` but not in `bases`. */
  readonly isRewritten: boolean;
  /** Whether the branch has all of `commit`, so that git's own merge would land just the session's changes. */
  readonly isOnTarget: boolean;
  readonly landings: readonly KeptLanding[];
  /** The tip of the branch that this was measured against. */
  readonly tip: string | undefined;
}

type Contents = Pick<Work, "tree" | "parents">;

export async function startOf(
  checkout: Checkout,
  state: CheckoutState,
  work: Contents,
  target?: TargetBranch,
): Promise<Start> {
  const head = await commitWithHistory(checkout, work);
  const { kept: landings, thrownAway } = await landingsOn(checkout, state, target);
  const tips = target ? [target.tip] : [];
  const shared = await mergeBases(checkout, head, tips);
  const others = [...inheritedBy(state), ...landings.map(({ commit }) => commit)];
  const isAllShared = others.every((commit) => shared.includes(commit));
  const bases = isAllShared ? shared : await mergeBases(checkout, head, [...tips, ...others]);
  const plain = await combine(checkout, bases);
  const start = { commit: plain, bases, isRewritten: false, isOnTarget: false, landings, tip: target?.tip };

  const history = { state, head, bases, own: [plain, work.tree] as const };
  const rewritten = (await rewrittenLanding(checkout, history, landings)) ?? (await rewrittenBase(checkout, history));
  if (rewritten) return { ...start, commit: await combine(checkout, [rewritten, plain]), isRewritten: true };

  const commit = await withoutLandings(checkout, plain, thrownAway);
  const byHand = target && (await findManualMerge(checkout, { head, bases, start: commit }, target));
  if (!byHand) return { ...start, commit, isOnTarget: bases.join() === shared.join() };
  return { ...start, commit: byHand.commit, bases: [...bases, byHand.commit], landings: [byHand, ...landings] };
}

/** After a sync, what the branch has counts as others' work. A landing that the user threw away is the session's again. */
async function withoutLandings(checkout: Checkout, start: string, thrownAway: readonly TreeRange[]): Promise<string> {
  let commit = start;
  for (const [onto, as] of thrownAway) {
    if (!(await isAncestor(checkout, as, start))) continue;
    const reverted = await settledAs(checkout, await mergeFrom(checkout, as, commit, onto), onto);
    commit = await scratchCommit(checkout, reverted, [commit]);
  }
  return commit;
}

const commitWithHistory = async (checkout: Checkout, { tree, parents }: Contents): Promise<string> =>
  (parents.length === 1 && parents[0]) || scratchCommit(checkout, tree, parents);

/** Returns a commit that holds the changes of all these commits. */
async function combine(checkout: Checkout, [first, ...others]: readonly string[]): Promise<string> {
  let commit = first ?? (await scratchCommit(checkout, await emptyTree(checkout), []));
  for (const other of others)
    commit = await scratchCommit(checkout, (await mergeCommits(checkout, commit, other)).tree, [commit, other]);
  return commit;
}

/** The tree of `tip`, with the session's own changes up to `commit`. In a conflict, the session's side is ours. */
export const applyOwnChanges = (checkout: Checkout, start: Start, commit: string, tip: string): Promise<MergedTree> =>
  start.isOnTarget ? mergeCommits(checkout, commit, tip) : mergeFrom(checkout, start.commit, commit, tip);

/**
 * As `applyOwnChanges`, for a merge. Reverting a change that the agent pulled does nothing on a branch that lacks the
 * change, which would then arrive with the user's own pull. So until that pull, the revert is a conflict.
 */
export async function mergeOwnChanges(
  checkout: Checkout,
  { inherited = [] }: CheckoutState,
  start: Start,
  { commit, tip }: { commit: string; tip: string },
): Promise<MergedTree> {
  const merged = await applyOwnChanges(checkout, start, commit, tip);
  const pulled = inherited.findLast((each) => !each.branch && start.bases.includes(each.commit))?.commit;
  const [shared] = pulled && !start.isOnTarget ? await mergeBases(checkout, pulled, [tip]) : [];
  if (!pulled || !shared) return merged;
  const pathsOf = async (from: string, to: string) => new Set(await differingPaths(checkout.objects, from, to));
  const [own, upstream, onBranch, landing] = await Promise.all([
    pathsOf(start.commit, commit),
    pathsOf(shared, pulled),
    pathsOf(shared, tip),
    pathsOf(tip, merged.tree),
  ]);
  for (const { path } of merged.conflicts) landing.add(path);
  const lost = [...own].filter((path) => upstream.has(path) && !onBranch.has(path) && !landing.has(path));
  return { ...merged, conflicts: [...merged.conflicts, ...lost.map((path) => ({ path }))] };
}

/** The paths in which the base branch lacks the session's work. */
export async function unlandedPaths(checkout: Checkout, state: CheckoutState, work: Work): Promise<BytePath[]> {
  if (await isLandedWhole(checkout, state, work)) return [];
  const target = await findBranch(checkout);
  const start = await startOf(checkout, state, work, target);
  const commit = work.committed ?? (await scratchCommit(checkout, work.tree, work.parents));
  const merged = target
    ? await mergeOwnChanges(checkout, state, start, { commit, tip: target.tip })
    : { ...work, conflicts: [] };
  const changes = await treeChanges(checkout.objects, target?.tip ?? start.commit, merged.tree);
  const dropped = start.landings.flatMap((landing) => landing.dropped);
  return [...new Set([...[...changes, ...merged.conflicts].map(({ path }) => path), ...dropped])];
}

/** What was landed stays merged, whichever branch took it and whatever has happened there since. */
async function isLandedWhole(checkout: Checkout, state: CheckoutState, work: Work): Promise<boolean> {
  const landed = landingsOf(state).find(({ staged }) => !staged);
  if (!landed || (await treeOf(checkout, landed.commit)) !== work.tree) return false;
  if (landed.onForge) return true;
  const list = ["for-each-ref", "--format=%(refname:strip=2)", "--contains", landed.as, "refs/heads"];
  const branches = await checkout.objects.maybe(list);
  return branches?.split("\n").some((branch) => !isOurBranch(branch)) ?? false;
}
