// A merge on the forge is recorded as one of the session's landings, so it counts wherever a merge of ours does.
import { type CheckoutState, inheritedBy, type Landed } from "../../core/files.ts";
import type { PullRequest } from "../../forges/forge.ts";
import { lockSandbox, tryLockSandbox } from "../../sandbox/acquire.ts";
import { type Checkpoint, draftOf, type Files, filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { pin } from "../../sandbox/git/pins/pins.ts";
import { commitOf } from "../../sandbox/git/repository.ts";
import { commitsUpTo, mergeBases } from "../../sandbox/merging/commits.ts";
import { withLanding } from "../../sandbox/merging/own-changes/landings.ts";
import { unlandedPaths } from "../../sandbox/merging/own-changes/own-changes.ts";
import { planRaceLanding } from "../../sandbox/merging/race-landing.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { noteMerged } from "../../store/board/task-sessions.ts";
import { getPullRequest, getPush, type PullRequestRecord, putPullRequest } from "../../store/files/pushes.ts";
import { fetchRef } from "../remotes/fetch.ts";
import { openRemote, upstreamOf } from "../remotes/remote.ts";
import { lastRewritten } from "../remotes/rewritten.ts";
import { workIn } from "../work/saved-work.ts";

/** The pull request's state, the landing and the card's move commit together, so each happens once. */
export async function recordMerge(
  runtime: SandboxRuntime,
  record: PullRequestRecord,
  pull: PullRequest,
  { signal, unlessBusy }: { readonly signal?: AbortSignal; readonly unlessBusy?: boolean },
): Promise<void> {
  const { sandboxId, position } = record;
  await using lock = await (unlessBusy ? tryLockSandbox(runtime, sandboxId) : lockSandbox(runtime, sandboxId, signal));
  const checkout = lock?.sandbox.checkouts[position];
  // A machine that has only a mirror leaves the merge to one that has the user's repository.
  if (!lock || !checkout || checkout.isMirrored || lock.sandbox.record.pending) return;
  const known = (await getPullRequest(runtime.store.db, record))?.status;
  if (known?.url === pull.url && known.state === "merged")
    return void (await runtime.store.transaction((tx) => putPullRequest(tx, record)));

  const now = await lock.checkpoint();
  const files = filesOf(now, checkout);
  const landing = await landingOf(checkout, files, record, pull, signal);
  const landed = landing && { ...files, state: withLanding(files.state, landing) };
  const draft = landed && draftOf(now, now.checkouts.with(position, landed));
  const isAllMerged = !(await hasUnmergedChanges(lock.sandbox, draft?.checkpoint ?? now));
  const from = files.state.base;
  const forRace = landing && from ? [{ position, branch: pull.base, from, to: landing.commit }] : [];
  const noteForRace = await planRaceLanding(lock.sandbox, forRace);
  // No answer is later than a merge, whenever it was asked for.
  const at = Date.now();
  await lock.commitWith({ draft }, async (tx) => {
    await putPullRequest(tx, { ...record, checkedAt: at, changedAt: at });
    if (isAllMerged) await noteMerged(tx, sandboxId);
    await noteForRace(tx);
  });
}

/** Undefined if the pull request had none of the session's work. */
async function landingOf(
  checkout: Checkout,
  { state }: Files,
  { remote }: PullRequestRecord,
  pull: PullRequest,
  signal?: AbortSignal,
): Promise<Omit<Landed, "ref" | "earlier"> | undefined> {
  const { head, base, mergeCommit } = pull;
  await fetchHead(checkout, remote, pull, signal);
  const commit = await lastCommitIn(checkout, state, head.commit);
  if (!commit) return undefined;
  await pin(checkout, commit, []);

  const { baseBranch } = checkout.record;
  const pullsFromBase = baseBranch !== null && (await upstreamOf(checkout, baseBranch))?.branch === base;
  const onForge = new Set([`${remote}/${base}`, base, ...(pullsFromBase ? [baseBranch] : [])]);
  return { commit, as: mergeCommit ?? commit, onForge: [...onForge] };
}

/** A pull request's last commit, once the user's repository has it. The forge keeps its ref after the branch is deleted. */
export async function fetchHead(
  checkout: Checkout,
  remote: string,
  { number, head }: PullRequest,
  signal?: AbortSignal,
) {
  const known = await commitOf(checkout.user, head.commit);
  return known ?? fetchRef(await openRemote(checkout, remote), `refs/pull/${number}/head`, signal);
}

/** The newest of the session's commits that `tip` has, as it is or as a reviewer has rewritten it. */
async function lastCommitIn(checkout: Checkout, state: CheckoutState, tip: string): Promise<string | undefined> {
  const pushed = (await getPush(checkout.runtime.store.db, checkout))?.commit;
  const rewritten = await lastRewritten(checkout, pushed, tip);
  if (rewritten) return rewritten;
  const heads: string[] = [];
  for (const commit of [state.head, pushed])
    if (commit && (await commitOf(checkout.objects, commit))) heads.push(commit);
  // If both sides have merged the base in, one of its commits is shared too.
  const shared = await mergeBases(checkout, tip, heads);
  return (await commitsUpTo(checkout, shared, inheritedBy(state), "--topo-order")).at(-1);
}

async function hasUnmergedChanges({ checkouts }: Sandbox, checkpoint: Checkpoint): Promise<boolean> {
  for (const checkout of checkouts) {
    const work = await workIn(checkpoint, checkout);
    if ((await unlandedPaths(checkout, work.files.state, work)).length > 0) return true;
  }
  return false;
}
