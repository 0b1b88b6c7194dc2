import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { OffshootError, unsupported } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";
import { listSome } from "../../core/text/text.ts";
import {
  ensureRepository,
  getRepository,
  moveRepository,
  type Repository,
  type RepositoryLocation,
} from "../../store/files/repositories.ts";
import type { SandboxRuntime } from "../system/runtime.ts";
import type { Checkout } from "./checkout.ts";
import { Git } from "./git.ts";
import { repointPool } from "./nested/pool.ts";
import { pinPrefix } from "./sharing/mirror.ts";

export interface WorkTree {
  readonly repository: RepositoryLocation;
  readonly folder: string;
  /** The path from `folder` to where the user is. It is empty at the top. */
  readonly subfolder: string;
}

/** `merge-tree --write-tree` came with 2.38. */
const oldestGit = [2, 38] as const;

/** Returns git's version, or throws if git is missing or too old. */
export async function checkGit(env: Environment): Promise<string> {
  const output = await Git.in("/", env).text(["--version"]);
  const [version = output, major = 0, minor = 0] = output.match(/(\d+)\.(\d+)[.\d]*/) ?? [];
  if ((Number(major) - oldestGit[0] || Number(minor) - oldestGit[1]) >= 0) return version;
  const hint = `Install git ${oldestGit.join(".")} or later, and put it first on PATH.`;
  throw unsupported(`Git ${version} is too old to merge without a checkout.`, hint);
}

/** Returns undefined outside git. */
export async function findWorkTree(cwd: string, env: Environment): Promise<WorkTree | undefined> {
  const ask = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix"];
  const { code, stdout, stderr } = await Git.in(cwd, env).run(ask, { allow: "any" });
  if (/not a git repository|must be run in a work tree/.test(stderr)) return undefined;
  const [top, common, prefix] = stdout.toString().split("\n");
  if (code !== 0 || !top?.startsWith("/") || !common) {
    await checkGit(env);
    throw new OffshootError("git_failed", `Git cannot read this repository: ${stderr.trim()}`, "Fix what git reports.");
  }
  const [folder, gitDir] = [realpathSync(top), realpathSync(common)];
  // A submodule's git directory, or that of a bare repository's work trees, lies apart from any one folder.
  const pathApart = async () =>
    (await Git.in(cwd, env).maybe(["rev-parse", "--absolute-git-dir"])) === common ? folder : gitDir;
  const path = basename(gitDir) === ".git" ? dirname(gitDir) : await pathApart();
  return { repository: { path, gitDir }, folder, subfolder: prefix?.replace(/\/$/, "") ?? "" };
}

/** As `findWorkTree`, but refuses a folder that has none and yet is in git: a bare repository, or a git directory. */
export async function workTreeToUse(cwd: string, env: Environment): Promise<WorkTree | undefined> {
  const workTree = await findWorkTree(cwd, env);
  const listed = !workTree && (await Git.in(cwd, env).maybe(["worktree", "list", "--porcelain", "-z"]));
  if (!listed) return workTree;
  const records = listed.split("\0\0").map((text) => text.split("\0"));
  const folders = records.flatMap(([first = "", second]) => (second === "bare" ? [] : first.slice("worktree ".length)));
  const there = folders.filter((folder) => folder && existsSync(folder));
  const what = records[0]?.[1] === "bare" ? "a bare repository" : "a repository's git directory";
  throw new OffshootError(
    "not_a_repository",
    `${cwd} is ${what}, which has no files of its own to work on.`,
    there.length > 0
      ? `Go into one of its worktrees: ${listSome(there)}.`
      : "Make a worktree with 'git worktree add FOLDER BRANCH', and go into it.",
  );
}

/** The record of the repository at `location`, if it has had a session there or before it was moved. */
export async function findRepository(
  runtime: SandboxRuntime,
  location: RepositoryLocation,
): Promise<Repository | undefined> {
  const { store, caller } = runtime;
  const known = await getRepository(store.db, { path: location.path });
  if (known || !location.gitDir) return known;

  const pins = (gitDir: string, prefix: string) => refsUnder(Git.in(gitDir, caller.env), prefix);
  for (const id of new Set((await pins(location.gitDir, "refs/offshoot/")).map((ref) => ref.split("/")[2] ?? ""))) {
    const earlier = await getRepository(store.db, { id });
    if (!earlier?.gitDir) continue;
    // If the old place still has our refs, this is a copy, and the sessions stay with the original.
    if (existsSync(earlier.gitDir) && (await pins(earlier.gitDir, pinPrefix(earlier))).length > 0) continue;
    repointPool(runtime.home, earlier, location);
    await store.transaction((tx) => moveRepository(tx, earlier, location));
    caller.notify(`This repository has moved here from ${earlier.path}; its sessions have followed.`);
    return { id, ...location };
  }
  return undefined;
}

/** Finds or creates the record of the repository at `location`. */
export async function recordRepository(runtime: SandboxRuntime, location: RepositoryLocation): Promise<Repository> {
  await findRepository(runtime, location); // A repository that has moved has a record already.
  return ensureRepository(runtime.store.db, location);
}

/** Whether the file system ignores case, as macOS's does. Git finds that out in the same way. */
export const ignoresCase = (gitDir: string | null): boolean => gitDir !== null && existsSync(join(gitDir, "CoNfIg"));

export const commitOf = (git: Git, revision: string): Promise<string | undefined> =>
  git.maybe(["rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`]);

export const refsUnder = async (git: Git, prefix: string): Promise<string[]> =>
  (await git.maybe(["for-each-ref", "--format=%(refname)", prefix]))?.split("\n") ?? [];

export async function workTreesOf({ user, record }: Checkout): Promise<{ folder: string; ref: string | undefined }[]> {
  const { path, gitDir } = record.repository;
  const records = (await user.text(["worktree", "list", "--porcelain", "-z"])).split("\0\0");
  return records.flatMap((text) => {
    const lines = text.split("\0");
    const field = (name: string) => lines.find((line) => line.startsWith(name))?.slice(name.length);
    // If the git directory lies apart from its work tree, git lists the directory instead of the work tree.
    const folder = field("worktree ") === gitDir ? path : field("worktree ");
    return folder && existsSync(folder) ? [{ folder, ref: field("branch ") }] : [];
  });
}

export const workTreeOn = async (checkout: Checkout, branch: string): Promise<string | undefined> =>
  (await workTreesOf(checkout)).find(({ ref }) => ref === `refs/heads/${branch}`)?.folder;

/** What the user has changed and not committed, untracked files included. Git's index is not refreshed. */
export async function uncommittedPaths(git: Git): Promise<BytePath[]> {
  const lines = await git.fields(["status", "--porcelain", "-z", "--untracked-files=all", "--no-renames"]);
  return lines.map((line) => line.slice("XY ".length).replace(/\/$/, ""));
}
