// Finds merges that the user made with git or in a pull request, of which a session has no record.
import type { Checkout } from "../../git/checkout.ts";
import { changesOfEach, differingPaths } from "../../git/trees.ts";
import { commitsUpTo, treeOf } from "../commits.ts";
import { mergeFrom } from "../merge-trees.ts";
import type { TargetBranch } from "../target-branch.ts";
import { droppedFrom, type KeptLanding } from "./landings.ts";
import { reflogOf } from "./successors.ts";

/** How many of the session's newest commits are looked for on the branch, and how many by a trial merge. */
const [maxCommits, maxTrials] = [100, 10];

interface History {
  readonly head: string;
  readonly bases: readonly string[];
  /** A commit with the files of `bases`. */
  readonly start: string;
}

/** The newest of the session's commits after `bases` that the branch has taken. */
export async function findManualMerge(
  checkout: Checkout,
  history: History,
  target: TargetBranch,
): Promise<KeptLanding | undefined> {
  const { head, bases } = history;
  if (bases.includes(target.tip) || bases.includes(head)) return undefined;
  const own = (await commitsUpTo(checkout, [head], bases, "--first-parent", `--max-count=${maxCommits}`)).reverse();
  const found = await Promise.all([
    findCopied(checkout, own, history, target.tip),
    findReworked(checkout, own, target),
  ]);
  return own.flatMap((commit) => found.find((landing) => landing?.commit === commit) ?? [])[0];
}

/** Finds a commit that was cherry-picked or squashed: the branch has its changes, and all earlier ones. */
async function findCopied(checkout: Checkout, own: readonly string[], { bases, start }: History, tip: string) {
  const onBranch = new Set(await differingPaths(checkout.objects, start, tip));
  const ranges = own.map((commit) => [start, commit] as const);
  const changes = await changesOfEach(checkout.objects, ranges);
  // Deletions alone prove nothing, since both sides may have deleted a file by chance.
  const mayBeCopied = (_: string, index: number) =>
    changes[index]?.every(({ path }) => onBranch.has(path)) && changes[index].some(({ status }) => status !== "D");
  for (const commit of own.filter(mayBeCopied).slice(0, maxTrials)) {
    // A commit from before a pull or a sync differs from `start` by other people's changes too.
    if ((await commitsUpTo(checkout, bases, [commit])).length > 0) return undefined;
    const { tree, conflicts } = await mergeFrom(checkout, start, commit, tip);
    if (conflicts.length === 0 && tree === (await treeOf(checkout, tip))) return { commit, as: tip, dropped: [] };
  }
  return undefined;
}

/** Finds a commit that was merged and then amended or rebased, so that only the branch's reflog still has it. */
async function findReworked(checkout: Checkout, own: readonly string[], target: TargetBranch) {
  const isOwn = new Set(own);
  for (const { commit: as, parents, action, previous } of (await reflogOf(checkout, target.branch)).reverse()) {
    const commit = [as, ...parents.slice(1)].find((each) => isOwn.has(each));
    if (!commit || !previous || !/^(merge|pull|commit \(merge\))/.test(action)) continue;
    const landed = { commit, as, onto: { branch: target.branch, tip: previous } };
    const dropped = await droppedFrom(checkout, landed, target);
    return dropped && { ...landed, dropped };
  }
  return undefined;
}
