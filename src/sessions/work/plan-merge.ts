import { conflict, type OffshootError, refused } from "../../core/errors.ts";
import { type Conflict, landingsOf } from "../../core/files.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { listSome, plural } from "../../core/text/text.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { pin } from "../../sandbox/git/pins/pins.ts";
import { commitOf } from "../../sandbox/git/repository.ts";
import { commitsUpTo, isAncestor, userCommit } from "../../sandbox/merging/commits.ts";
import { checkLanding } from "../../sandbox/merging/land.ts";
import { describeLeftOut } from "../../sandbox/merging/left-out.ts";
import { mergeOwnChanges, type Start, startOf } from "../../sandbox/merging/own-changes/own-changes.ts";
import { replayOwnCommits } from "../../sandbox/merging/replay.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import type { Landing } from "../../store/files/sandboxes.ts";
import { checkPulled, targetOf } from "./branches.ts";
import type { CommittedWork, GateOptions } from "./gate.ts";
import { describeCommit, messageText } from "./messages/plain.ts";
import type { Owner } from "./owner.ts";

export interface MergeOptions extends GateOptions {
  /** The branch to merge into, instead of the one that the session started from. */
  readonly into?: string;
  readonly squash?: boolean;
  /** False leaves the work staged in the user's checkout. */
  readonly commit?: boolean;
}

/** One checkout's part of a merge. With nothing to land, `from` and `to` are the same. */
export interface MergePlan extends Landing {
  readonly work: CommittedWork;
  readonly files: readonly string[];
  /** What the session has and the merge does not land, in sentences. */
  readonly warnings: readonly string[];
}

export const hasWork = ({ files }: MergePlan): boolean => files.length > 0;

export function pinLanding({ work, from, to }: MergePlan): Promise<void> {
  // Even a commit that was pinned before is copied again, in case the repository has lost it.
  const known = [from, ...(work.committed ? [work.commit] : work.parents)].filter((commit) => commit !== to);
  return pin(work.checkout, to, known);
}

/** `earlier` are the plans for the sandbox's checkouts before this one. */
export async function planMerge(
  owner: Owner,
  sandbox: Sandbox,
  work: CommittedWork,
  options: MergeOptions,
  earlier: readonly MergePlan[],
): Promise<MergePlan> {
  const { checkout, files } = work;
  const uncommitted = options.commit === false;
  // The branch is read again, since it may have moved between the gate and taking the lock for landings.
  const { branch, tip } = await targetOf(owner, checkout, "merge", options.into);
  // Two checkouts of one repository may both merge into this branch. Then each builds on the one before it.
  const before = earlier
    .filter(hasWork)
    .findLast(
      (plan) => plan.branch === branch && plan.work.checkout.record.repository.id === checkout.record.repository.id,
    );
  if (before) await pinLanding(before);
  const target = { branch, tip: before?.to ?? tip };
  const start = target.tip === work.start.tip ? work.start : await startOf(checkout, files.state, work, target);
  if (work.changes.length > 0) await checkPulled(owner, work, target);

  const { tree, conflicts } = await mergeOwnChanges(checkout, files.state, start, {
    commit: work.commit,
    tip: target.tip,
  });
  const others = await othersCommits(work, start, target);
  if (conflicts.length > 0) throw conflictError(owner, checkout, { branch, conflicts, others, before, options });
  const landing = { position: checkout.position, branch, from: target.tip, uncommitted };
  const { changes } = await checkLanding(sandbox, checkout, { ...landing, to: tree });
  if (before && uncommitted && changes.length > 0) {
    const message = `Two checkouts have work for ${branch}, and only one can be staged there.`;
    throw refused(message, phrase`Leave out ${option("noCommit")}.`);
  }

  const dropped = start.landings.flatMap((kept) => kept.dropped).map(checkout.display);
  const [own, added] = [checkout.record.branch, await addedOutside(work, target)];
  const warnings = [
    ...describeLeftOut(work.leftOut),
    others > 0 &&
      `Left out: ${plural(others, "commit")} that ${owner.name} builds on and did not make, and that ${branch} lacks.`,
    dropped.length > 0 &&
      `Not merged again, since you took that out of an earlier merge: ${listSome(dropped)}. 'git checkout ${own} -- PATH' gets it.`,
    added > 0 &&
      `Not merged: ${plural(added, "commit")} added to ${own} outside the session. 'git merge ${own}' lands that.`,
  ];
  return {
    ...landing,
    work,
    to: changes.length === 0 ? target.tip : await commitToLand(owner, work, { start, target, tree }, options),
    files: changes.map(({ path }) => checkout.display(path)),
    warnings: warnings.filter((warning) => typeof warning === "string"),
  };
}

async function commitToLand(
  owner: Owner,
  work: CommittedWork,
  { start, target, tree }: { start: Start; target: TargetBranch; tree: string },
  { squash, commit, message }: MergeOptions,
): Promise<string> {
  const { checkout, files, commit: head } = work;
  const { branch, tip } = target;
  if (squash || commit === false) {
    const range = { from: tip, to: tree, since: start.landings[0]?.commit };
    const text = message ?? messageText(await describeCommit(owner, work, range));
    // Work that is only staged gets its message, and its hooks, from the user's own commit.
    return commit === false ? userCommit(checkout, tree, [tip], text) : work.makeCommit(tree, [tip], text);
  }
  if (!start.isOnTarget) return replayOwnCommits(checkout, { state: files.state, start, head, target, tree });
  if (tree === work.tree && (await isAncestor(checkout, tip, head))) return head;
  return work.makeCommit(tree, [tip, head], message ?? `Merge ${checkout.record.branch} into ${branch}`);
}

/** Counts other people's commits that the session has and the branch lacks. */
async function othersCommits({ checkout, files }: CommittedWork, start: Start, { tip }: TargetBranch) {
  const own = [...start.landings, ...landingsOf(files.state)].flatMap(({ commit, as, onto }) =>
    onto ? [commit, as] : commit,
  );
  return start.isOnTarget ? 0 : (await commitsUpTo(checkout, start.bases, [tip, ...own])).length;
}

/** Counts the commits that the user, or another session's merge, has put on the session's branch. */
async function addedOutside({ checkout, commit }: CommittedWork, { tip }: TargetBranch): Promise<number> {
  const { branch, published } = checkout.record;
  const now = await commitOf(checkout.user, `refs/heads/${branch}`);
  if (!now || now === published) return 0;
  return (await commitsUpTo(checkout, [now], [tip, commit, published ?? commit], "--ignore-missing")).length;
}

interface ConflictDetails {
  readonly branch: string;
  readonly conflicts: readonly Conflict[];
  readonly others: number;
  readonly before: MergePlan | undefined;
  readonly options: MergeOptions;
}

function conflictError({ name, sessionName }: Owner, checkout: Checkout, details: ConflictDetails): OffshootError {
  const { branch, conflicts, others, before, options } = details;
  const conflicted = conflicts.map(({ path }) => checkout.display(path));
  const earlierDir = before?.work.checkout.record.dir;
  const sync = action("sync", sessionName, options.into && branch);
  const pull =
    others > 0
      ? phrase` If its work needs commits that ${branch} lacks, such as upstream's, pull those first; or land them with it, by ${action("commit", sessionName)} and 'git merge ${checkout.record.branch}'.`
      : "";
  return conflict(
    `${name} conflicts with ${branch}${earlierDir ? `, once that has the work in ${earlierDir},` : ""} in ${listSome(conflicted, 50)}. Nothing was changed.`,
    earlierDir
      ? phrase`Make the two checkouts agree there; or, if ${branch} has moved on, use ${sync}. Then merge again.`
      : phrase`Bring ${branch} into the session with ${sync}, settle the conflicts there, then merge again.${pull}`,
  );
}
