// The remote branch that a checkout's work is pushed to.
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { getPush, type PushRecord } from "../../store/files/pushes.ts";
import { checkBranchName } from "./fetch.ts";
import { defaultRemote, forkOf, openRemote, type RemoteBranch } from "./remote.ts";

export interface DestinationOptions {
  /** By default the one of the last push, or else `origin`. */
  readonly remote?: string;
  /** The branch on the remote. By default the one of the last push, or else the session's own. */
  readonly branch?: string;
}

export interface Destination extends RemoteBranch {
  /** What is known of that branch. */
  readonly record: PushRecord;
  /** The last push went to another branch. */
  readonly isChanged: boolean;
}

/** A fork has no remote-tracking branches, so its branch is named as forges do: `owner:branch`. */
export const nameOfDestination = ({ remote, fork, branch }: PushRecord): string =>
  fork ? `${fork.owner}:${branch}` : `${remote}/${branch}`;

export async function findDestination(checkout: Checkout, given: DestinationOptions = {}): Promise<Destination> {
  const last = await getPush(checkout.runtime.store.db, checkout);
  const name = given.remote ?? last?.remote ?? (await defaultRemote(checkout, checkout.record.baseBranch));
  const branch = given.branch ?? last?.branch ?? `${checkout.record.branch}`;
  await checkBranchName(checkout, branch);
  const isSame = last?.branch === branch && (last.fork ? given.remote === undefined : last.remote === name);
  const record = isSame ? last : { remote: name, branch };
  const named = await openRemote(checkout, name, { pushing: !record.fork });
  return { remote: record.fork ? forkOf(named, record.fork) : named, branch, record, isChanged: !!last && !isSame };
}
