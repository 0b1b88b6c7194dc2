// Fetches the commits that a checkpoint builds on, if another machine made it.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OffshootError } from "../../../core/errors.ts";
import { type CheckoutState, commitsOf } from "../../../core/files.ts";
import { mirrorResource } from "../../../store/coordination/resources.ts";
import { readBlob } from "../../../store/files/blobs.ts";
import { getRepository } from "../../../store/files/repositories.ts";
import { getSharedCommit, remoteOf } from "../../../store/files/shared-commits.ts";
import { cachePerStore } from "../../system/runtime.ts";
import { waitForLease } from "../../system/wait-for-lease.ts";
import type { Checkout } from "../checkout.ts";
import { initGitDir } from "../git-dir.ts";
import { writePin } from "../pins/pins.ts";
import { commitOf } from "../repository.ts";
import { pinPrefix } from "./mirror.ts";

const fetched = cachePerStore<true>(4096);

/** Fetches the commits of `state`, and pins them in the checkout's repository, which may be a mirror. */
export async function fetchCommits(checkout: Checkout, state: CheckoutState): Promise<void> {
  const { gitDir } = checkout.record.repository;
  if (!checkout.runtime.store.isShared || !gitDir) return;
  await fetchMissing(checkout, gitDir, state);
  if (checkout.isMirrored && state.landed) await followMerge(checkout, state.landed.as);
}

const holdMirror = ({ runtime, record }: Checkout) =>
  waitForLease(runtime, mirrorResource(runtime.store.runnerId, record.repository.id), "fetching the repository");

async function fetchMissing(checkout: Checkout, gitDir: string, state: CheckoutState): Promise<void> {
  const { runtime, record, isMirrored } = checkout;
  const keyOf = (commit: string) => `${gitDir} ${record.baseBranch} ${commit}`;
  const wanted = [...new Set(commitsOf(state))].filter(
    (commit) => !fetched(runtime).has(keyOf(commit)) || !existsSync(gitDir),
  );
  if (wanted.length === 0 && existsSync(gitDir)) return;

  await using _ = isMirrored ? await holdMirror(checkout) : undefined;
  if (isMirrored && !existsSync(join(gitDir, "HEAD"))) initGitDir(gitDir, { sha256: state.base?.length === 64 });
  const fetchCommit = commitFetcher(checkout);
  for (const commit of wanted) await fetchCommit(commit);
  if (isMirrored && record.baseBranch && state.base) await advanceBranch(checkout, record.baseBranch, state.base);
  for (const commit of wanted) fetched(runtime).set(keyOf(commit), true);
}

/** Moves the mirror's branch to a merge's commit. If that fails, the work merely counts as unmerged on this machine. */
async function followMerge(checkout: Checkout, commit: string): Promise<void> {
  const { runtime, record } = checkout;
  const key = `${record.repository.gitDir} merged ${commit}`;
  if (fetched(runtime).has(key)) return;
  const branch = (await getSharedCommit(runtime.store.db, record.repository.id, commit))?.branch;
  if (branch?.tip !== commit) return; // The merge is still landing.
  await using _ = await holdMirror(checkout);
  await commitFetcher(checkout)(commit).then(
    () => advanceBranch(checkout, branch.name, commit),
    () => {},
  );
  fetched(runtime).set(key, true);
}

/** Returns a function that fetches a commit and pins it. All its calls together go to the remote at most once. */
function commitFetcher(checkout: Checkout) {
  const { runtime, user, record, isMirrored } = checkout;
  let hint: string | undefined;
  return async function fetchCommit(commit: string): Promise<void> {
    if (await commitOf(user, pinPrefix(record.repository) + commit)) return;
    const shared = await getSharedCommit(runtime.store.db, record.repository.id, commit);
    if (!(await isConnected(checkout, commit))) {
      for (const need of shared?.needs ?? []) await fetchCommit(need);
      const bundle = shared?.bundle ? await readBlob(runtime.store.db, shared.bundle) : undefined;
      if (!(await unbundle(checkout, commit, bundle))) {
        hint ??= await fetchRemote(checkout);
        const message = `The runner ${runtime.store.runnerId} cannot get commit ${commit.slice(0, 10)} of ${record.userFolder}.`;
        if (!(await unbundle(checkout, commit, bundle))) throw new OffshootError("git_failed", message, hint);
      }
    }
    await writePin(checkout, commit);
    if (isMirrored && shared?.branch) await advanceBranch(checkout, shared.branch.name, shared.branch.tip);
  };
}

/** Whether the repository has the commit and all that it refers to. */
const isConnected = ({ user }: Checkout, commit: string) =>
  user.succeeds(["rev-list", "--quiet", "--objects", commit, "--not", "--all", "--"]);

async function unbundle(checkout: Checkout, commit: string, bundle: Buffer | undefined): Promise<boolean> {
  if (bundle) {
    using scratch = checkout.scratch();
    writeFileSync(join(scratch.path, "bundle"), bundle);
    await checkout.user.run(["bundle", "unbundle", join(scratch.path, "bundle")], { allow: "any" });
  }
  return isConnected(checkout, commit);
}

/** Returns the hint to give if a commit is still missing. Only a mirror is fetched into. */
async function fetchRemote({ runtime, user, record, isMirrored }: Checkout): Promise<string> {
  if (!isMirrored) return "Run 'git fetch' there, then try again.";
  const { id } = record.repository;
  const [url, theirs] = [await remoteOf(runtime.store.db, id), await getRepository(runtime.store.db, { id })];
  if (!url)
    return `It has no remote. Make ${theirs?.path} reachable from this machine, or continue from one that has it.`;
  await user.run(["config", "--", "remote.origin.url", url]);
  await user.run(["config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]);
  const { code, stderr } = await user.run(["fetch", "--quiet", "--no-write-fetch-head", "origin"], { allow: "any" });
  if (code === 0) return `Push it to ${url}, then try again.`;
  return `Let this machine's git fetch ${url}. It said: ${stderr.trim().split("\n")[0]}`;
}

/** A mirror's branch follows the user's as far as that is known, since a session's work is measured against it. */
async function advanceBranch({ user }: Checkout, branch: string, commit: string): Promise<void> {
  const ref = `refs/heads/${branch}`;
  // The update may fail on a branch that the user has since deleted, as `a` clashes with `a/b`.
  if (!(await user.succeeds(["merge-base", "--is-ancestor", commit, ref])))
    await user.succeeds(["update-ref", ref, commit]);
}
