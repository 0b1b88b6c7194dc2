// Finds what the user did with their branch after a merge that it no longer has. The reflog shows more than the history.
import type { Checkout } from "../../git/checkout.ts";
import { changesOfEach, differingPaths } from "../../git/trees.ts";
import { commitsUpTo } from "../commits.ts";
import type { TargetBranch } from "../target-branch.ts";
import type { TreeRange } from "./overlap.ts";

/** The reflog's name for a move that we made. */
export const landingAction = "offshoot merge";

export interface Successors {
  /** The commits that may hold what the user kept of the merge, oldest first. */
  readonly commits: readonly string[];
  /** Whether the first commit is the merge, amended. */
  readonly isAmended: boolean;
}

interface ReflogEntry {
  readonly commit: string;
  readonly action: string;
  readonly parents: readonly string[];
  readonly previous: string | undefined;
}

export async function successorsOf(
  checkout: Checkout,
  landing: TreeRange,
  { branch, tip }: TargetBranch,
  isStaged: boolean,
): Promise<Successors> {
  const [from, landed] = landing;
  const history = await commitsUpTo(checkout, [tip], [from], "--first-parent");
  const [all, isInHistory] = [await reflogOf(checkout, branch), new Set(history)];
  const moves = all.filter(({ commit }) => isInHistory.has(commit));
  // People who amend a key away are advised to expire the reflog next.
  const hasExpired = !all.some(({ commit }) => commit === from || commit === landed);
  if (!isStaged && hasExpired && (await hasAmended(checkout, landed, tip)))
    return { commits: history, isAmended: true };
  const [first] = moves;
  if (!first) return { commits: history, isAmended: false };

  // A fork that was merged instead has much in common with this landing, but is no sign that the user kept any of it.
  const ours = moves.filter(({ action }) => action.startsWith(landingAction));
  const otherLanding = await firstTouching(checkout, ours, landing);
  const beforeAmends = all
    .slice(0, all.indexOf(first) + 1)
    .findLast(({ action }) => !action.startsWith("commit (amend)"));
  return {
    commits: moves.slice(0, otherLanding && moves.indexOf(otherLanding)).map(({ commit }) => commit),
    isAmended: beforeAmends?.commit === landed,
  };
}

/** Whether `tip` has a commit with the parents, the author and the date of `commit`, all of which an amend keeps. */
async function hasAmended(checkout: Checkout, commit: string, tip: string): Promise<boolean> {
  const format = ["--no-commit-header", "--format=%P %at %ae"];
  const [original = ""] = await commitsUpTo(checkout, [commit], [], "--max-count=1", ...format);
  return (await commitsUpTo(checkout, [tip], [commit], ...format)).includes(original);
}

/** Returns the branch's reflog, oldest first. */
export async function reflogOf({ user }: Checkout, branch: string): Promise<ReflogEntry[]> {
  const list = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H:%P:%gs", `refs/heads/${branch}`, "--"];
  const lines = [...((await user.maybe(list)) ?? "").matchAll(/^(\w+):([\w ]*):(.*)$/gm)].reverse();
  return lines.map(([, commit = "", parents = "", action = ""], index) => ({
    commit,
    action,
    parents: parents.split(" "),
    previous: lines[index - 1]?.[1],
  }));
}

/** The first of `moves` that changed a path which `range` changes. */
async function firstTouching({ objects: git }: Checkout, moves: readonly ReflogEntry[], range: TreeRange) {
  if (moves.length === 0) return undefined;
  const paths = new Set(await differingPaths(git, ...range));
  const ranges = moves.map(({ previous, commit }): TreeRange => [previous ?? range[0], commit]);
  const changes = await changesOfEach(git, ranges);
  return moves.find((_, index) => changes[index]?.some(({ path }) => paths.has(path)));
}
