import { ancestorsOf, type BytePath, isLeaf, isWithin, type Leaf, parentOf } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { nulSeparated } from "../../git/git.ts";
import { treeChanges } from "../../git/trees.ts";
import { otherWorktree } from "../../local/reasons.ts";
import { makeParents } from "../../system/disk.ts";
import type { Files } from "../checkpoint.ts";
import { contentsOf, createLeaf, notOnThisMachine, type PlacedLeaf } from "../contents.ts";
import { gitlinkMode, gitModeOf } from "../tree.ts";
import { hiddenIn } from "./git-index.ts";

export interface GitTree {
  readonly id: string;
  /** Edited files that belong to a submodule, and so cannot be in this repository's tree. */
  readonly inSubmodules: readonly BytePath[];
}

/** Writes the tree that committing a checkpoint's files would give to the checkout's objects. It needs no folder. */
export async function gitTreeOf(checkout: Checkout, files: Files): Promise<GitTree> {
  const { state, tree } = files;
  // Git applies its clean filters and line endings in a scratch folder that holds only what changed.
  using scratch = checkout.scratchWorkTree();
  const { folder, git } = scratch;
  const start = state.merging?.result ?? state.head ?? state.base;
  await git.run(["read-tree", start ?? "--empty"]);

  const gitlinks = new Map(tree.base.gitlinks);
  const paths = new Set(tree.overlay.keys());
  const base = state.base ?? (await git.text(["mktree"]));
  // A commit can change a file without changing its bytes in the folder, as after `git add --renormalize`.
  const recommitted = new Set<BytePath>();
  for (const { path, status, mode, id } of start && start !== base ? await treeChanges(git, base, start) : []) {
    paths.add(path);
    if (status === "M") recommitted.add(path);
    if (mode === gitlinkMode) gitlinks.set(path, id);
    else gitlinks.delete(path);
  }
  for (const path of gitlinks.keys()) paths.add(path);

  const trustsModes = (await git.maybe(["config", "--type=bool", "core.fileMode"])) !== "false";
  const skipped = new Set(state.skipped?.flatMap(({ path, local }) => (local ? [] : path)));
  const isHidden = hiddenIn(files);
  // A submodule that HEAD no longer has stays in the folder, as it does with git. Its files are nobody's work.
  const isLeftBehind = (path: BytePath, leaf: Leaf) =>
    leaf.pristine && ancestorsOf(path).some((above) => tree.get(`${above}/.git`));
  const removal = (path: BytePath) => `0 ${"0".repeat(base.length)}\t${path}`;
  const removals: string[] = [];
  const entries: string[] = [];
  const toClean: PlacedLeaf[] = [];
  const inSubmodules: BytePath[] = [];
  for (const path of paths) {
    const [node, original, object] = [tree.get(path), tree.base.nodes.get(path), tree.base.objects.get(path)];
    // A skipped or hidden path stays as it was committed.
    if (isWithin(skipped, path) || isHidden(path)) continue;
    if (isWithin(gitlinks, parentOf(path))) {
      if (isLeaf(node) && !node.pristine) inSubmodules.push(path);
    } else if (gitlinks.has(path) && node?.kind === "folder") {
      // A submodule that is still at the base's commit was only left behind by a sync or a checkout.
      const nested = tree.get(`${path}/.git`);
      const head = nested?.kind === "repository" && nested.head;
      if (head && head !== tree.base.gitlinks.get(path)) entries.push(`${gitlinkMode} ${head}\t${path}`);
    } else if (!isLeaf(node)) {
      removals.push(removal(path));
    } else if ((node.blob === null || node.pristine) && isLeaf(original) && (node.unstored || !recommitted.has(path))) {
      entries.push(`${gitModeOf(trustsModes && node.kind === original.kind ? node : original)} ${object}\t${path}`);
    } else if (!isLeftBehind(path, node)) toClean.push([path, node]);
  }
  // A command that creates a worktree and then adds everything commits it as a submodule, before we can exclude it.
  for (const { path, reason } of state.skipped ?? []) {
    if (reason === otherWorktree && gitlinks.has(path) && !tree.base.gitlinks.has(path)) removals.push(removal(path));
  }

  await git.run(["update-index", "-z", "--index-info"], { input: nulSeparated([...removals, ...entries]) });
  for await (const [path, leaf, bytes] of contentsOf(checkout, files, toClean)) {
    if (makeParents(folder, path)) createLeaf(folder, path, { ...leaf, mode: leaf.mode | 0o600 }, bytes);
  }
  const lacking = new Set((await notOnThisMachine(checkout, toClean)).map(({ path }) => path));
  const input = nulSeparated(toClean.flatMap(([path]) => (lacking.has(path) ? [] : path)));
  await git.run(["update-index", "--add", "--replace", "-z", "--stdin"], { input });
  return { id: await git.text(["write-tree"]), inSubmodules };
}
