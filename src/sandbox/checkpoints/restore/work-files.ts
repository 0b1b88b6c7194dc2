import { chmodSync, mkdirSync, rmdirSync, unlinkSync } from "node:fs";
import { Yielder } from "../../../core/async/event-loop.ts";
import { crashPoint } from "../../../core/crash-point.ts";
import { systemCode } from "../../../core/errors.ts";
import { ancestorsOf, type BytePath, isLeaf, type Node, type Skipped, sameNode } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { notSaved, whyNotWritten } from "../../local/reasons.ts";
import { locate, makeParents, statInside } from "../../system/disk.ts";
import { LeafReader } from "../capture/leaf-reader.ts";
import type { Files } from "../checkpoint.ts";
import { contentsToWrite, notOnThisMachine, notReconverted, type PlacedLeaf, replaceLeaf } from "../contents.ts";

/**
 * Changes the work files in `root` from `from` to `to`. Only what `from` has saved is overwritten or deleted. Returns
 * the paths that were left or could not be written. Running it again after a crash finishes the job.
 */
export async function applyFiles(checkout: Checkout, root: string, from: Files, to: Files): Promise<Skipped[]> {
  const changes = from.tree.changesTo(to.tree);
  const reader = await LeafReader.of(checkout, root, from.tree);
  const skipped: Skipped[] = [];
  const yielder = new Yielder();
  const isFolder = (path: BytePath) => statInside(root, path)?.isDirectory() === true;

  async function attempt(path: BytePath, act: () => Promise<string | undefined> | undefined): Promise<void> {
    if (yielder.isDue) await yielder.yield();
    try {
      const reason = await act();
      if (reason) skipped.push({ path, reason });
    } catch (error) {
      skipped.push({ path, reason: whyNotWritten(error) });
    }
  }

  /** Whether nothing at `path` would be lost, because it is absent or is one of `nodes`. */
  async function isSaved(path: BytePath, ...nodes: (Node | undefined)[]): Promise<boolean> {
    const stat = statInside(root, path);
    if (!stat || stat.isDirectory()) return !stat;
    const { leaf, problem } = await reader.read(path, stat);
    return !problem && nodes.some((node) => sameNode(node, leaf));
  }

  // Read-only folders are made writable for now, and get their modes back at the end.
  const folders = [...new Set(changes.flatMap(([path]) => [...ancestorsOf(path), path]))].sort();
  for (const path of folders) {
    const stat = statInside(root, path);
    const isClosed = stat?.isDirectory() && (stat.mode & 0o700) !== 0o700 && from.tree.get(path)?.kind === "folder";
    if (stat && isClosed) await attempt(path, () => void chmodSync(locate(root, path), stat.mode | 0o700));
  }

  for (const [path, wanted] of changes.toReversed()) {
    const was = from.tree.get(path);
    if (!was || was.kind === wanted?.kind || (isLeaf(was) && isLeaf(wanted))) continue;
    await attempt(path, async () => {
      if (was.kind === "folder" && isFolder(path)) removeIfEmpty(locate(root, path));
      else if (isLeaf(was) && statInside(root, path) && !isFolder(path)) {
        if (!(await isSaved(path, was))) return notSaved;
        unlinkSync(locate(root, path));
      }
      return undefined;
    });
  }
  crashPoint("restore_half_done");

  const leaves: PlacedLeaf[] = [];
  for (const [path, wanted] of changes) {
    if (isLeaf(wanted)) leaves.push([path, wanted]);
    if (wanted?.kind !== "folder" || isFolder(path)) continue;
    await attempt(path, async () => (makeParents(root, path) ? void mkdirSync(locate(root, path)) : notSaved));
  }
  for await (const [path, leaf, bytes] of contentsToWrite(checkout, root, to, leaves)) {
    await attempt(path, async () => {
      if (!bytes) return notReconverted;
      if (!(await isSaved(path, from.tree.get(path), leaf)) || !makeParents(root, path)) return notSaved;
      return void replaceLeaf(root, path, leaf, bytes);
    });
  }
  skipped.push(...(await notOnThisMachine(checkout, leaves)));

  for (const path of folders.toReversed()) {
    const [wanted, stat] = [to.tree.get(path), statInside(root, path)];
    if (wanted?.kind !== "folder" || !stat?.isDirectory() || stat.mode === wanted.mode) continue;
    await attempt(path, () => void chmodSync(locate(root, path), wanted.mode));
  }
  return skipped;
}

/** A folder that still holds ignored files stays. */
function removeIfEmpty(folder: string | Buffer): void {
  try {
    rmdirSync(folder);
  } catch (error) {
    if (systemCode(error) !== "ENOTEMPTY" && systemCode(error) !== "EEXIST") throw error;
  }
}
