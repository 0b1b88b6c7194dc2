// Nested repositories and submodules. A checkpoint holds their files as work files, and a pool holds their commits.
import { appendFileSync, cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type BytePath, type NestedRepository, type Node, toBytePath, toText } from "../../../core/files.ts";
import { hashOf } from "../../../store/files/blobs.ts";
import { gitDirAt, readIfThere, statInside, statOf } from "../../system/disk.ts";
import { ownFolders } from "../../system/location.ts";
import { type Checkout, fullTreeSettings, untrustedGit } from "../checkout.ts";
import { Git } from "../git.ts";
import { clearGitLocks, initGitDir } from "../git-dir.ts";
import { headOf, setHead } from "../head.ts";
import { hasObject } from "../objects.ts";
import { copyCommit } from "../pins/pins.ts";
import { realGitDirAt } from "./contained.ts";
import { poolFolder } from "./pool.ts";

export function poolFor(checkout: Checkout, commit: string): string {
  const sha256 = commit.length === 64;
  const pool = join(poolFolder(checkout.runtime.home, checkout.record.repository.id), sha256 ? "sha256" : "sha1");
  if (!existsSync(join(pool, "HEAD"))) initGitDir(pool, { sha256, settings: ["core.bare=true"] });
  return pool;
}

export function nestedGit(checkout: Checkout, folder: string): Git {
  const git = untrustedGit(checkout.runtime, realGitDirAt(folder));
  return git.with({ cwd: folder, env: { GIT_WORK_TREE: folder }, config: fullTreeSettings });
}

/** Reads the repository in `folder`, if it is one, and saves its HEAD's commit in the pool if that has moved. */
export async function readNested(checkout: Checkout, folder: string, known?: Node) {
  const head = await headOf(nestedGit(checkout, folder));
  if (!head) return undefined;
  const node: NestedRepository = { kind: "repository", ...head };
  if (known?.kind === "repository" && known.head === node.head) return node;
  // Without its commit the repository is restored empty, which is no reason to lose the checkpoint of its files.
  if (node.head)
    await saveInPool(checkout, folder, node.head, known?.kind === "repository" ? known.head : null).catch(() => {});
  return node;
}

async function saveInPool(checkout: Checkout, folder: string, commit: string, previous: string | null): Promise<void> {
  const pool = poolFor(checkout, commit);
  const [from, to] = [nestedGit(checkout, folder), untrustedGit(checkout.runtime, pool)];
  if (await hasObject(to, commit)) return;
  const source = await from.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
  addLines(join(pool, "shallow"), readIfThere(join(source, "shallow")) ?? "");
  // A repository of the user's may be large and outlives the session, so it is borrowed. A sandbox's is copied.
  if (!ownFolders(checkout.runtime).some((folder) => source.startsWith(`${folder}/`)))
    return addLines(join(pool, "objects/info/alternates"), `${source}/objects`);
  const known = previous && (await hasObject(from, previous)) ? [previous] : [];
  await copyCommit(from, to, commit, known);
}

function addLines(file: string, text: string): void {
  const there = new Set(readIfThere(file)?.split("\n"));
  for (const line of text.split("\n")) if (line && !there.has(line)) appendFileSync(file, `${line}\n`);
}

/** Makes `folder` a repository at `node`'s HEAD, tied to no other work tree. Returns false if the commit is lost. */
export async function writeNested(checkout: Checkout, folder: string, node: NestedRepository): Promise<boolean> {
  const gitDir = join(folder, ".git");
  if (!existsSync(join(gitDir, "HEAD")) && !(await headOf(nestedGit(checkout, folder)))) {
    initGitDir(gitDir, { sha256: node.head?.length === 64, settings: ["core.bare=false"] });
  }
  const git = nestedGit(checkout, folder);
  if (node.head && !(await hasObject(git, node.head))) {
    const pool = poolFor(checkout, node.head);
    const common = await git.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
    addLines(join(common, "objects/info/alternates"), join(pool, "objects"));
    const shallow = readIfThere(join(pool, "shallow"));
    if (shallow) writeFileSync(join(common, "shallow"), shallow);
    if (!(await hasObject(git, node.head))) return false;
  }
  if (statOf(folder, ".git")?.isDirectory()) clearGitLocks({ gitDir });
  await setHead(git, node);
  await git.run(["read-tree", node.head ?? "--empty"]);
  return true;
}

/**
 * A submodule that the agent's git created has its git directory inside the checkout's, and that and its folder name
 * each other by path. In a copy, those paths would still lead to the original sandbox.
 */
export async function repointSubmodule(checkout: Checkout, root: string, path: BytePath): Promise<void> {
  if (!statInside(root, `${path}/.git`)?.isFile()) return;
  const pointer = join(root, toText(path), ".git");
  const module = gitDirAt(join(root, toText(path))).match(/\/checkout-\d+\/git\/(modules\/.+)$/)?.[1];
  if (!module || !statInside(checkout.gitDir, `${toBytePath(module)}/config`)?.isFile()) return;
  const [gitDir, folder] = [join(checkout.gitDir, module), join(checkout.folder, toText(path))];
  if (gitDirAt(dirname(pointer)) !== gitDir) {
    rmSync(pointer);
    writeFileSync(pointer, `gitdir: ${gitDir}\n`, { flag: "wx" });
  }
  const config = ["config", "--file", join(gitDir, "config"), "core.worktree"];
  const git = Git.in("/", checkout.runtime.caller.env);
  if (resolve(gitDir, (await git.maybe(config)) ?? "") !== folder) await git.run([...config, folder]);
}

/** A checkpoint from store 10 holds no nested `.git`. Freeing its folder moved that to the state folder instead. */
export function copyKeptGitDir({ stateFolder }: Checkout, root: string, path: BytePath): void {
  const kept = join(stateFolder, "aside", hashOf(Buffer.from(path)));
  if (existsSync(kept) && !statOf(root, path))
    cpSync(kept, join(root, toText(path)), { recursive: true, verbatimSymlinks: true });
}

/** Fills the submodules under `root` from the user's copies. Returns those that the user has not fetched either. */
export async function fillSubmodules(
  checkout: Checkout,
  root: string,
  gitlinks: ReadonlyMap<BytePath, string>,
): Promise<string[]> {
  const empty: string[] = [];
  const queue = [...gitlinks].map(([path, head]) => ({ path: toText(path), head }));
  for (const { path, head } of queue) {
    const [theirs, ours] = [join(checkout.record.userFolder, path), join(root, path)];
    if (!existsSync(join(theirs, ".git")) || !(await hasObject(nestedGit(checkout, theirs), head))) {
      empty.push(path);
      continue;
    }
    await saveInPool(checkout, theirs, head, null);
    await writeNested(checkout, ours, { kind: "repository", head, ref: null });
    const git = nestedGit(checkout, ours);
    await git.run(["checkout-index", "--all", "--index"], { plainModes: true });
    for (const line of await git.fields(["ls-files", "-z", "--stage"])) {
      const [, commit, inner] = line.match(/^160000 (\w+) 0\t(.*)$/s) ?? [];
      if (commit && inner) queue.push({ path: `${path}/${toText(inner)}`, head: commit });
    }
  }
  return empty;
}
