// Starting a session from a pull request, or from a remote's branch.
import { badInput, notFound, refused, toFailure, unsupported } from "../../core/errors.ts";
import type { CheckoutSource, NewSandbox } from "../../sandbox/create.ts";
import { currentBranch } from "../../sandbox/git/head.ts";
import { commitOf } from "../../sandbox/git/repository.ts";
import { putPullRequest, putPush } from "../../store/files/pushes.ts";
import { fetchBranch, fetchRef } from "../remotes/fetch.ts";
import { connectTo, forgeRepositoryOf } from "../remotes/forge.ts";
import {
  defaultRemote,
  findRemoteBranch,
  gitIn,
  openRemote,
  type UserRepository,
  upstreamOf,
} from "../remotes/remote.ts";
import { readReport, recordOf } from "./report.ts";

export type StartingPoint = Pick<CheckoutSource, "commit" | "began" | "baseBranch"> & Pick<NewSandbox, "along">;

/** Undefined if `name` is no remote's branch. Without a network, the branch is taken as it was last fetched. */
export async function startFromRemote(repository: UserRepository, name: string): Promise<StartingPoint | undefined> {
  const git = gitIn(repository);
  // `origin/HEAD` and `origin/main~2` name commits, which git finds by itself.
  const isBranch = !name.endsWith("/HEAD") && (await git.succeeds(["check-ref-format", `refs/remotes/${name}`]));
  const found = isBranch && (await findRemoteBranch(repository, name));
  if (!found) return undefined;
  try {
    return { commit: (await fetchBranch(found)).tip, baseBranch: name };
  } catch (error) {
    const commit = await commitOf(git, `refs/remotes/${name}`);
    if (!commit) throw error;
    repository.runtime.caller.notify(`${name} is taken as it was last fetched. ${toFailure(error).message}`);
    return { commit, baseBranch: name };
  }
}

/** The pull request's commits count as the session's work, and its pushes go to the pull request's branch. */
export async function startFromPullRequest(from: UserRepository, number: number): Promise<StartingPoint> {
  if (!Number.isSafeInteger(number) || number < 1)
    throw badInput(`${number} cannot be a pull request's number.`, "Give a whole number above 0.");
  const git = gitIn(from);
  const branch = await currentBranch(git);
  const upstream = branch === null ? undefined : await upstreamOf(from, branch);
  const remote = upstream?.remote ?? (await openRemote(from, await defaultRemote(from, branch)));
  const repository = await forgeRepositoryOf(remote);
  if (!repository)
    throw unsupported(
      `${remote.name} is on no forge that Offshoot knows.`,
      "Add its host to 'forges' in your own config.",
    );

  const report = await readReport(await connectTo(from.runtime, repository), number);
  const { url, state, head, base } = report.pull;
  if (state !== "open") throw refused(`The pull request ${url} is ${state}.`, "Start from one that is open.");
  if (!head.repository) throw refused(`The fork that ${url} comes from has been deleted.`, "Start from another.");
  const target = await fetchBranch({ remote, branch: base });
  const { owner, name } = head.repository;
  const isFork = `${owner}/${name}`.toLowerCase() !== `${repository.owner}/${repository.name}`.toLowerCase();
  const commit = await fetchRef(remote, isFork ? `refs/pull/${number}/head` : `refs/heads/${head.branch}`);
  if (!commit) throw notFound(`${remote.name} lacks the branch of ${url}.`, "Restore it there, then try again.");

  return {
    commit,
    began: await git.maybe(["merge-base", commit, target.tip]),
    baseBranch: target.branch,
    async along(tx, sandboxId) {
      const key = { sandboxId, position: 0 };
      await putPush(tx, key, { remote: remote.name, branch: head.branch, fork: isFork ? { owner, name } : undefined });
      await putPullRequest(tx, recordOf({ ...key, repository, remote: remote.name }, report));
    },
  };
}
