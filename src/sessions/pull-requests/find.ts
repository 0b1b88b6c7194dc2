// Finds a checkout's pull request on the forge, which may have one that we know nothing of: opened by hand, or just
// before a crash.
import { isDeepStrictEqual } from "node:util";
import type { Forge, HeadBranch, PullRequest } from "../../forges/forge.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { isAncestor } from "../../sandbox/merging/commits.ts";
import { getPullRequest, getPush, type PullRequestRecord } from "../../store/files/pushes.ts";
import { type Destination, findDestination } from "../remotes/destination.ts";
import { connectTo, forgeRepositoryOf } from "../remotes/forge.ts";
import { lastRewritten } from "../remotes/rewritten.ts";
import { fetchHead } from "./merged.ts";
import { type PullRequestPlace, type RefreshOptions, readReport, recordOf, saveReport } from "./report.ts";
import { baseRemoteOf } from "./route.ts";

export interface Host {
  readonly forge: Forge;
  readonly head: HeadBranch;
  readonly place: PullRequestPlace;
}

/** Undefined if the destination is on no known forge. */
export async function hostOf(
  checkout: Checkout,
  destination: Destination,
  signal?: AbortSignal,
): Promise<Host | undefined> {
  const { runtime, sandboxId, position } = checkout;
  const remote = await baseRemoteOf(checkout, destination);
  const [repository, source] = [await forgeRepositoryOf(remote), await forgeRepositoryOf(destination.remote)];
  if (!repository || !source) return undefined;
  return {
    forge: await connectTo(runtime, repository, signal),
    head: { owner: source.owner, branch: destination.branch },
    place: { sandboxId, position, repository, remote: remote.name },
  };
}

/** The pull request that a push to `destination` concerns: the open one, or else the last that had the session's work. */
export async function findPullRequest(
  checkout: Checkout,
  host: Host,
  { record }: Destination,
  known: PullRequestRecord | undefined,
  signal?: AbortSignal,
): Promise<PullRequestRecord | undefined> {
  const { forge, head, place } = host;
  const load = async (number: number) =>
    saveReport(checkout.runtime, place, await readReport(forge, number), { signal });
  // Once the remote leads to another repository, that number is another pull request's.
  const isHere = known && isDeepStrictEqual(known.repository, place.repository);
  const own = isHere ? await load(known.status.number) : undefined;
  if (own?.status.state === "open") return own;
  const pull = await latestFrom(forge, head);
  if (!pull || pull.number === own?.status.number) return own;
  // It may be another's, so it is stored only after the push, which is refused if the session lacks its commits.
  if (pull.state === "open") return recordOf(place, await readReport(forge, pull.number));
  return (await hasCommit(checkout, host, pull, record.commit, signal)) ? load(pull.number) : own;
}

/**
 * Stores and returns the pull request that has the checkout's last push, if it is not the stored one. A branch that we
 * did not create is left alone, since one such as `develop` has pull requests of its own.
 */
export async function adoptPullRequest(
  checkout: Checkout,
  options: RefreshOptions,
): Promise<PullRequestRecord | undefined> {
  const { runtime } = checkout;
  const push = await getPush(runtime.store.db, checkout);
  const known = (await getPullRequest(runtime.store.db, checkout))?.status;
  if (!push?.isCreated || known?.state === "open" || checkout.isMirrored) return undefined;
  if (known?.state === "merged" && known.commit === push.commit) return undefined;
  const host = await hostOf(checkout, await findDestination(checkout), options.signal);
  const pull = host && (await latestFrom(host.forge, host.head));
  if (!pull || pull.url === known?.url || !(await hasCommit(checkout, host, pull, push.commit, options.signal)))
    return undefined;
  return saveReport(runtime, host.place, await readReport(host.forge, pull.number), options);
}

async function latestFrom(forge: Forge, head: HeadBranch): Promise<PullRequest | undefined> {
  const all = await forge.pullRequestsFrom(head);
  return all.find(({ state }) => state === "open") ?? all[0];
}

/** Another session of the same name may have had a pull request from a branch of the same name. */
async function hasCommit(
  checkout: Checkout,
  { place }: Host,
  pull: PullRequest,
  commit?: string,
  signal?: AbortSignal,
) {
  if (!commit) return false;
  const tip = await fetchHead(checkout, place.remote, pull, signal);
  if (!tip) return false;
  return (await isAncestor(checkout, commit, tip)) || (await lastRewritten(checkout, commit, tip)) !== undefined;
}
