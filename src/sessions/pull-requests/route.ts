// For each checkout that has work, where that work goes, and what is there now.
import { refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { treeOf } from "../../sandbox/merging/commits.ts";
import { startOf } from "../../sandbox/merging/own-changes/own-changes.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getPullRequest, getPush, type PullRequestRecord } from "../../store/files/pushes.ts";
import type { Destination } from "../remotes/destination.ts";
import { checkBranchName, defaultBranchOf, fetchBranch, fetchRef } from "../remotes/fetch.ts";
import { forgeRepositoryOf } from "../remotes/forge.ts";
import { openRemote, type Remote, type RemoteBranch, upstreamOf } from "../remotes/remote.ts";
import { checkNotMirrored } from "../work/branches.ts";
import { saveWork } from "../work/gate.ts";
import type { Owner } from "../work/owner.ts";
import type { SavedWork } from "../work/saved-work.ts";

export interface Route {
  readonly checkout: Checkout;
  readonly destination: Destination;
  /** Where the destination is now, if it exists. */
  readonly tip: string | undefined;
  /** The branch that the work is to be merged into. An empty remote has none. */
  readonly base: (RemoteBranch & { readonly target: TargetBranch }) | undefined;
  /** The destination's pull request. */
  readonly pull: PullRequestRecord | undefined;
}

/** The newest commit that somebody else has put on the destination. A branch of ours is free again once all of it is merged. */
export function othersTip({ destination: { record }, tip, pull }: Route): string | undefined {
  const isFree = record.isCreated && pull?.status.state === "merged" && pull.status.commit === tip;
  if (!tip || isFree) return undefined;
  return tip === record.commit || tip === record.attempted ? record.theirs : tip;
}

/** The checkouts that have changes or have been pushed. The others of a task need no remote. */
export async function checkoutsToPush(runtime: SandboxRuntime, owner: Owner, sandboxId: string): Promise<Checkout[]> {
  await using lock = await lockSandbox(runtime, sandboxId);
  const found: Checkout[] = [];
  for (const work of await saveWork(owner, lock)) {
    checkNotMirrored(owner, work.checkout, "push");
    if ((await getPush(runtime.store.db, work.checkout)) || (await hasChanges(work))) found.push(work.checkout);
  }
  if (found.length > 0) return found;
  const hint = phrase`Give it some, with ${action("prompt", owner.sessionName)}.`;
  throw refused(`${owner.name} has no work to push.`, hint);
}

/** Whether the work has changes of its own that `target` lacks; or, without one, any at all. */
export async function hasChanges(work: SavedWork, target?: TargetBranch): Promise<boolean> {
  const start = await startOf(work.checkout, work.files.state, work, target);
  return (await treeOf(work.checkout, start.commit)) !== work.tree;
}

/** The pull request that we know of, if it comes from `destination`. */
export async function pullRequestFrom(checkout: Checkout, { branch, isChanged }: Destination) {
  const known = await getPullRequest(checkout.runtime.store.db, checkout);
  return known?.status.branch === branch && !isChanged ? known : undefined;
}

/** Work that is pushed to a fork is for the repository that the session's branch pulls from. */
export async function baseRemoteOf(checkout: Checkout, { remote, record }: Destination): Promise<Remote> {
  const { baseBranch } = checkout.record;
  const upstream = baseBranch === null ? undefined : (await upstreamOf(checkout, baseBranch))?.remote;
  const hostOf = async (each: Remote) => (await forgeRepositoryOf(each))?.url;
  const isRelated = upstream && (await hostOf(upstream)) === (await hostOf(remote));
  return isRelated ? upstream : openRemote(checkout, record.remote);
}

export async function findRoute(
  checkout: Checkout,
  destination: Destination,
  pull: PullRequestRecord | undefined,
  { base, signal }: { readonly base?: string; readonly signal?: AbortSignal },
): Promise<Route> {
  const tip = await fetchRef(destination.remote, `refs/heads/${destination.branch}`, signal);
  const remote = pull ? await openRemote(checkout, pull.remote) : await baseRemoteOf(checkout, destination);
  const route = { checkout, destination, tip, pull };
  const named = base ?? (pull?.status.state === "open" ? pull.status.base : undefined);
  if (named === undefined) return { ...route, base: await usualBase(checkout, remote, signal) };
  const given = { remote, branch: named.startsWith(`${remote.name}/`) ? named.slice(remote.name.length + 1) : named };
  return { ...route, base: { ...given, target: await fetchBranch(given, signal) } };
}

/** The remote's counterpart of the branch that the session started from, or else its default branch. */
async function usualBase(checkout: Checkout, remote: Remote, signal?: AbortSignal): Promise<Route["base"]> {
  async function fetched(branch: string | undefined) {
    if (branch === undefined) return undefined;
    await checkBranchName(remote, branch);
    const tip = await fetchRef(remote, `refs/heads/${branch}`, signal);
    return tip ? { remote, branch, target: { branch: `${remote.name}/${branch}`, tip } } : undefined;
  }
  const { baseBranch } = checkout.record;
  const counterpart =
    baseBranch === null ? undefined : ((await upstreamOf(checkout, baseBranch))?.branch ?? baseBranch);
  return (await fetched(counterpart)) ?? fetched(await defaultBranchOf(remote, signal));
}
