// Gives a checkout's git the user's hooks. It is never pointed at their hook folder, since `lefthook install` and the
// like would write there.
import { readdirSync, rmSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { toBytePath } from "../../../core/files.ts";
import { isInside } from "../../../core/paths.ts";
import { shellWord } from "../../../exec/shell-word.ts";
import { expandHome, readIfSmall, readIfThere, realPathOf, statInside, statOfTarget } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";
import type { ConfigEntry, GitConfig } from "../config.ts";
import { ensureFile, ensureLink } from "../ensure-file.ts";
import { usersHooks } from "../git-dir.ts";

export interface HookFolders {
  /** Where the user's git looks for hooks. */
  readonly users: string;
  /** The path of `users` in the work tree, if it lies there, as husky's does. */
  readonly inner: string | undefined;
  /** Where the checkout's git should look: at `inner` in the checkout, or else in its git directory. */
  readonly own: string;
}

export function hookFoldersOf(checkout: Checkout, config: GitConfig): HookFolders {
  const { userFolder, record, runtime, folder, gitDir } = checkout;
  const setting = config.get("core.hookspath");
  const users = resolve(userFolder, expandHome(setting ?? `${record.repository.gitDir}/hooks`, runtime.caller.env));
  const inner = pathInWorkTree(checkout, users) ?? pathInWorkTree(checkout, realPathOf(users));
  const inSandbox = inner === undefined ? undefined : join(folder, inner);
  return { users, inner, own: inSandbox && statOfTarget(inSandbox)?.isDirectory() ? inSandbox : join(gitDir, "hooks") };
}

function pathInWorkTree({ userFolder, record: { repository } }: Checkout, path: string): string | undefined {
  if ([join(userFolder, ".git"), `${repository.gitDir}`].some((gitDir) => isInside(gitDir, path))) return undefined;
  const top = [userFolder, repository.path].find((folder) => isInside(folder, path));
  return top && relative(top, path);
}

/** Updates the hooks in the checkout's git directory. Returns the setting, if any, that makes its git run them. */
export function shareHooks(checkout: Checkout, config: GitConfig): ConfigEntry[] {
  const { gitDir, folder, stateFolder } = checkout;
  const { users, inner, own } = hookFoldersOf(checkout, config);
  const inGitDir = join(gitDir, "hooks");
  const names = own === inGitDir ? filesIn(users) : [];
  // Only hooks that we put there are removed. Any other file is somebody else's.
  for (const name of readIfThere(join(stateFolder, sharedList))?.split("\0") ?? []) {
    if (name && !names.includes(name) && statInside(gitDir, toBytePath(`hooks/${name}`)))
      rmSync(join(inGitDir, name), { recursive: true });
  }
  ensureFile(stateFolder, sharedList, names.join("\0"));
  for (const name of names) shareHook(checkout, join(users, name), `hooks/${name}`);

  // Without its checksum, lefthook tries to install its hooks again at every commit.
  const checksum = readIfThere(join(`${checkout.record.repository.gitDir}`, "info/lefthook.checksum"));
  if (checksum) ensureFile(gitDir, "info/lefthook.checksum", checksum);

  const setting = config.get("core.hookspath");
  const isFound = setting === undefined ? own === inGitDir : resolve(folder, setting) === own;
  // A command may still create the hook folder, as `npm install` does for husky.
  const isExpectedLater = inner !== undefined && inner === setting && names.length === 0;
  return isFound || isExpectedLater ? [] : [{ key: "core.hookspath", value: own }];
}

const sharedList = "shared-hooks";
const maxCopiedBytes = 256 * 1024;
const textOf = (hook: string) => readIfSmall(hook, maxCopiedBytes);

function shareHook(checkout: Checkout, hook: string, path: string): void {
  const { gitDir, folder } = checkout;
  const inner = pathInWorkTree(checkout, realPathOf(hook));
  // A hook that climbs out from an unresolved link would end up beside the checkout's git directory.
  const needsPlace = climbsOut(textOf(hook)) && !/readlink|realpath|resolve/.test(textOf(hook));
  if (inner && !needsPlace && statOfTarget(join(folder, inner))?.isFile())
    ensureLink(gitDir, path, join(folder, inner));
  else if (!isExecutable(hook)) ensureFile(gitDir, path, textOf(hook));
  else ensureFile(gitDir, path, copyOrWrapperFor(hook, path, checkout), { executable: true });
}

function copyOrWrapperFor(hook: string, path: string, { gitDir, record }: Checkout): string {
  const text = textOf(hook);
  const original = shellWord(hook);
  // From the user's folder, `cd "$(dirname "$0")/../.."` would lead to their files. Through this link it leads to the
  // session's, since `cd` goes back along the names that it was given. The files beside the hook are still found.
  if (climbsOut(text) && hook === join(`${record.repository.gitDir}`, path)) {
    ensureLink(gitDir, usersHooks, join(`${record.repository.gitDir}`, "hooks"));
    const linked = `"$PWD"/${shellWord(join(".git", usersHooks, relative("hooks", path)))}`;
    return `#!/bin/sh\n${gitAsFolder(gitDir)}\nhook=${linked}; [ -e "$hook" ] || hook=${original}\n"$hook" "$@"\n`;
  }
  if (needsGitFolder(hook, text)) return `#!/bin/sh\n${gitAsFolder(gitDir)}\n${original} "$@"\n`;
  return worksAnywhere(text) ? text : `#!/bin/sh\nexec ${original} "$@"\n`;
}

const climbsOut = (text: string) => text.includes("../..");

/**
 * A `commit-msg` that does not use its argument can only be reading `.git/COMMIT_EDITMSG`, as Vue's does. The hooks of
 * Git LFS name `.git/hooks` only in a message.
 */
const needsGitFolder = (hook: string, text: string) =>
  (hook.endsWith("commit-msg") && !/\$\{?[1@*]/.test(text)) || /^(?!#|.*git-lfs).*(?<![\w-])\.git\//m.test(text);

/**
 * Shell code that turns the `.git` file into a link to the git directory until the shell exits, for hooks that expect a
 * folder. Git accepts either, and the next checkpoint replaces a link that a killed shell has left.
 */
export function gitAsFolder(gitDir: string): string {
  const pointer = shellWord(`gitdir: ${gitDir}`);
  return `if [ -f .git ] && [ "$(cat .git)" = ${pointer} ]; then
  trap ${shellWord(`rm -f .git; printf '%s\\n' ${pointer} >.git`)} EXIT
  ln -sf ${shellWord(gitDir)} .git
fi`;
}

/**
 * Whether a hook can be copied. A copy is best, since git-lfs, lefthook and pre-commit recognize their hooks by text.
 * But a hook that may look for files beside itself runs where it is, as it would for a linked worktree.
 */
const worksAnywhere = (text: string) =>
  /^# File generated by pre-commit:/m.test(text) ||
  (/^#!.*\b(ba)?sh\b/.test(text) && !/\$\{?0|BASH_SOURCE|\uFFFD/.test(text));

/** Lists the hooks, including those in folders such as `pre-commit.d`. */
function filesIn(folder: string, depth = 1): string[] {
  const names = statOfTarget(folder)?.isDirectory() ? readdirSync(folder) : [];
  return names.flatMap((name) => {
    if (name.endsWith(".sample")) return [];
    if (statOfTarget(join(folder, name))?.isFile()) return name;
    return depth > 0 && name.endsWith(".d")
      ? filesIn(join(folder, name), depth - 1).map((each) => join(name, each))
      : [];
  });
}

export function isExecutable(file: string): boolean {
  const stat = statOfTarget(file);
  return stat?.isFile() === true && (stat.mode & 0o111) !== 0;
}
