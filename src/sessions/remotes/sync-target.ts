import type { Inherited } from "../../core/files.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { mergeBases } from "../../sandbox/merging/commits.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import { getPullRequest, getPush } from "../../store/files/pushes.ts";
import { findDestination, nameOfDestination } from "./destination.ts";
import { fetchBranch } from "./fetch.ts";
import { findRemoteBranch, openRemote } from "./remote.ts";

export interface SyncTarget extends TargetBranch {
  /** Commits of the pull request's base that a reviewer has merged into this branch, and that are not the session's work. */
  readonly upstream?: Inherited;
}

/** Fetches a branch such as `origin/main`. Returns undefined if `name` is not on any remote. */
export async function fetchSyncTarget(checkout: Checkout, name: string, signal?: AbortSignal) {
  const { db } = checkout.runtime.store;
  const push = await getPush(db, checkout);
  const isOwn = push && nameOfDestination(push) === name;
  const source = await (isOwn ? findDestination(checkout) : findRemoteBranch(checkout, name));
  if (!source) return undefined;
  const target: SyncTarget = { ...(await fetchBranch(source, signal)), branch: name };
  const pull = isOwn ? await getPullRequest(db, checkout) : undefined;
  if (pull?.status.state !== "open") return target;
  const base = await fetchBranch({ remote: await openRemote(checkout, pull.remote), branch: pull.status.base }, signal);
  const [commit] = await mergeBases(checkout, target.tip, [base.tip]);
  return commit ? { ...target, upstream: { commit, branch: base.branch } } : target;
}
