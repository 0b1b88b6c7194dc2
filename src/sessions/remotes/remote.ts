// The remotes of the user's repository, and which of them a session's work comes from and goes to.
import { noSuch, OffshootError } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { Git } from "../../sandbox/git/git.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";

/** One of the user's work trees. Git reaches remotes from there, and never under config that an agent can write. */
export interface UserRepository {
  readonly runtime: Pick<SandboxRuntime, "caller" | "home">;
  readonly userFolder: string;
}

export interface Remote extends UserRepository {
  /** The remote's name, or a fork's owner. Unlike a URL, it holds no password, so it can be shown. */
  readonly name: string;
  /** What git is given to push: the name, or a URL. */
  readonly pushTo: string;
  /** The same, to fetch. A fetch by name updates the remote-tracking branch. */
  readonly fetchFrom: string;
  /** The URL as git uses it, and as the config has it before `insteadOf`. */
  readonly urls: readonly [used: string, configured: string];
}

export interface RemoteBranch {
  readonly remote: Remote;
  readonly branch: string;
}

export const gitIn = ({ runtime, userFolder }: UserRepository): Git => Git.in(userFolder, runtime.caller.env);

const settingOf = (repository: UserRepository, key: string) => gitIn(repository).maybe(["config", "--get", key]);

export const remoteNames = (repository: UserRepository): Promise<string[]> => gitIn(repository).lines(["remote"]);

/** With `pushing`, a remote that has a `pushurl` is the place that pushes go to, also when it is read. */
export async function openRemote(repository: UserRepository, name: string, { pushing = false } = {}): Promise<Remote> {
  const { runtime, userFolder } = repository;
  const urlOf = (...flags: string[]) => gitIn(repository).maybe(["remote", "get-url", ...flags, "--", name]);
  const pushUrl = pushing && (await settingOf(repository, `remote.${name}.pushurl`));
  const configured = pushUrl || (await settingOf(repository, `remote.${name}.url`));
  const used = configured && (await (pushUrl ? urlOf("--push") : urlOf()));
  if (!used) {
    const names = await remoteNames(repository);
    throw noSuch("remote", name, names.length > 0 ? `Its remotes are ${listSome(names)}.` : addRemote, userFolder);
  }
  return { runtime, userFolder, name, pushTo: name, fetchFrom: pushUrl ? used : name, urls: [used, configured] };
}

const addRemote = "Add one with 'git remote add origin URL'.";

/** Another repository on the host of `remote`, reached in the same way and so with the same credentials. */
export function forkOf(remote: Remote, fork: { readonly owner: string; readonly name: string }): Remote {
  const moved = (url: string) => url.replace(/[^/:]+\/[^/]+?(\.git)?\/?$/, () => `${fork.owner}/${fork.name}.git`);
  const [used, configured] = [moved(remote.urls[0]), moved(remote.urls[1])];
  return { ...remote, name: fork.owner, pushTo: configured, fetchFrom: configured, urls: [used, configured] };
}

/** Reads a name such as `origin/main`. Returns undefined if it does not start with a remote's name. */
export async function findRemoteBranch(repository: UserRepository, name: string): Promise<RemoteBranch | undefined> {
  const candidates = name.includes("/") ? await remoteNames(repository) : [];
  // A remote's name can have a slash too, and the longest comes last.
  const remote = candidates.findLast((each) => name.startsWith(`${each}/`));
  if (remote === undefined) return undefined;
  return { remote: await openRemote(repository, remote), branch: name.slice(remote.length + 1) };
}

/** The remote branch that `name` is, or that the user's branch of that name pulls from. */
export async function upstreamOf(repository: UserRepository, name: string): Promise<RemoteBranch | undefined> {
  const remote = await settingOf(repository, `branch.${name}.remote`);
  const merge = remote && remote !== "." && (await settingOf(repository, `branch.${name}.merge`));
  if (!merge || !(await remoteNames(repository)).includes(remote)) return findRemoteBranch(repository, name);
  return { remote: await openRemote(repository, remote), branch: merge.replace(/^refs\/heads\//, "") };
}

/** Where new branches go. `origin` comes before the remote that `base` pulls from, which in a fork's clone is another's. */
export async function defaultRemote(repository: UserRepository, base: string | null): Promise<string> {
  const names = await remoteNames(repository);
  const ofBase = async (key: string) => base && (await settingOf(repository, `branch.${base}.${key}`));
  const preferred = [await ofBase("pushRemote"), await settingOf(repository, "remote.pushDefault"), "origin"];
  const candidates = [...preferred, await ofBase("remote"), names.length === 1 && names[0]];
  const found = candidates.find((name) => name && names.includes(name));
  if (found) return found;
  const { userFolder } = repository;
  if (names.length === 0) throw new OffshootError("not_found", `${userFolder} has no remote.`, addRemote);
  throw new OffshootError(
    "bad_input",
    `${userFolder} has several remotes, and none is origin: ${listSome(names)}.`,
    phrase`Choose one with ${option("remote")}, or with 'git config remote.pushDefault NAME'.`,
  );
}
