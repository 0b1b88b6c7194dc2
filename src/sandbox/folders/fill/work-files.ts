import { chmodSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { Yielder } from "../../../core/async/event-loop.ts";
import { systemCode } from "../../../core/errors.ts";
import { type BytePath, isLeaf, isWithin, parentOf, type Skipped } from "../../../core/files.ts";
import { listSome } from "../../../core/text/text.ts";
import { scan } from "../../checkpoints/capture/scan.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import {
  contentsToWrite,
  createLeaf,
  notOnThisMachine,
  notReconverted,
  type PlacedLeaf,
} from "../../checkpoints/contents.ts";
import { restoreNested } from "../../checkpoints/restore/nested.ts";
import { applyFiles } from "../../checkpoints/restore/work-files.ts";
import { withUnwritten } from "../../checkpoints/skipped.ts";
import { Tree } from "../../checkpoints/tree.ts";
import { type Checkout, fullTreeSettings } from "../../git/checkout.ts";
import { fillSubmodules } from "../../git/nested/repositories.ts";
import type { LocalObjects } from "../../local/objects.ts";
import { nameTaken } from "../../local/reasons.ts";
import { locate, statInside } from "../../system/disk.ts";

/** Git writes the first folder, with its line endings and filters. Every later folder repeats the resulting bytes. */
export async function checkOut(checkout: Checkout, root: string, wanted: Files, objects: LocalObjects) {
  const { base } = wanted.tree;
  const state = { ...wanted.state, fresh: undefined };
  // The index is built in a scratch folder, since a killed holder's git may still be writing one. Objects that a
  // partial clone fetches go to the user's repository, where forks will find them.
  using scratch = checkout.scratch();
  const env = { GIT_WORK_TREE: root, GIT_INDEX_FILE: join(scratch.path, "index") };
  const git = checkout.user.with({ cwd: root, env, config: [...fullTreeSettings, "checkout.workers=0"] });
  await git.run(["read-tree", "--reset", "-u", state.base ?? "--empty"], { plainModes: true });
  renameSync(env.GIT_INDEX_FILE, join(checkout.gitDir, "index"));
  const empty = await fillSubmodules(checkout, root, base.gitlinks);

  const asCheckedOut = { objects, isPristine: () => true, workOnly: true };
  const pristine = await scan(checkout, root, { state, tree: new Tree(base) }, asCheckedOut);
  await objects.blobs?.flush();
  const files = withUnwritten({ state, tree: pristine.tree.with(wanted.tree.overlay) }, clashesIn(pristine.tree));
  const notes =
    empty.length > 0 ? [`Submodules left empty, since the repository has not fetched them: ${listSome(empty)}.`] : [];
  const skipped = await applyFiles(checkout, root, pristine, files);
  skipped.push(...(await restoreNested(checkout, root, files.tree, pristine.tree)));
  return { files, notes, leaves: [], skipped };
}

/** Where names ignore case, git leaves a file out, or puts it in a folder of another spelling. Neither is work. */
function clashesIn({ base, overlay }: Tree): Skipped[] {
  return [...overlay]
    .filter(
      ([path, node]) =>
        (node ? isLeaf(node) && !base.objects.has(path) : base.objects.has(path)) && !isWithin(base.gitlinks, path),
    )
    .map(([path]) => ({ path, reason: nameTaken }));
}

/** Returns the folders that it created. */
export function makeFolders(root: string, files: Files): Set<BytePath> {
  // A restore without a folder can leave a skipped path whose parent is gone. Such a path is not written.
  const folders = new Set([""]);
  for (const [path] of foldersOf(files)) {
    if (!folders.has(parentOf(path))) continue;
    mkdirSync(locate(root, path), { recursive: true });
    folders.add(path);
  }
  return folders;
}

/** Writes a checkpoint's work files byte for byte, into `folders`. */
export async function writeRaw(checkout: Checkout, root: string, files: Files, folders: ReadonlySet<BytePath>) {
  const nodes = [...files.tree.entries()].filter(([path]) => folders.has(parentOf(path)));
  const leaves = nodes.filter((entry): entry is [BytePath, PlacedLeaf[1]] => isLeaf(entry[1]));
  const skipped = await notOnThisMachine(checkout, leaves);
  const yielder = new Yielder();
  const written: PlacedLeaf[] = [];
  for await (const [path, leaf, bytes] of contentsToWrite(checkout, root, files, leaves)) {
    try {
      if (bytes) {
        createLeaf(root, path, leaf, bytes);
        written.push([path, leaf]);
      } else skipped.push({ path, reason: notReconverted });
    } catch (error) {
      // Where names ignore case, two paths can be one.
      if (systemCode(error) !== "EEXIST") throw error;
      skipped.push({ path, reason: nameTaken });
    }
    if (yielder.isDue) await yielder.yield();
  }
  return { files, notes: [], skipped, leaves: written };
}

/** Lists each folder with its mode, outermost first. */
function foldersOf({ tree }: Files): [BytePath, number][] {
  const folders: [BytePath, number][] = [];
  for (const [path, node] of tree.entries()) if (node.kind === "folder") folders.push([path, node.mode]);
  return folders.sort(([a], [b]) => (a < b ? -1 : 1));
}

/** This must be the last step, since nothing can be written into a read-only folder. */
export function setFolderModes(root: string, files: Files): void {
  for (const [path, mode] of foldersOf(files).reverse()) {
    const stat = statInside(root, path);
    if (stat?.isDirectory() && stat.mode !== mode) chmodSync(locate(root, path), mode);
  }
}
