import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { OffshootError } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, type Change, isLeaf, isWithin, type Skipped } from "../../core/files.ts";
import { listSome } from "../../core/text.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { type TreeChange, treeChanges } from "../checkpoints/git-tree.ts";
import { type BlobBatch, LeafReader } from "../checkpoints/leaf-reader.ts";
import { withUnwritten } from "../checkpoints/restore.ts";
import { gitlinkMode, Tree } from "../checkpoints/tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { nulSeparated } from "../git/git.ts";
import { inTheWayOf, statOf } from "../system/disk.ts";

/** `files`, changed as git would change them in going from the tree `from` to the tree `to`. No folder is touched. */
export async function bringIn(checkout: Checkout, files: Files, trees: { from: string; to: string }, blobs: BlobBatch) {
  using scratch = checkout.scratch();
  const folder = join(scratch.path, "files");
  mkdirSync(folder);
  const git = checkout.workTree(folder, join(scratch.path, "index"));
  const differences = await treeChanges(git, trees.from, trees.to);
  const arriving = differences.filter(({ status }) => status !== "D");
  checkNothingInTheWay(checkout, files, arriving);
  await git.run(["read-tree", trees.to]);
  const input = nulSeparated(arriving.map(({ path }) => path));
  await git.run(["checkout-index", "-z", "--stdin"], { input, plainModes: true });

  const changes = new Map<BytePath, Change[1]>();
  for (const { path, status, oldMode } of differences)
    if (status === "D" && oldMode !== gitlinkMode) changes.set(path, null);
  const reader = new LeafReader(checkout, folder, new Tree(files.tree.base), { blobs });
  const ignored = files.tree.ignored();
  const skipped: Skipped[] = [];
  for (const { path, mode } of arriving) {
    const stat = statOf(folder, path);
    const node = stat && !stat.isDirectory() ? await reader.read(path, stat) : undefined;
    if (node?.kind === "unstorable") skipped.push({ path, reason: node.reason });
    else {
      for (const above of [...ancestorsOf(path), ...(mode === gitlinkMode ? [path] : [])]) {
        if (files.tree.get(above)?.kind !== "folder") changes.set(above, { kind: "folder", mode: 0o755 });
      }
      if (node) changes.set(path, node);
    }
  }

  // Git leaves no folder behind that it has emptied.
  const tree = files.tree.with(changes);
  const emptied = new Set([...changes].flatMap(([path, node]) => (node ? [] : ancestorsOf(path))));
  for (const [path] of tree.entries()) {
    if (!emptied.has(path) || isLeaf(tree.get(path)))
      for (const above of [...ancestorsOf(path), path]) emptied.delete(above);
  }
  const gone = [...emptied].filter((path) => !isWithin(ignored, path)).map((path): Change => [path, null]);
  return withUnwritten({ state: files.state, tree: tree.with(gone) }, skipped);
}

/** An ignored file must not be overwritten; and left where git tracks one, it would be merged as the session's work. */
function checkNothingInTheWay(checkout: Checkout, { state, tree }: Files, arriving: readonly TreeChange[]): void {
  const kept = new Set(state.private?.flatMap(([path]) => (isLeaf(tree.get(path)) ? [path] : [])));
  const ignored = new Set([...tree.ignored(), ...kept]);
  const inTheWay = arriving
    .flatMap(({ path, mode }) =>
      kept.has(path) ? [path] : mode === gitlinkMode ? [] : inTheWayOf(checkout.folder, path),
    )
    .filter((path) => isWithin(ignored, path));
  if (inTheWay.length === 0) return;
  const names = listSome([...new Set(inTheWay)].map((path) => checkout.display(path)));
  throw new OffshootError(
    "conflict",
    `The sync would overwrite what the session ignores: ${names}. Nothing was changed.`,
    "Move that away in the session's folder, which 'offshoot path' gives, then sync again.",
  );
}
