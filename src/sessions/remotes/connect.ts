// Runs the git commands that reach a remote: as the user, unconfined, and never for ever.
import { TimeLimit } from "../../core/async/time-limit.ts";
import { OffshootError } from "../../core/errors.ts";
import { clip, printable } from "../../core/text/text.ts";
import { Git, type GitResult } from "../../sandbox/git/git.ts";
import { forgeTokenOf } from "./forge.ts";
import type { Remote } from "./remote.ts";

export interface Connection {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

/** Git gives up on an HTTP transfer that has stalled for a minute. */
const stallLimit = ["http.lowSpeedLimit=1", "http.lowSpeedTime=60"];

const needsSignIn =
  /could not read (Username|Password)|Authentication failed|Permission denied \(|Host key verification|Git credentials for .* not found/;

/**
 * Tries the user's own credentials, then the forge's token, and then lets git ask at the terminal. A remote asks for
 * credentials before anything else happens, so no hook runs twice.
 */
export async function runOnRemote(remote: Remote, args: readonly string[], how: Connection): Promise<GitResult> {
  const { caller } = remote.runtime;
  const git = Git.withHooks(remote.userFolder, caller.env).with({ config: stallLimit });
  const quiet = git.with({ env: { GIT_TERMINAL_PROMPT: "0" } });
  // Git exits with 128, and Git LFS with 2. A hook's refusal is 1, whatever it prints.
  const isTurnedAway = ({ code, stderr }: GitResult) => code > 1 && needsSignIn.test(stderr);
  let result = await runWithin(remote, quiet, args, how);
  const withToken = isTurnedAway(result) && (await withForgeToken(remote, quiet));
  if (withToken) result = await runWithin(remote, withToken, args, how);
  if (!isTurnedAway(result) || !caller.lendTerminal) return result;
  return caller.lendTerminal(() => git.run(args, { allow: "any", interactive: true, signal: how.signal }));
}

async function runWithin(remote: Remote, git: Git, args: readonly string[], { timeoutMs, signal }: Connection) {
  const expired = new AbortController();
  using _ = new TimeLimit(timeoutMs, () => expired.abort());
  const stop = signal ? AbortSignal.any([signal, expired.signal]) : expired.signal;
  const result = await git.run(args, { allow: "any", signal: stop });
  if (result.code === 0 || !stop.aborted) return result;
  const how = expired.signal.aborted ? `had no answer within ${timeoutMs / 1000} s` : "was stopped";
  throw new OffshootError("git_failed", `git ${args[0]} on ${remote.name} ${how}.`, "Try again once the host answers.");
}

/** The user's helpers are switched off, or git would have them store the token. */
async function withForgeToken(remote: Remote, git: Git): Promise<Git | undefined> {
  const found = await forgeTokenOf(remote);
  const helper = `!f() { printf 'username=x-access-token\\npassword=%s\\n' "$OFFSHOOT_FORGE_TOKEN"; }; f`;
  const config = ["credential.helper=", `credential.${found?.origin}.helper=${helper}`];
  return found && git.with({ config, env: { OFFSHOOT_FORGE_TOKEN: found.token } });
}

/** What git, a hook or the remote said, without git's own advice, which is about other commands than ours. */
export function outputOf({ stdout, stderr }: GitResult): string {
  const lines = printable(`${stdout}\n${stderr}`.replace(/(:\/\/)[^/@\s]+@/g, "$1")).split("\n");
  const said = lines.filter((line) => !/^(hint:|To |Done$|error: failed to push|remote:\s*$|\s*$|.\t)/.test(line));
  return said
    .slice(-60)
    .map((line) => clip(line.trimEnd(), 500))
    .join("\n");
}

/** The error for a git that did not get as far as the remote's branches. */
export function unreachable({ name }: Remote, result: GitResult): OffshootError {
  const hint = needsSignIn.test(result.stderr)
    ? "Sign git in to that host, with a credential helper or an SSH key; or renew the forge's token, if it has expired."
    : `Check the network, your access, and the address that 'git remote -v' shows.`;
  return new OffshootError("git_failed", `Git could not use ${name}:\n${outputOf(result)}`, hint);
}
