import { conflict } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, type Change, isLeaf, isWithin, type Skipped } from "../../core/files.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import type { BlobBatch } from "../../store/files/batch.ts";
import { LeafReader } from "../checkpoints/capture/leaf-reader.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { hiddenEdits } from "../checkpoints/git/git-index.ts";
import { withUnwritten } from "../checkpoints/skipped.ts";
import { gitlinkMode, Tree } from "../checkpoints/tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { nulSeparated } from "../git/git.ts";
import { type TreeChange, treeChanges } from "../git/trees.ts";
import { childrenOf } from "../local/changes.ts";
import { LocalObjects } from "../local/objects.ts";
import { inTheWayOf, statOf } from "../system/disk.ts";

/** Returns the files as git would change them between the trees `from` and `to`. No folder is touched. */
export async function applyTreeChange(
  checkout: Checkout,
  before: Files,
  trees: { from: string; to: string },
  blobs: BlobBatch,
) {
  using scratch = checkout.scratchWorkTree();
  const { folder, git } = scratch;
  const differences = await treeChanges(git, trees.from, trees.to);
  const arriving = differences.filter(({ status }) => status !== "D");
  const files = await withRootsSplit(checkout, before, arriving);
  checkNothingInTheWay(checkout, files, arriving);
  await git.run(["read-tree", trees.to]);
  const input = nulSeparated(arriving.map(({ path }) => path));
  await git.run(["checkout-index", "-z", "--stdin"], { input, plainModes: true });

  const changes = new Map<BytePath, Change[1]>();
  for (const { path, status, oldMode } of differences)
    if (status === "D" && oldMode !== gitlinkMode) changes.set(path, null);
  const reader = await LeafReader.of(checkout, folder, new Tree(files.tree.base), { blobs });
  const ignored = files.tree.ignored();
  const skipped: Skipped[] = [];
  for (const { path, mode } of arriving) {
    const stat = statOf(folder, path);
    const { leaf: node, problem } = stat && !stat.isDirectory() ? await reader.read(path, stat) : {};
    if (problem) skipped.push({ path, reason: problem });
    else {
      for (const above of [...ancestorsOf(path), ...(mode === gitlinkMode ? [path] : [])]) {
        if (files.tree.get(above)?.kind !== "folder") changes.set(above, { kind: "folder", mode: 0o755 });
      }
      if (node) changes.set(path, node);
    }
  }

  // Git removes the folders that it has emptied.
  const tree = files.tree.with(changes);
  const emptied = new Set([...changes].flatMap(([path, node]) => (node ? [] : ancestorsOf(path))));
  for (const [path] of tree.entries()) {
    if (!emptied.has(path) || isLeaf(tree.get(path)))
      for (const above of [...ancestorsOf(path), path]) emptied.delete(above);
  }
  const gone = [...emptied].filter((path) => !isWithin(ignored, path)).map((path): Change => [path, null]);
  // The change may remove an ignore rule. What the rule covered must not turn into work that a merge would land.
  const keptLocal = [...new Set([...(files.state.keptLocal ?? []), ...tree.ignored()])];
  return withUnwritten({ state: { ...files.state, keptLocal }, tree: tree.with(gone) }, skipped);
}

/** A local folder in which git now tracks a file becomes a work folder, and its children become local roots. */
async function withRootsSplit(checkout: Checkout, files: Files, arriving: readonly TreeChange[]): Promise<Files> {
  const objects = await LocalObjects.open(checkout.runtime);
  let { tree } = files;
  for (const path of [...new Set(arriving.flatMap((change) => ancestorsOf(change.path)))].sort()) {
    const root = tree.get(path);
    if (root?.kind !== "local" || root.entry.type !== "folder" || !objects.has(root)) continue;
    const inner = Array.from(
      await childrenOf(objects, root),
      ([name, entry]): Change => [`${path}/${name}`, { ...root, entry }],
    );
    tree = tree.with([[path, { kind: "folder", mode: root.entry.mode }], ...inner]);
  }
  return { ...files, tree };
}

/** An ignored file must not be overwritten. Nor can it stay where git tracks one, or it would be merged as work. */
function checkNothingInTheWay(checkout: Checkout, files: Files, arriving: readonly TreeChange[]): void {
  const { tree } = files;
  const ignored = tree.ignored();
  const edited = new Set(hiddenEdits(files));
  const inTheWay = arriving
    .flatMap(({ path, mode }) => [
      ...[...ancestorsOf(path), path].filter((each) => tree.get(each)?.kind === "local"),
      ...(mode === gitlinkMode ? [] : inTheWayOf(checkout.folder, path)),
    ])
    .filter((path) => isWithin(ignored, path))
    .concat(arriving.flatMap(({ path }) => (edited.has(path) ? path : [])));
  if (inTheWay.length === 0) return;
  const names = listSome([...new Set(inTheWay)].map(checkout.display));
  throw conflict(
    `The sync would overwrite what the session ignores: ${names}. Nothing was changed.`,
    phrase`Move that away in ${action("path")}, then sync again.`,
  );
}
