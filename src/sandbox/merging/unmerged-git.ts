// Finds work that lies only in a git directory. No merge lands it, and it is deleted with the sandbox.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type BytePath, childOf, toText } from "../../core/files.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { openGitDirs } from "../checkpoints/git/git-dirs.ts";
import { type Checkout, untrustedGit } from "../git/checkout.ts";
import { type Git, lineSeparated } from "../git/git.ts";
import { replacedGitDirs } from "../git/git-dir.ts";
import { readGraph } from "../git/graph.ts";
import { rebaseIn } from "../git/head.ts";
import { presentIn } from "../git/objects.ts";
import { refsListedIn } from "../git/refs.ts";
import { changesIn, type TreeChange } from "../git/trees.ts";
import { gitDirAt, leavesAt, namesIn, readInside, statInside } from "../system/disk.ts";
import { mergedCommits } from "./own-changes/landings.ts";

export interface GitWork {
  readonly kind: "staged" | "commits" | "stash";
  readonly name: string;
  /** The id of the blob or the commit. */
  readonly version: string;
}

interface Options {
  readonly hasFolder: boolean;
  /** The git tree of the work files, unless the folder is not in git. */
  readonly workTree?: string;
  /** Also counts the commits that HEAD contains. */
  readonly countsHead?: boolean;
}

/** Something that keeps commits alive. */
interface Tip {
  readonly name: string;
  readonly id: string;
  readonly ref?: string;
}

interface GitDir {
  readonly path: string;
  readonly git: Git;
  /** The words after an item's name that say where it is. */
  readonly suffix: string;
}

export async function unmergedInGit(checkout: Checkout, files: Files, options: Options): Promise<GitWork[]> {
  using gitDirs = await openGitDirs(checkout, files, options);
  const open = (path: string, folder: string): GitDir => ({
    path,
    // A submodule's config names its folder, which may be missing. Nothing here reads a work tree.
    git: untrustedGit(checkout.runtime, path).with({ env: { GIT_WORK_TREE: path } }),
    suffix: folder && ` in ${folder}`,
  });
  const { workTree } = options;
  const found = workTree ? await inCheckoutGit(checkout, files, open(gitDirs.own, checkout.record.dir), options) : [];
  for (const { gitDir, folder } of gitDirs.nested) {
    const dir = open(gitDir, checkout.display(folder));
    const work = await historyIn(dir, files.tree.base.gitlinks.get(folder));
    // A nested repository has no git tree of its files to compare with, so all that is staged there counts.
    for (const { path, id } of await stagedAgainst(dir, "HEAD"))
      work.push(stagedItem(checkout.display(childOf(folder, path)), id));
    found.push(...(await notInUsers(checkout, folder, work)));
  }
  for (const gitDir of replacedGitDirs(checkout))
    found.push(...(await notInUsers(checkout, "", await historyIn(open(gitDir, gitDir)))));
  return found;
}

async function inCheckoutGit(checkout: Checkout, { state }: Files, dir: GitDir, options: Options): Promise<GitWork[]> {
  const { workTree, countsHead } = options;
  const heads = [state.head, state.merging?.head, state.git?.head].filter((head) => typeof head === "string");
  const ownRef = `refs/heads/${checkout.record.branch}`;
  const usersRefs = (await refsIn(checkout.user)).filter(
    ({ ref = "" }) => /^refs\/(heads|tags|remotes)\//.test(ref) && ref !== ownRef,
  );
  // The copies of the user's refs are not the agent's work, even if the user has deleted theirs since.
  const copies = [...refsListedIn(join(dir.path, "../copied-refs"))];
  const known = [
    ...usersRefs.map(({ id }) => id),
    ...copies.flatMap(([ref, id]) => (ref === ownRef ? [] : id)),
    ...(state.base ? [state.base] : []),
    ...(countsHead ? [] : heads),
  ];
  const tips = await tipsIn(dir);
  const unknown = await commitsIn(dir, tips, known);
  // Finding the kept merges takes several processes, and seldom matters.
  const merged = unknown.length > 0 ? await mergedCommits(checkout, state) : [];
  // In a checkpoint, the index can be older than a commit or a sync of ours.
  const isIndexCurrent = state.head && (options.hasFolder || state.git?.head === state.head);
  const staged = workTree && isIndexCurrent ? await stagedOnly(dir, state.head, workTree) : [];
  return [
    ...staged.map(({ path, id }) => stagedItem(checkout.display(path), id)),
    ...(merged.length > 0 ? await commitsIn(dir, tips, [...known, ...merged]) : unknown),
    ...stashesIn(dir),
  ];
}

/** The commits and stashes of a repository other than the checkout's. `recorded` is its commit as a submodule. */
async function historyIn(dir: GitDir, recorded?: string): Promise<GitWork[]> {
  if (hasOnlyFetched(dir)) return stashesIn(dir);
  const log = readInside(dir.path, "logs/HEAD");
  const cloned = log.match(/^0+ (\w+) .*\tclone: /)?.[1];
  // A clone comes with tags that no remote branch leads to. The agent's own are on commits where HEAD has been.
  const tips = await tipsIn(dir);
  const own = tips.filter(({ ref, id }) => !cloned || !ref?.startsWith("refs/tags/") || log.includes(id));
  const known = [cloned, recorded].filter((id) => id !== undefined);
  return [...(await commitsIn(dir, own, known)), ...stashesIn(dir)];
}

/** Matches a reflog line in which git made no commit. */
const onlyMoved = /\t(clone|checkout|reset|branch|fetch)\b/;

/** Package managers check out tags and single commits that no remote branch leads to. Those are nobody's work. */
function hasOnlyFetched(dir: GitDir): boolean {
  if (!readInside(dir.path, "logs/HEAD") || statInside(dir.path, "worktrees")) return false;
  const lines = leavesAt(dir.path, "logs").flatMap((log) => readInside(dir.path, log).split("\n"));
  return lines.every((line) => line === "" || onlyMoved.test(line));
}

/** A nested repository may be a copy of the user's at the same path, with their unpushed commits and their stash. */
async function notInUsers(checkout: Checkout, folder: BytePath, found: GitWork[]): Promise<GitWork[]> {
  const theirs = join(checkout.record.userFolder, toText(folder));
  if (found.length === 0 || !existsSync(join(theirs, ".git"))) return found;
  const ids = found.map(({ version }) => version);
  const inTheirs = await presentIn(untrustedGit(checkout.runtime, gitDirAt(theirs)), ids, { allow: "any" });
  return found.filter(({ version }) => !inTheirs.has(version));
}

const stagedItem = (path: string, version: string): GitWork => ({
  kind: "staged",
  name: `the staged version of ${path}`,
  version,
});

/** The files whose staged version differs from `tree`. */
async function stagedAgainst({ git }: GitDir, tree: string): Promise<TreeChange[]> {
  const options = ["--cached", "-z", "--no-renames", "--diff-filter=AMT", "--ita-invisible-in-index"];
  return changesIn(await git.fields(["diff-index", ...options, "--ignore-submodules", tree], { allow: "any" }));
}

async function stagedOnly(dir: GitDir, head: string, workTree: string) {
  const staged = await stagedAgainst(dir, head);
  const differing = new Set(staged.length > 0 ? (await stagedAgainst(dir, workTree)).map(({ path }) => path) : []);
  return staged.filter(({ path }) => differing.has(path));
}

async function refsIn(git: Git): Promise<Tip[]> {
  const text = await git.text(["for-each-ref", "--format=%(objectname) %(refname)"], { allow: "any" });
  return Array.from(text.matchAll(/^(\w+) (.+)$/gm), ([, id = "", ref = ""]) => ({ id, ref, name: nameOfRef(ref) }));
}

const nameOfRef = (ref: string) =>
  ref
    .replace(/^refs\/heads\//, "the branch ")
    .replace(/^refs\/tags\//, "the tag ")
    .replace(/^refs\//, "the ref $&");

/** The refs, and everything else that can be the only way to reach a commit. */
async function tipsIn(dir: GitDir): Promise<Tip[]> {
  const detached = (path: string, name: string): Tip[] => {
    const id = readInside(dir.path, path).match(/^[0-9a-f]{40,64}$/m)?.[0];
    return id ? [{ id, name }] : [];
  };
  const worktrees = statInside(dir.path, "worktrees")?.isDirectory() ? namesIn(dir.path, "worktrees") : [];
  const rebase = rebaseIn(dir.path);
  // Git only warns when a checkout leaves commits on a detached HEAD behind.
  const left = readInside(dir.path, "logs/HEAD").matchAll(
    /\tcommit\b.*\n(\w+) .*\tcheckout: moving from [0-9a-f]{40,64} to /g,
  );
  const tips = await peeled(dir, [
    ...(await refsIn(dir.git)).filter(({ ref = "" }) => !/^refs\/(stash$|bisect\/|rewritten\/)/.test(ref)),
    ...detached("HEAD", "the detached HEAD"),
    ...worktrees.flatMap((name) =>
      detached(`worktrees/${name}/HEAD`, `the detached HEAD of the worktree ${toText(name)}`),
    ),
    ...(rebase && !rebase.ref.startsWith("refs/") ? [{ id: rebase.tip, name: "the commits being rebased" }] : []),
  ]);
  const named = new Set(tips.map(({ id }) => id));
  const unnamed = new Set(Array.from(left, ([, id = ""]) => id).filter((id) => !named.has(id)));
  return [...tips, ...Array.from(unnamed, (id) => ({ id, name: `the commit ${id.slice(0, 7)} from a detached HEAD` }))];
}

/** The tips that lead to a commit, each with that commit's id. */
async function peeled({ git }: GitDir, tips: readonly Tip[]): Promise<Tip[]> {
  if (tips.length === 0) return [];
  const input = lineSeparated(tips.map(({ id }) => `${id}^{commit}`));
  const ids = (await git.text(["cat-file", "--batch-check=%(objectname)"], { input })).split("\n");
  return tips.flatMap((tip, index) => (/^\w+$/.test(ids[index] ?? "") ? [{ ...tip, id: `${ids[index]}` }] : []));
}

/** The tips that neither `known` nor a remote branch contains. */
async function commitsIn(dir: GitDir, tips: readonly Tip[], known: readonly string[]): Promise<GitWork[]> {
  const fetched = tips.filter(({ ref = "" }) => /^refs\/(remotes|prefetch)\//.test(ref));
  const safe = new Set([...known, ...fetched.map(({ id }) => id)]);
  const candidates = tips.filter(({ id }) => !safe.has(id));
  if (candidates.length === 0) return [];
  const ids = candidates.map(({ id }) => id);
  const unmerged = await readGraph(dir.git, ids, [...safe], { flags: [] });
  return candidates
    .filter(({ id }) => unmerged.has(id))
    .map(({ name, id }) => ({ kind: "commits", name: name + dir.suffix, version: id }));
}

const autostashFiles = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

function stashesIn(dir: GitDir): GitWork[] {
  const entries = Array.from(readInside(dir.path, "logs/refs/stash").matchAll(/^\w+ (\w+) /gm), ([, id]) => id);
  const newest = entries.at(-1) ?? readInside(dir.path, "refs/stash").trim();
  const stashes = [
    { name: entries.length > 1 ? `${entries.length} stashes` : "a stash", version: newest },
    ...autostashFiles.map((path) => ({ name: "an autostash", version: readInside(dir.path, path).trim() })),
  ];
  return stashes.flatMap(({ name, version }) => (version ? [{ kind: "stash", name: name + dir.suffix, version }] : []));
}
