import { crashPoint } from "../../core/crash-point.ts";
import { save } from "../checkpoints/capture.ts";
import { type Checkpoint, filesOf } from "../checkpoints/checkpoint.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { copyAside } from "../git/aside.ts";
import { sizeOfFolder } from "../system/disk.ts";
import { dropFolder } from "./folder.ts";
import { straysIn } from "./strays.ts";

export interface Freed {
  /** False if there was no folder to free, or it had to stay. */
  readonly freed: boolean;
  readonly bytes: number;
  /** What went with the folder and is in no checkpoint: ignored paths, and skipped files if it was forced. */
  readonly dropped: readonly string[];
}

/** Deletes the folder after a last checkpoint. Unless forced, it stays for the sake of skipped files, which are `kept`. */
export async function freeFolder(
  lock: SandboxLock,
  { force }: { force: boolean },
): Promise<Freed & { kept: string[] }> {
  const { sandbox } = lock;
  const { written, here, id } = sandbox.record;
  const nothing = { freed: false, bytes: 0, dropped: [], kept: [] };
  if (!written || here || !sandbox.hasFolder) return nothing;
  await sandbox.host.commands.endBackground(id);
  const checkpoint = await save(lock);

  const parts = sandbox.checkouts.map((checkout) => ({ checkout, ...filesOf(checkpoint, checkout) }));
  const skipped = skippedIn(sandbox, checkpoint);
  if (skipped.length > 0 && !force)
    return { ...nothing, kept: skipped.map(({ path, reason }) => `${path} (${reason})`) };

  const ignored = parts.flatMap(({ checkout, tree }) => [...tree.ignored()].map((path) => checkout.display(path)));
  const bytes = sizeOfFolder(sandbox.folder);
  for (const { checkout, tree } of parts) for (const path of tree.pathsOf("repository")) copyAside(checkout, path);
  // In this order a crash leaves a folder that is missing, which is an everyday thing, and never one that is not ours.
  dropFolder(sandbox);
  crashPoint("folder_dropped");
  await lock.commit({ written: { ...written, freed: true }, port: null });
  return { freed: true, bytes, dropped: [...ignored, ...skipped.map(({ path }) => path)].sort(), kept: [] };
}

/** What is only in the folder, and is not ignored: the checkpoint does not hold it, and so no merge lands it. */
export function skippedIn(sandbox: Sandbox, checkpoint: Checkpoint): { path: string; reason: string }[] {
  const inCheckouts = sandbox.checkouts.flatMap((checkout) =>
    (filesOf(checkpoint, checkout).state.skipped ?? [])
      .filter(({ unwritten }) => !unwritten)
      .map(({ path, reason }) => ({ path: checkout.display(path), reason })),
  );
  return [...inCheckouts, ...straysIn(sandbox).map((path) => ({ path, reason: "in no checkout" }))];
}
