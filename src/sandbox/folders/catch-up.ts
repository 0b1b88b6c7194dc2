import { lstatSync } from "node:fs";
import { toText } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import { listSome } from "../../core/text.ts";
import { changedLocalPaths, changedPaths } from "../checkpoints/changes.ts";
import { type Files, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import { finishRestore } from "../checkpoints/restore.ts";
import { elsewhere } from "../checkpoints/runner.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { scan } from "../checkpoints/scan.ts";
import { ensureGitDir } from "../git/git-dir.ts";
import { readHead } from "../git/head.ts";
import { LocalObjects } from "../local/objects.ts";

/**
 * Brings a folder that this runner had earlier up to the sandbox's checkpoint. False if
 * there is none, or it holds work that no checkpoint has. It is then set aside when the new one is written.
 */
export async function catchUp(lock: SandboxLock): Promise<boolean> {
  const { sandbox } = lock;
  const { written, here, pending } = sandbox.record;
  if (here && sandbox.isElsewhere) throw elsewhere(sandbox);
  const from = written?.behind?.[sandbox.host.store.runnerId];
  if (!written || !from || pending || !(await isUntouched(sandbox, from))) return false;

  const objects = await LocalObjects.open(sandbox.host);
  const lacksFiles = (await lock.checkpoint()).checkouts.some(
    ({ state, tree }) => state.partial || [...tree.localRoots().values()].some((root) => !objects.has(root)),
  );
  const { stamp, notes } = sandbox.isElsewhere ? { stamp: newId(), notes: [] } : written;
  const setup = { needsSetup: true, from: written.from ?? sandbox.record.checkpointId } as const;
  const restore = { kind: "restore", from } as const;
  await lock.commit({
    written: { stamp, notes, ...(lacksFiles || written.needsSetup ? setup : {}) },
    pending: restore,
  });
  const left = await finishRestore(lock, restore);
  if (left.length > 0) {
    const names = listSome(left.map(({ path, reason }) => `${toText(path)} (${reason})`));
    sandbox.host.notify(`Missing from this folder, or older than they were: ${names}.`);
  }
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
