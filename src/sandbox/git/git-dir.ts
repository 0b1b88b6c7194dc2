import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { BytePath, CheckoutState } from "../../core/files.ts";
import {
  leavesAt,
  locate,
  moveFolder,
  namesIn,
  oddPathsAt,
  readIfThere,
  removeFolder,
  signatureOf,
  statInside,
  statOf,
} from "../system/disk.ts";
import { cachePerStore } from "../system/runtime.ts";
import { type Checkout, fullTreeSettings } from "./checkout.ts";
import { configText } from "./config.ts";
import { ensureFile } from "./ensure-file.ts";
import { writeHead } from "./head.ts";
import { copyRefs } from "./refs.ts";

/** Each setting is `key=value`. */
const settingsText = (settings: readonly string[]) =>
  configText(
    settings.map((each) => ({ key: each.slice(0, each.indexOf("=")), value: each.slice(each.indexOf("=") + 1) })),
  );

/** Creates an empty repository, as `git init` does but with none of the user's templates. */
export function initGitDir(gitDir: string, options: { sha256: boolean; settings?: readonly string[] }): void {
  for (const folder of ["objects/info", "objects/pack", "refs/heads", "info", "hooks"]) {
    mkdirSync(join(gitDir, folder), { recursive: true });
  }
  const format = options.sha256
    ? ["core.repositoryFormatVersion=1", "extensions.objectFormat=sha256"]
    : ["core.repositoryFormatVersion=0"];
  writeFileSync(join(gitDir, "config"), settingsText([...(options.settings ?? []), ...format]));
  writeFileSync(join(gitDir, "HEAD"), "ref: refs/heads/main\n");
}

/**
 * Creates the checkout's git directory if it is missing or broken, and points it at the user's repository. No lock is
 * needed. Returns true if it was created, in which case it has no index yet, and `needsRestoring`.
 */
export async function ensureGitDir(checkout: Checkout, state: CheckoutState): Promise<boolean> {
  const { gitDir } = checkout;
  if (checkout.isStrict) removeRedirections(gitDir);
  const isWhole = () => ["HEAD", "objects", "refs"].every((name) => existsSync(join(gitDir, name)));
  if (isWhole()) {
    linkToUserRepository(checkout);
    return false;
  }

  using scratch = checkout.scratch();
  const made = join(scratch.path, "git");
  const source = checkout.record.repository.gitDir;
  const settings = ["include.path=user.config", ...fullTreeSettings, ...(source ? requiredFilters(source) : [])];
  initGitDir(made, { sha256: state.base?.length === 64, settings });
  linkToUserRepository(checkout, made);
  // A program seldom gives a `.gitignore`, and without one an install would be tens of thousands of work files.
  if (checkout.isStandalone) ensureFile(made, "info/exclude", "node_modules/\n");
  if (source && !checkout.here) {
    writeFileSync(join(made, newMark), "");
    await copyRefs(checkout, made);
  }

  if (isWhole()) return false; // Another process was quicker.
  removeFolder(gitDir);
  renameSync(made, gitDir);
  if (source && !checkout.here) await writeHead(checkout, state);
  return true;
}

/** Our own git is not isolated, and would follow these into the repository, where other sessions' branches are. */
function removeRedirections(gitDir: string): void {
  if (!existsSync(gitDir)) return;
  for (const path of [...redirectionsIn(gitDir), "commondir"])
    rmSync(locate(gitDir, path), { force: true, recursive: true });
}

/** The links, pipes and the like in a git directory. Our own git runs no hooks, so those do not count. */
export const redirectionsIn = (gitDir: string): BytePath[] =>
  namesIn(gitDir, "")
    .flatMap((name) => oddPathsAt(gitDir, name))
    .filter((path) => path !== usersHooks && !path.startsWith("hooks/"));

/** A link to the user's hook folder. */
export const usersHooks = "user.hooks";

export const gitCryptKeys = "git-crypt/keys";

/**
 * `git-crypt lock` deletes the user's filter, while a session's files stay decrypted. Git commits a file unfiltered if
 * its filter is missing and not required. So the checkout's own config, which its forks inherit, requires it.
 */
function requiredFilters(source: string): string[] {
  const keys = statInside(source, gitCryptKeys)?.isDirectory() ? namesIn(source, gitCryptKeys) : [];
  return keys.map((key) => `filter.git-crypt${key === "default" ? "" : `-${key}`}.required=true`);
}

const newMark = "new";

/** Whether the git directory is new, and has not been given its checkpoint's git state yet. */
export const needsRestoring = ({ gitDir }: Checkout): boolean => existsSync(join(gitDir, newMark));

export const markRestored = ({ gitDir }: Checkout): void => rmSync(join(gitDir, newMark), { force: true });

/** Each git directory's signature when git last read it. Most commands leave it alone, and a check costs two processes. */
const readable = cachePerStore<string>(64);

/**
 * Discards an index or a git directory that git can no longer read, so that it is created again. A command may have
 * overwritten it, or a power cut emptied it. The caller must hold the sandbox's lock.
 */
export async function discardCorruptGitDir(checkout: Checkout): Promise<void> {
  const { gitDir, here, record } = checkout;
  if (here || !record.repository.gitDir || !existsSync(gitDir)) return;
  const signature = signatureOf(gitDir);
  if (signature && readable(checkout.runtime).get(gitDir) === signature) return;
  const [hasRefs, hasIndex] = await Promise.all([
    checkout.refs.succeeds(["for-each-ref", "--count=1", "--format=", "refs/offshoot"]),
    checkout.workTree(checkout.stateFolder).succeeds(["ls-files", "--", ".git"]),
  ]);
  if (hasRefs && hasIndex) return void readable(checkout.runtime).set(gitDir, signature);
  // If git fails in the user's repository too, the fault is not in ours.
  if (!(await checkout.user.succeeds(["rev-parse", "--git-dir"]))) return;
  if (hasRefs) return rmSync(join(gitDir, "index"), { force: true, recursive: true });
  const aside = `${gitDir}-broken-${Date.now()}`;
  renameSync(gitDir, aside);
  checkout.runtime.caller.notify(
    `The session's git directory was unreadable, and is made again. The old one is kept as ${aside}.`,
  );
}

/** Holds the user's settings that including their config does not give. */
export const overridesFile = "user.overrides";

/** Git LFS looks in the `lfs` beside each alternate's `objects`. This folder has both, for a custom `lfs.storage`. */
export const lfsAlternate = "user.lfs";

/** Points a git directory at the user's objects and config. Nothing else in it depends on their repository's path. */
export function linkToUserRepository(checkout: Checkout, gitDir = checkout.gitDir): void {
  const source = checkout.record.repository.gitDir;
  if (!source) return;
  const alternates = [source, join(gitDir, lfsAlternate)].filter((folder) => folder === source || existsSync(folder));
  ensureFile(gitDir, "objects/info/alternates", alternates.map((folder) => `${join(folder, "objects")}\n`).join(""));
  const includes = [join(source, "config"), overridesFile].map((value) => ({ key: "include.path", value }));
  ensureFile(gitDir, "user.config", configText(includes));
  const shallow = readIfThere(join(source, "shallow"));
  if (shallow && !existsSync(join(gitDir, "shallow"))) ensureFile(gitDir, "shallow", shallow);
}

/** Repairs the `.git` file, which an agent may have deleted or replaced, so that git finds no other repository. */
export function ensureGitLink(checkout: Checkout, root: string): void {
  if (checkout.here || !checkout.record.repository.gitDir) return;
  if (statOf(root, ".git")?.isDirectory()) {
    const aside = join(checkout.stateFolder, `${replacedPrefix}${Date.now()}`);
    moveFolder(join(root, ".git"), aside);
    checkout.runtime.caller.notify(
      `Another repository had taken the place of the session's .git, and is now at ${aside}.`,
    );
  }
  ensureFile(root, ".git", `gitdir: ${checkout.gitDir}\n`);
}

const replacedPrefix = "replaced-git-";

/** The repositories that an agent created in place of its `.git`. They are kept for their commits. */
export const replacedGitDirs = ({ stateFolder }: Checkout): string[] =>
  (existsSync(stateFolder) ? namesIn(stateFolder, "") : [])
    .filter((name) => name.startsWith(replacedPrefix))
    .map((name) => join(stateFolder, name))
    .filter((path) => existsSync(join(path, "HEAD")));

/** Clears a killed git's locks. The caller must hold the sandbox's lock, and its commands must have ended. */
export function clearGitLocks({ gitDir }: Pick<Checkout, "gitDir">): void {
  if (!existsSync(gitDir)) return;
  for (const path of [...namesIn(gitDir, ""), ...leavesAt(gitDir, "refs")]) {
    if (path.endsWith(".lock")) rmSync(locate(gitDir, path), { force: true, recursive: true });
  }
}
