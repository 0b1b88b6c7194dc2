import { BlobBatch } from "../../../store/files/batch.ts";
import { type LocalChange, localChanges } from "../../local/changes.ts";
import { LocalObjects } from "../../local/objects.ts";
import { scanLocal } from "../../local/scan.ts";
import { areaOf } from "../areas.ts";
import { type Checkpoint, type Files, filesOf } from "../checkpoint.ts";
import type { Sandbox } from "../sandbox.ts";

/** Stores again each local root of which the home has lost any part. `checkpoint` is what the folder holds now. */
export async function storeLostObjects(sandbox: Sandbox, checkpoint: Checkpoint): Promise<void> {
  const objects = await LocalObjects.open(sandbox.runtime, new BlobBatch(sandbox.runtime.store));
  for (const checkout of sandbox.checkouts) {
    const { tree } = filesOf(checkpoint, checkout);
    for (const [kind, all] of [
      ["ignored", tree.localRoots()],
      ["nested git", tree.nestedGits()],
    ] as const) {
      const roots = new Map([...all].filter(([, { place }]) => place === "home"));
      // A scan checks only a root's top, which is not enough before deleting a folder that may hold the last copy.
      const { changes, missing } = await localChanges(objects, new Map(), roots);
      const lacking = changes.filter(({ to }) => to?.type === "file" && !objects.home.partsOf(to.blob));
      const lost = [...new Set([...missing, ...lacking.map(({ root }) => root)])];
      if (lost.length === 0) continue;
      const area = await areaOf(checkout, checkout.folder, kind);
      const inHome = { ...area.settings, limits: { ...area.settings.limits, databaseBytes: 0 } };
      await scanLocal({ ...area, settings: inHome }, objects, lost, { previous: new Map() });
    }
  }
  await objects.sync();
}

/** Whether `changes` would replace or delete a file of `now` that the home has lost. */
export function replacesLost(objects: LocalObjects, { tree }: Files, changes: readonly LocalChange[]): boolean {
  const roots = tree.localRoots();
  return changes.some(
    ({ root, from }) => from?.type === "file" && roots.get(root)?.place === "home" && !objects.home.partsOf(from.blob),
  );
}
