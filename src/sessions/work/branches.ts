// Finds the user's branch that work goes to, and moves the session's own branch.
import { crashPoint } from "../../core/crash-point.ts";
import { badInput, noSuch, OffshootError } from "../../core/errors.ts";
import { draftOf, type Files } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock, Transact } from "../../sandbox/checkpoints/lock.ts";
import { restore } from "../../sandbox/checkpoints/restore/restore.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { pinNewCommits } from "../../sandbox/git/pins/pins.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import type { PackedBlob } from "../../store/files/blobs.ts";
import type { Owner } from "./owner.ts";
import type { SavedWork } from "./saved-work.ts";

export async function targetOf(
  { name, sessionName }: Owner,
  checkout: Checkout,
  command: "merge" | "sync",
  given?: string,
): Promise<TargetBranch> {
  if (checkout.isMirrored) {
    const message = `${checkout.record.userFolder} is not on this machine, and ${command} needs its branches.`;
    const hint = `Run 'offshoot ${command} ${sessionName}' on a machine that has it.`;
    throw new OffshootError("not_a_repository", message, hint);
  }
  const branch = given ?? checkout.record.baseBranch;
  const hint = `Name a branch: offshoot ${command} ${sessionName} ${command === "merge" ? "--into" : "--from"} BRANCH`;
  if (branch === null) throw badInput(`${name} did not start from a branch, so it has none to land on.`, hint);
  const tip = await checkout.user.maybe(["show-ref", "--verify", "--hash", `refs/heads/${branch}`]);
  if (!tip) throw noSuch("branch", branch, hint, checkout.record.dir || "The repository");
  if (branch === checkout.record.branch) throw badInput(`${branch} is the session's own branch.`, hint);
  return { branch, tip };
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
