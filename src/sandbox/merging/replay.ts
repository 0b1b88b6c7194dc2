import type { CheckoutState } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { commitsUpTo, treeOf, userCommit } from "./commits.ts";
import { applyOwnChanges, type Start, startOf } from "./own-changes/own-changes.ts";
import type { TargetBranch } from "./target-branch.ts";

export interface Replay {
  readonly state: CheckoutState;
  readonly start: Start;
  readonly head: string;
  readonly target: TargetBranch;
  /** The tree that the last commit must have. */
  readonly tree: string;
}

/** In a longer history, the oldest commits are folded into one. */
const maxCommits = 100;

/**
 * Replays the session's own commits on top of the branch, with their authors and messages. A merge commit would bring
 * in the rest of its history, such as a commit that the user amended a key out of, or upstream's without their changes.
 */
export async function replayOwnCommits(checkout: Checkout, replay: Replay): Promise<string> {
  const { state, start, head, target, tree } = replay;
  const own = start.isRewritten ? [] : await commitsUpTo(checkout, [head], start.bases, "--first-parent", "--parents");
  let last = { commit: target.tip, tree: await treeOf(checkout, target.tip) };
  const add = async (original: string, next: string) => {
    if (next !== last.tree) last = { commit: await copyOf(checkout, original, next, last.commit), tree: next };
  };
  let then: Start | undefined;
  for (const [commit = "", ...parents] of own.slice(-maxCommits, -1).map((line) => line.split(" "))) {
    // Only a merge commit changes where the session's own changes start.
    if (!then || parents.length > 1) then = await startOf(checkout, state, { tree: commit, parents: [commit] }, target);
    const merged = await applyOwnChanges(checkout, then, commit, target.tip);
    // A commit that conflicts by itself is folded into the next.
    if (!then.isRewritten && merged.conflicts.length === 0) await add(commit, merged.tree);
  }
  await add(head, tree);
  return last.commit;
}

async function copyOf(checkout: Checkout, commit: string, tree: string, parent: string): Promise<string> {
  const show = ["show", "--no-patch", "--no-show-signature", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B", commit];
  const [name = "", email = "", date = "", message = ""] = (await checkout.objects.text(show)).split("\0");
  const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: `@${date}` };
  return userCommit(checkout, tree, [parent], message, author);
}
