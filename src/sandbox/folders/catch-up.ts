import { lstatSync } from "node:fs";
import { newId } from "../../core/ids.ts";
import { changedLocalPaths, changedPaths } from "../checkpoints/changes.ts";
import { type Files, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import { finishRestore } from "../checkpoints/restore.ts";
import { elsewhere } from "../checkpoints/runner.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { scan } from "../checkpoints/scan.ts";
import { ensureGitDir } from "../git/git-dir.ts";
import { readHead } from "../git/head.ts";

/**
 * Brings a folder that this runner had earlier up to the sandbox's checkpoint, which keeps its ignored files. False if
 * there is none, or it holds work that no checkpoint has. It is then set aside when the new one is written.
 */
export async function catchUp(lock: SandboxLock): Promise<boolean> {
  const { sandbox } = lock;
  const { written, here, pending } = sandbox.record;
  if (here && sandbox.isElsewhere) throw elsewhere(sandbox);
  const from = written?.behind?.[sandbox.host.store.runnerId];
  if (!written || !from || pending || !(await isUntouched(sandbox, from))) return false;

  const { stamp, notes, needsSetup } = sandbox.isElsewhere
    ? { stamp: newId(), notes: [], needsSetup: true as const }
    : written;
  await lock.commit({ written: { stamp, notes, needsSetup }, pending: { kind: "restore", from } });
  await finishRestore(lock, from);
  return true;
}

/** Whether the folder on this machine is there, and is just as the checkpoint has it. */
export async function isUntouched(sandbox: Sandbox, checkpointId: string): Promise<boolean> {
  if (!lstatSync(sandbox.folder, { throwIfNoEntry: false })?.isDirectory()) return false;
  const then = await loadCheckpoint(sandbox, checkpointId);
  const now: Files[] = [];
  for (const checkout of sandbox.checkouts) {
    const files = filesOf(then, checkout);
    await ensureGitDir(checkout, files.state);
    if ((await readHead(checkout, files.state)).head !== files.state.head) return false;
    now.push(await scan(checkout, checkout.folder, files, {}));
  }
  const found = { id: checkpointId, checkouts: now };
  return changedPaths(sandbox, then, found).length === 0 && changedLocalPaths(sandbox, then, found).length === 0;
}
