import type { Inherited } from "../../core/files.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { mergeBases } from "../../sandbox/merging/commits.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import { getPullRequest, getPush } from "../../store/files/pushes.ts";
import { findDestination, nameOfDestination } from "./destination.ts";
import { fetchBranch } from "./fetch.ts";
import { findRemoteBranch, openRemote } from "./remote.ts";
import { lastRewritten } from "./rewritten.ts";

export interface SyncTarget extends TargetBranch {
  /** The session pushes to this branch, so what that has is its work. */
  readonly isOwn?: boolean;
  /** The newest pushed commit that somebody has amended or rebased there. */
  readonly replaced?: string;
  /** Commits of the pull request's base that a reviewer has merged into this branch, and that are not the session's work. */
  readonly upstream?: Inherited;
}

/** Fetches a branch such as `origin/main`. Returns undefined if `name` is not on any remote. */
export async function fetchSyncTarget(
  checkout: Checkout,
  name: string,
  signal?: AbortSignal,
): Promise<SyncTarget | undefined> {
  const { db } = checkout.runtime.store;
  const push = await getPush(db, checkout);
  const isOwn = push && nameOfDestination(push) === name;
  const source = await (isOwn ? findDestination(checkout) : findRemoteBranch(checkout, name));
  if (!source) return undefined;
  const { tip } = await fetchBranch(source, signal);
  if (!isOwn) return { branch: name, tip };
  const target = { branch: name, tip, isOwn, replaced: await lastRewritten(checkout, push.commit, tip) };
  const pull = await getPullRequest(db, checkout);
  if (pull?.status.state !== "open") return target;
  const base = await fetchBranch({ remote: await openRemote(checkout, pull.remote), branch: pull.status.base }, signal);
  const [commit] = await mergeBases(checkout, tip, [base.tip]);
  return commit ? { ...target, upstream: { commit, branch: base.branch } } : target;
}
