// Finds the user's branch that work goes to, and moves the session's own branch.

import { crashPoint } from "../../core/crash-point.ts";
import { badInput, noSuch, OffshootError, refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { draftOf, type Files } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock, Transact } from "../../sandbox/checkpoints/lock.ts";
import { restore } from "../../sandbox/checkpoints/restore/restore.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { pinNewCommits } from "../../sandbox/git/pins/pins.ts";
import { isAncestor } from "../../sandbox/merging/commits.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import type { PackedBlob } from "../../store/files/blobs.ts";
import { findRemoteBranch } from "../remotes/remote.ts";
import { fetchSyncTarget, type SyncTarget } from "../remotes/sync-target.ts";
import type { Owner } from "./owner.ts";
import type { CheckedWork, SavedWork } from "./saved-work.ts";

export function checkNotMirrored({ sessionName }: Owner, checkout: Checkout, command: "merge" | "sync" | "push"): void {
  if (!checkout.isMirrored) return;
  const message = `${checkout.record.userFolder} is not on this machine, and ${command} needs its branches.`;
  const hint = `Run 'offshoot ${command} ${sessionName}' on a machine that has it.`;
  throw new OffshootError("not_a_repository", message, hint);
}

/** A sync can also be with a remote's branch, which is then fetched. */
export async function targetOf(
  owner: Owner,
  checkout: Checkout,
  command: "merge" | "sync",
  given?: string,
  signal?: AbortSignal,
): Promise<SyncTarget> {
  const { name, sessionName } = owner;
  checkNotMirrored(owner, checkout, command);
  const branch = given ?? checkout.record.baseBranch;
  const hint = `Name a branch: offshoot ${command} ${sessionName} ${command === "merge" ? "--into" : "--from"} BRANCH`;
  if (branch === null) throw badInput(`${name} did not start from a branch, so it has none to land on.`, hint);
  if (branch === checkout.record.branch) throw badInput(`${branch} is the session's own branch.`, hint);
  const tip = await checkout.user.maybe(["show-ref", "--verify", "--hash", `refs/heads/${branch}`]);
  if (tip) return { branch, tip };

  const fetched = command === "sync" && (await fetchSyncTarget(checkout, branch, signal));
  if (fetched) return fetched;
  if (!(await findRemoteBranch(checkout, branch)))
    throw noSuch("branch", branch, hint, checkout.record.dir || "The repository");
  const open = action("pullRequest", sessionName);
  throw badInput(`${branch} is a remote's branch, which a merge cannot move.`, phrase`Use ${open}. ${hint}`);
}

/** Without the pull request's merge, the branch would get the later half of the work, or a sync would drop the earlier. */
export async function checkPulled({ sessionName }: Owner, work: CheckedWork, { branch, tip }: TargetBranch) {
  for (const { as, onForge: [remote = branch] = [] } of work.start.landings) {
    if (remote === branch || (await isAncestor(work.checkout, as, tip))) continue;
    throw refused(
      `Your ${branch} lacks the pull request that was merged into ${remote}. Nothing was changed.`,
      phrase`Pull ${branch} first. To bring only the session up to date, use ${action("sync", sessionName, remote)}.`,
    );
  }
}

export interface CheckoutUpdate {
  readonly work: SavedWork;
  readonly next: Files;
}

/** Makes all the updates in one checkpoint, after pinning the commits that they name. */
export async function applyUpdates(
  lock: SandboxLock,
  updates: readonly CheckoutUpdate[],
  options: { blobs?: readonly PackedBlob[]; transact?: Transact } = {},
): Promise<void> {
  if (updates.length === 0) return;
  const now = await lock.checkpoint();
  const checkouts = [...now.checkouts];
  for (const { work, next } of updates) {
    await pinNewCommits(work.checkout, work.files.state, next.state);
    checkouts[work.checkout.position] = next;
  }
  crashPoint("commits_pinned");
  await restore(lock, draftOf(now, checkouts, { blobs: options.blobs }), { transact: options.transact });
}

/** The update that puts HEAD at the commit which holds the work, unless it is there already. */
export const updateToCommit = (work: SavedWork & { readonly commit: string }): CheckoutUpdate[] =>
  work.committed ? [] : [{ work, next: committedAs(work.files, work.commit) }];

export const listBranches = (branches: readonly (string | null)[]): string => [...new Set(branches)].join(", ");

/** Returns the same files, with HEAD at the commit that now holds them. */
export const committedAs = ({ state, tree }: Files, head: string): Files => ({
  tree,
  state: { ...state, head, merging: undefined, conflicts: undefined, openConflicts: undefined },
});
