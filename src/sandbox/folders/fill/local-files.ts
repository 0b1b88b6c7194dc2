import { rmSync } from "node:fs";
import { ancestorsOf, type BytePath, isLeaf, isWithin, type Skipped } from "../../../core/files.ts";
import { areaOf } from "../../checkpoints/areas.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import { withUnwritten } from "../../checkpoints/skipped.ts";
import type { Checkout } from "../../git/checkout.ts";
import { writeLocal } from "../../local/apply.ts";
import { localChanges } from "../../local/changes.ts";
import type { LocalObjects } from "../../local/objects.ts";
import { notStored } from "../../local/reasons.ts";
import { locate, removeFolder, statInside } from "../../system/disk.ts";
import type { StartingFiles } from "./starting-files.ts";

/** Writes local files and each nested `.git` into a new folder that has its work files. Adds the `starting` files. */
export async function fillLocal(
  checkout: Checkout,
  root: string,
  files: Files,
  { objects, starting }: { objects: LocalObjects; starting: StartingFiles["roots"] },
): Promise<{ files: Files; missing: Skipped[] }> {
  const isFree = (path: BytePath) =>
    (files.tree.get(path)?.kind ?? "ignored") === "ignored" &&
    !ancestorsOf(path).some((above) => isLeaf(files.tree.get(above)));
  const tree = files.tree.with([...starting].filter(([path]) => isFree(path)));
  const roots = new Map([...tree.localRoots(), ...tree.nestedGits()]);

  const planned = await localChanges(objects, new Map(), roots);
  const left = await writeLocal(await areaOf(checkout, root), objects, planned.changes, { isNew: true });
  const lacking = new Set(left.flatMap(({ path, reason }) => (reason === notStored ? path : [])));
  const lost = new Set([
    ...planned.missing,
    ...planned.changes.flatMap((each) => (lacking.has(each.path) ? each.root : [])),
  ]);
  // A root is written whole or not at all.
  for (const path of lost) {
    if (statInside(root, path)?.isDirectory()) removeFolder(root, path);
    else if (statInside(root, path)) rmSync(locate(root, path));
  }
  const missing = [
    ...Array.from(lost, (path): Skipped => ({ path, reason: notStored, local: true })),
    ...left.filter(({ path }) => !isWithin(lost, path)),
  ];
  // Whatever the ignore rules of this checkpoint say, a local file is not work.
  const keptLocal = [...(files.state.keptLocal ?? []), ...tree.localRoots().keys()];
  return { files: withUnwritten({ tree, state: { ...files.state, keptLocal, growth: undefined } }, missing), missing };
}
