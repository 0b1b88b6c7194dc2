// Opens the git directories of a checkout and of its nested repositories for reading, with or without a folder.
import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { type BytePath, type LocalRoot, nameOf, parentOf, toText } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { isContained } from "../../git/nested/contained.ts";
import { copyKeptGitDir } from "../../git/nested/repositories.ts";
import { writeLocal } from "../../local/apply.ts";
import { type LocalRoots, localChanges } from "../../local/changes.ts";
import { LocalObjects } from "../../local/objects.ts";
import { ScanCache } from "../../local/scan-cache.ts";
import { gitDirAt, realPathOf } from "../../system/disk.ts";
import { areaOf } from "../areas.ts";
import type { Files } from "../checkpoint.ts";

export interface NestedGitDir {
  /** The repository's folder in the checkout. */
  readonly folder: BytePath;
  readonly gitDir: string;
}

export interface GitDirs extends Disposable {
  readonly own: string;
  readonly nested: readonly NestedGitDir[];
}

/**
 * Without a folder, the git directories are written from the checkpoint to a scratch folder. This machine's own cannot
 * be used then: a new fork has none yet, and another machine may have continued the session since.
 */
export async function openGitDirs(checkout: Checkout, files: Files, { hasFolder = false }): Promise<GitDirs> {
  const objects = await LocalObjects.open(checkout.runtime);
  const ignored = await ignoredGits(objects, files);
  const folders = [...files.tree.pathsOf("repository"), ...ignored.keys()].map(parentOf).sort();
  const nestedIn = (root: string, own: string) =>
    folders.flatMap((folder) => {
      // A submodule that the agent's git created has its git directory inside the checkout's.
      const named = gitDirAt(join(root, toText(folder))).replace(/^.*\/checkout-\d+\/git(?=\/modules\/)/, () => own);
      const gitDir = realPathOf(named);
      return existsSync(join(gitDir, "HEAD")) && isContained(checkout, gitDir, root, own) ? [{ folder, gitDir }] : [];
    });
  if (hasFolder)
    return { own: checkout.gitDir, nested: nestedIn(checkout.folder, checkout.gitDir), [Symbol.dispose]() {} };

  const scratch = checkout.scratch();
  try {
    const write = async (name: string, roots: LocalRoots) => {
      const root = join(scratch.path, name);
      mkdirSync(root);
      const cache = ScanCache.at(checkout.runtime, join(scratch.path, "stats"));
      const area = { ...(await areaOf(checkout, root, "nested git")), cache };
      await writeLocal(area, objects, (await localChanges(objects, new Map(), roots)).changes);
      return root;
    };
    const { parts = {}, fromUser } = files.state.git ?? {};
    const needed = Object.entries(parts).filter(([path]) => !fromUser && path !== "git/lfs");
    const written = join(await write("state", new Map(needed)), "git");
    const own = existsSync(join(written, "HEAD")) ? borrowing(written, checkout) : checkout.gitDir;
    const root = await write("files", new Map([...files.tree.nestedGits(), ...ignored]));
    for (const path of files.tree.pathsOf("repository")) copyKeptGitDir(checkout, root, path);
    return { own, nested: nestedIn(root, own), [Symbol.dispose]: scratch[Symbol.dispose] };
  } catch (error) {
    scratch[Symbol.dispose]();
    throw error;
  }
}

function borrowing(gitDir: string, checkout: Checkout): string {
  for (const folder of ["refs", "objects/info"]) mkdirSync(join(gitDir, folder), { recursive: true });
  appendFileSync(join(gitDir, "objects/info/alternates"), `${join(checkout.gitDir, "objects")}\n`);
  return gitDir;
}

/** The `.git` of each ignored repository. `node_modules` has many files and no repository, so it is not searched. */
async function ignoredGits(objects: LocalObjects, { tree }: Files): Promise<LocalRoots> {
  const roots = new Map([...tree.localRoots()].filter(([path]) => nameOf(path) !== "node_modules"));
  const gits = new Map<BytePath, LocalRoot>();
  for (const { path, root, to: entry } of (await localChanges(objects, new Map(), roots)).changes) {
    const outer = roots.get(root);
    if (outer && entry && nameOf(path) === ".git") gits.set(path, { ...outer, entry });
  }
  return gits;
}
