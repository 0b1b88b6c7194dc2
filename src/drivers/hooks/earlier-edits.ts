import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";
import { allChanged } from "../../core/file-changes.ts";
import { previewCheckpoint } from "../../sandbox/checkpoints/capture/capture.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";

/** The absolute paths of the files that differ from the latest checkpoint, and were last changed before the time `until`. */
export async function editsBefore(sandbox: Sandbox, until: number): Promise<string[]> {
  const changes = changesBetween(sandbox, await loadCheckpoint(sandbox), await previewCheckpoint(sandbox));
  return allChanged(changes)
    .map((path) => join(sandbox.folder, path))
    .filter((path) => {
      const stat = lstatSync(path, { throwIfNoEntry: false });
      // A folder's time says nothing of what lies deeper in it.
      return !stat?.isDirectory() && (stat?.ctimeMs ?? deletedAt(path)) < until;
    });
}

/** The latest time at which a path can have been deleted: that of the nearest folder above it. */
const deletedAt = (path: string): number =>
  lstatSync(dirname(path), { throwIfNoEntry: false })?.ctimeMs ?? deletedAt(dirname(path));
