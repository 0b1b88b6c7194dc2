// `git push`, from the user's repository and with their own `pre-push` hook.
import { conflict, OffshootError, refused } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { outputOf, runOnRemote, unreachable } from "./connect.ts";
import { gitIn, type Remote, type RemoteBranch } from "./remote.ts";

/** A `pre-push` hook may run a project's tests. */
const timeoutMs = 30 * 60_000;

interface Update {
  readonly commit: string;
  /** Where the branch was seen, if it exists. The push fails if it has moved since. */
  readonly replaces: string | undefined;
  readonly verify: boolean;
  readonly signal?: AbortSignal;
}

/** Returns the link that the remote printed, if any: most forges give the page that opens a pull request. */
export async function sendCommit({ remote, branch }: RemoteBranch, update: Update): Promise<string | undefined> {
  const { commit, replaces = "", verify, signal } = update;
  const ref = `refs/heads/${branch}`;
  remote.runtime.caller.progress(`Pushing to ${remote.name}.`);
  await sendLfsObjects(remote, update);
  const flags = [
    "--porcelain",
    "--no-follow-tags",
    "--recurse-submodules=check",
    `--force-with-lease=${ref}:${replaces}`,
  ];
  const args = ["push", ...flags, verify ? "--verify" : "--no-verify", "--", remote.pushTo, `${commit}:${ref}`];
  const result = await runOnRemote(remote, args, { timeoutMs, signal });
  const output = outputOf(result);
  if (result.code === 0) return output.match(/^remote:.*?(https?:\/\/\S+)/m)?.[1];

  const reason = `${result.stdout}`.match(/^!\t\S+\t(.*)$/m)?.[1];
  if (reason?.includes("stale info"))
    throw conflict(`${branch} moved on ${remote.name} during the push, which was not made.`, "Try again.");
  if (reason) throw rejected({ remote, branch }, `${reason}\n${output}`.trim());
  if (result.code !== 1 || !verify) throw unreachable(remote, result);
  const hint = phrase`Fix what it reports. ${option("noVerify")} skips hooks.`;
  throw new OffshootError("hook_failed", `The pre-push hook refused. Nothing was pushed.\n${output}`.trim(), hint);
}

function rejected({ remote, branch }: RemoteBranch, said: string): OffshootError {
  if (!/protected|GH006/i.test(said))
    return refused(`${remote.name} refused the push to ${branch}: ${said}`, "Fix what it reports, then try again.");
  return refused(
    `${branch} is protected on ${remote.name}, which refused the push: ${said}`,
    phrase`Push to another branch, with ${option("branch")}, and open a pull request from there.`,
  );
}

/** Git LFS uploads from the `pre-push` hook, which may be skipped or be another tool's. Nobody could check out the rest. */
async function sendLfsObjects(remote: Remote, { commit, signal }: Update): Promise<void> {
  const usesLfs = ["grep", "--quiet", "-e", "^[^#].*filter=lfs", commit, "--", ":(top,glob)**/.gitattributes"];
  const git = gitIn(remote);
  if (!(await git.succeeds(usesLfs)) || !(await git.succeeds(["lfs", "version"]))) return;
  const result = await runOnRemote(remote, ["lfs", "push", "--", remote.pushTo, commit], { timeoutMs, signal });
  if (result.code !== 0) throw unreachable(remote, result);
}
