import { cpSync, existsSync, lstatSync } from "node:fs";
import { allChanged } from "../../core/file-changes.ts";
import { type BytePath, type CheckoutState, toText } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import { listWithReasons } from "../../core/text/text.ts";
import { readCheckouts, readCheckpointChain, type StoredCheckout } from "../../store/files/checkpoints.ts";
import type { RestoreScope } from "../../store/files/sandboxes.ts";
import { scan } from "../checkpoints/capture/scan.ts";
import { changesBetween } from "../checkpoints/changes.ts";
import { type Checkpoint, type Files, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import { haveRefsChanged } from "../checkpoints/git/git-state.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import { localChangesOf } from "../checkpoints/restore/plan.ts";
import { finishRestore } from "../checkpoints/restore/restore.ts";
import { onOtherRunner } from "../checkpoints/runner.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { ensureGitDir } from "../git/git-dir.ts";
import { readHead } from "../git/head.ts";
import { looksSecret } from "../local/classes.ts";
import { LocalObjects } from "../local/objects.ts";
import { unsavedIn } from "./unsaved.ts";

/** Updates this runner's stale folder to the sandbox's checkpoint. False if there is none that can be updated. */
export async function updateStaleFolder(lock: SandboxLock): Promise<boolean> {
  const { sandbox } = lock;
  const { written, here, pending } = sandbox.record;
  if (here && sandbox.isElsewhere) throw onOtherRunner(sandbox);
  const from = written?.behind?.[sandbox.runtime.store.runnerId];
  if (!written || !from || pending) return false;
  await keepUnsavedRefs(sandbox, from);
  // A folder that holds work which no checkpoint has is set aside when the new one is written.
  if (!(await scanIfUnchanged(sandbox, from))) return false;

  const objects = await LocalObjects.open(sandbox.runtime);
  const lacksFiles = (await lock.checkpoint()).checkouts.some(
    ({ state, tree }) => state.partial || [...tree.localRoots().values()].some((root) => !objects.has(root)),
  );
  const { stamp, notes } = sandbox.isElsewhere ? { stamp: newId(), notes: [] } : written;
  const setup = { needsSetup: true, from: written.from ?? sandbox.record.checkpointId } as const;
  const restore = { kind: "restore", from, scopes: await unseenElsewhere(sandbox, objects, from) } as const;
  await lock.commit({
    written: { stamp, notes, ...(lacksFiles || written.needsSetup ? setup : {}) },
    pending: restore,
  });
  const left = await finishRestore(lock, restore);
  if (left.length > 0) {
    const names = listWithReasons(left, { display: toText });
    sandbox.runtime.caller.notify(`Missing from this folder, or older than they were: ${names}.`);
  }
  return true;
}

/** Keeps a copy of the git directory, which is about to be replaced, if a stash or a branch was made there by hand. */
async function keepUnsavedRefs(sandbox: Sandbox, checkpointId: string): Promise<void> {
  const then = await loadCheckpoint(sandbox, checkpointId);
  for (const checkout of sandbox.checkouts) {
    if (!(await haveRefsChanged(checkout, filesOf(then, checkout).state))) continue;
    const kept = `${checkout.gitDir}-found-${checkpointId}`;
    if (existsSync(kept)) continue;
    cpSync(checkout.gitDir, kept, { recursive: true, verbatimSymlinks: true });
    sandbox.runtime.caller.notify(
      `A stash or a branch here was in no checkpoint. That git directory is kept as ${kept}.`,
    );
  }
}

/**
 * A machine that lacked a local path may have created a new one of that name. It never saw this machine's files there,
 * so their absence from the checkpoint is no deletion, and its `.env` is no edit of this one.
 */
async function unseenElsewhere(sandbox: Sandbox, objects: LocalObjects, fromId: string): Promise<RestoreScope[]> {
  const { db } = sandbox.runtime.store;
  const [from, to] = [await loadCheckpoint(sandbox, fromId), await loadCheckpoint(sandbox)];
  const chain = await readCheckpointChain(db, to.id);
  const since: StoredCheckout[][] = [];
  for (const { id } of chain.slice(chain.findIndex((link) => link.id === fromId) + 1))
    since.push(await readCheckouts(db, id));

  const scopes: RestoreScope[] = [];
  for (const checkout of sandbox.checkouts) {
    const files = { from: filesOf(from, checkout), to: filesOf(to, checkout) };
    const remade = new Set(since.flatMap((each) => lackedIn(each[checkout.position]?.state)));
    for (const path of lackedIn(files.to.state)) remade.delete(path);
    const changes = remade.size > 0 ? (await localChangesOf(objects, files)).changes : [];
    const unseen = changes.filter(
      ({ path, root, from, to }) => remade.has(root) && files.to.tree.get(root) && from && (!to || looksSecret(path)),
    );
    scopes.push({ skipped: [], theirs: unseen.map(({ path }) => path) });
  }
  return scopes;
}

const lackedIn = (state: CheckoutState | undefined): BytePath[] =>
  state?.skipped?.flatMap(({ path, local, unwritten }) => (local && unwritten ? path : [])) ?? [];

/** Whether the stale folder is as the checkpoint has it and holds no skipped data, so that deleting it loses nothing. */
export async function isAllSaved(sandbox: Sandbox, checkpointId: string): Promise<boolean> {
  const found = await scanIfUnchanged(sandbox, checkpointId);
  return found !== undefined && unsavedIn(sandbox, found).length === 0;
}

/** Scans this machine's folder. Returns undefined if it is missing, or differs from the checkpoint. */
async function scanIfUnchanged(sandbox: Sandbox, checkpointId: string): Promise<Checkpoint | undefined> {
  if (!lstatSync(sandbox.folder, { throwIfNoEntry: false })?.isDirectory()) return undefined;
  const then = await loadCheckpoint(sandbox, checkpointId);
  const now: Files[] = [];
  for (const checkout of sandbox.checkouts) {
    const files = filesOf(then, checkout);
    await ensureGitDir(checkout, files.state);
    if ((await readHead(checkout, files.state)).head !== files.state.head) return undefined;
    now.push(await scan(checkout, checkout.folder, files, {}));
  }
  const found = { id: checkpointId, checkouts: now };
  const changes = allChanged(changesBetween(sandbox, then, found));
  return changes.length === 0 ? found : undefined;
}
