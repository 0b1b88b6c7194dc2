import { badInput, noSuch } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { commitOf } from "../../sandbox/git/repository.ts";
import type { TargetBranch } from "../../sandbox/merging/target-branch.ts";
import { runOnRemote, unreachable } from "./connect.ts";
import { gitIn, type Remote, type RemoteBranch, type UserRepository } from "./remote.ts";

const [listTimeoutMs, fetchTimeoutMs] = [30_000, 30 * 60_000];

/** A branch's name goes into refspecs, where a colon or a star would mean something else. */
export async function checkBranchName(repository: UserRepository, branch: string): Promise<void> {
  const isPlain = !/^(-|refs\/|HEAD$)|\0/.test(branch);
  if (isPlain && (await gitIn(repository).succeeds(["check-ref-format", `refs/heads/${branch}`]))) return;
  throw badInput(`'${clip(branch, 80)}' cannot be a branch's name.`, "Give a name such as fix-login or feature/login.");
}

async function listRefs(remote: Remote, ref: string, signal?: AbortSignal): Promise<string[][]> {
  const args = ["ls-remote", "--symref", "--", remote.fetchFrom, ref];
  const result = await runOnRemote(remote, args, { timeoutMs: listTimeoutMs, signal });
  if (result.code !== 0) throw unreachable(remote, result);
  const rows = `${result.stdout}`.split("\n").map((line) => line.split("\t"));
  // Git takes the ref for a pattern, which also matches the end of a longer name.
  return rows.filter(([, name]) => name === ref);
}

/** Undefined if the remote has no commit yet. */
export async function defaultBranchOf(remote: Remote, signal?: AbortSignal): Promise<string | undefined> {
  const [[head] = []] = await listRefs(remote, "HEAD", signal);
  return head?.match(/^ref: refs\/heads\/(.+)$/)?.[1];
}

/** Fetches one ref into the user's repository, and returns its commit. Undefined if the remote has no such ref. */
export async function fetchRef(remote: Remote, ref: string, signal?: AbortSignal): Promise<string | undefined> {
  const tip = (await listRefs(remote, ref, signal)).at(-1)?.[0];
  if (!tip) return undefined;
  const isTracked = remote.fetchFrom === remote.name && ref.startsWith("refs/heads/");
  const tracking = isTracked && `refs/remotes/${remote.name}/${ref.slice("refs/heads/".length)}`;
  if (tracking && (await commitOf(gitIn(remote), tracking)) === tip) return tip;

  const only = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance"];
  const args = ["fetch", ...only, "--", remote.fetchFrom, tracking ? `+${ref}:${tracking}` : ref];
  const result = await runOnRemote(remote, args, { timeoutMs: fetchTimeoutMs, signal });
  // The ref may have moved since it was listed. A fetch fails if another has just updated the tracking branch.
  const fetched = await commitOf(gitIn(remote), result.code === 0 && tracking ? tracking : tip);
  if (fetched) return fetched;
  throw unreachable(remote, result);
}

/** The branch as the remote has it now, under a name such as `origin/main`. */
export async function fetchBranch({ remote, branch }: RemoteBranch, signal?: AbortSignal): Promise<TargetBranch> {
  await checkBranchName(remote, branch);
  const tip = await fetchRef(remote, `refs/heads/${branch}`, signal);
  if (tip) return { branch: `${remote.name}/${branch}`, tip };
  throw noSuch("branch", branch, `List its branches with 'git ls-remote --heads ${remote.name}'.`, remote.name);
}
