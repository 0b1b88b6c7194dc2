// A session's own changes: what it has done since it began or last landed. Diff, the gate, merge and rm all measure them here.
import { type BytePath, type CheckoutState, landingsOf } from "../../core/files.ts";
import { isOurBranch } from "../../core/names.ts";
import { treeChanges } from "../checkpoints/git-tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { scratchCommit, type Work } from "./commits.ts";
import { commitsUpTo, emptyTree, isAncestor, mergeBases } from "./history.ts";
import { baseBranchOf, isFromThisRef, type KeptLanding, landingsKeptBy, type Target } from "./landings.ts";
import { type MergedTree, mergeCommits, mergeFrom } from "./merge-trees.ts";
import { sharedChanges } from "./shared-changes.ts";

/** Where a session's own changes start. */
export interface Start {
  /** It has the session's files without those changes. */
  readonly commit: string;
  /** The newest commits in the session's history that are not its own, or have been merged. */
  readonly bases: readonly string[];
  /** The session has amended or rebased a commit that it stands on, which is in `commit` but not among `bases`. */
  readonly isRewritten: boolean;
  /** The branch has all that is in `commit`, so git's own merge would land just the session's changes. */
  readonly isOnTarget: boolean;
  readonly landings: readonly KeptLanding[];
  /** Where the branch was. */
  readonly tip: string | undefined;
}

type Contents = Pick<Work, "tree" | "parents">;

export async function startOf(
  checkout: Checkout,
  state: CheckoutState,
  work: Contents,
  target?: Target,
): Promise<Start> {
  const head = await headOf(checkout, work);
  const landings = target ? await landingsKeptBy(checkout, state, target) : [];
  const tips = target ? [target.tip] : [];
  const shared = await mergeBases(checkout, head, tips);
  const others = [...inheritedBy(state), ...landings.map(({ commit }) => commit)];
  const isAllShared = others.every((commit) => shared.includes(commit));
  const bases = isAllShared ? shared : await mergeBases(checkout, head, [...tips, ...others]);

  const plain = await combine(checkout, bases);
  const rewritten =
    (await rewrittenLanding(checkout, state, head, landings, bases)) ??
    (await rewrittenBase(checkout, state, work, bases, plain));
  return {
    commit: rewritten ? await combine(checkout, [rewritten, plain]) : plain,
    bases,
    isRewritten: rewritten !== undefined,
    isOnTarget: !rewritten && bases.join() === shared.join(),
    landings,
    tip: target?.tip,
  };
}

/** The commits that are somebody else's work, with all before them. */
export const inheritedBy = ({ base, inherited = [] }: CheckoutState): string[] =>
  [base, ...inherited.map(({ commit }) => commit)].filter((commit) => commit !== null);

/** A commit with the work's history. */
export const headOf = async (checkout: Checkout, { tree, parents }: Contents): Promise<string> =>
  (parents.length === 1 && parents[0]) || scratchCommit(checkout, tree, parents);

/** A commit that holds what all of these do. */
async function combine(checkout: Checkout, [first, ...others]: readonly string[]): Promise<string> {
  let commit = first ?? (await scratchCommit(checkout, await emptyTree(checkout), []));
  for (const other of others)
    commit = await scratchCommit(checkout, (await mergeCommits(checkout, commit, other)).tree, [commit, other]);
  return commit;
}

/** The commit that was last merged, if the agent has amended it or reset it away, and so taken its own work back. */
async function rewrittenLanding(
  checkout: Checkout,
  state: CheckoutState,
  head: string,
  landings: readonly KeptLanding[],
  bases: readonly string[],
): Promise<string | undefined> {
  const landed = landings.find((each) => isFromThisRef(each, state));
  if (!landed || bases.includes(landed.commit)) return undefined;
  for (const commit of [landed.commit, landed.as]) if (await isAncestor(checkout, commit, head)) return undefined;
  // Had it dropped other people's commits with its own, the merge would take their work back too.
  const theirs = await mergeBases(checkout, landed.commit, inheritedBy(state));
  return (await commitsUpTo(checkout, theirs, [head])).length === 0 ? landed.commit : undefined;
}

/** More of the user's commits than this are not looked for in a session's work. */
const maxRewritten = 50;

/**
 * The commit that the session began from, if the agent has amended or rebased it. One that it has only left behind, as
 * by a reset to `origin/main`, does not count: the user's commits are not the session's to take back.
 */
async function rewrittenBase(
  checkout: Checkout,
  { base, inherited }: CheckoutState,
  { tree }: Contents,
  bases: readonly string[],
  start: string,
): Promise<string | undefined> {
  // After a sync it stands on the branch's later commits.
  if (!base || bases.includes(base) || inherited?.some(({ branch }) => branch)) return undefined;
  const lacking = await commitsUpTo(checkout, [base], bases, "--no-merges", "--parents");
  if (lacking.length === 0 || lacking.length > maxRewritten) return undefined;
  for (const [commit = "", parent] of lacking.map((line) => line.split(" "))) {
    const step = [parent ?? (await emptyTree(checkout)), commit] as const;
    if ((await sharedChanges(checkout, step, [[start, tree]])).shared.length === 0) return undefined;
  }
  return base;
}

/** The tree of `tip`, with the session's own changes up to `commit`. In a conflict, the session's side is ours. */
export const applyOwnChanges = (checkout: Checkout, start: Start, commit: string, tip: string): Promise<MergedTree> =>
  start.isOnTarget ? mergeCommits(checkout, commit, tip) : mergeFrom(checkout, start.commit, commit, tip);

/** The paths in which the base branch lacks the session's work. */
export async function unlandedPaths(checkout: Checkout, state: CheckoutState, work: Work): Promise<BytePath[]> {
  if (await isLandedWhole(checkout, state, work)) return [];
  const target = await baseBranchOf(checkout);
  const start = await startOf(checkout, state, work, target);
  const commit = work.committed ?? (await scratchCommit(checkout, work.tree, work.parents));
  const merged = target ? await applyOwnChanges(checkout, start, commit, target.tip) : { ...work, conflicts: [] };
  const changes = await treeChanges(checkout.objects, target?.tip ?? start.commit, merged.tree);
  const dropped = start.landings.flatMap((landing) => landing.dropped);
  return [...new Set([...[...changes, ...merged.conflicts].map(({ path }) => path), ...dropped])];
}

/** What was landed stays merged, whichever branch took it and whatever has happened there since. */
async function isLandedWhole({ objects: git }: Checkout, state: CheckoutState, work: Work): Promise<boolean> {
  const landed = landingsOf(state).find(({ staged }) => !staged);
  if (!landed || (await git.text(["rev-parse", `${landed.commit}^{tree}`])) !== work.tree) return false;
  const branches = await git.maybe([
    "for-each-ref",
    "--format=%(refname:strip=2)",
    "--contains",
    landed.as,
    "refs/heads",
  ]);
  return branches?.split("\n").some((branch) => !isOurBranch(branch)) ?? false;
}
