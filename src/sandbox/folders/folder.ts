// A sandbox's folder is a cache of its latest checkpoint: written at first need, and again if it goes missing.
import { lstatSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { crashPoint } from "../../core/crash-point.ts";
import { notFound } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { BlobBatch } from "../../store/files/batch.ts";
import type { WrittenFolder } from "../../store/files/sandboxes.ts";
import { draftOf, type Files, filesOf } from "../checkpoints/checkpoint.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { reportSkipped } from "../checkpoints/skipped.ts";
import { followUserGit } from "../git/user/follow.ts";
import { claimRoot } from "../system/location.ts";
import { fillCheckout } from "./fill/checkout.ts";
import { reservePort } from "./port.ts";
import { runSetup } from "./setup.ts";
import { updateStaleFolder } from "./stale.ts";
import { temporaryFolder } from "./temporary.ts";

/** Whether the folder can be used as it is, without taking the lock. */
export const isReady = (sandbox: Sandbox): boolean => {
  const { hasFolder, record } = sandbox;
  return hasFolder && !record.written?.needsSetup && !record.pending && record.port !== null && !becomesStrict(sandbox);
};

/** A sandbox from before its host turned strict isolation on is strict from its first use there, for good. */
const becomesStrict = ({ isStrict, record }: Sandbox): boolean => isStrict && !record.isStrict && !record.here;

/** Makes the folder ready for use: written, with a port, and set up. */
export async function ensureFolder(lock: SandboxLock, signal?: AbortSignal): Promise<void> {
  if (becomesStrict(lock.sandbox)) await lock.commit({ isStrict: true });
  if (!lock.sandbox.hasFolder && !(await updateStaleFolder(lock))) await writeFolder(lock);
  for (const checkout of lock.sandbox.checkouts) await followUserGit(checkout);
  if (lock.sandbox.record.port === null) await reservePort(lock);
  if (lock.sandbox.record.written?.needsSetup) await runSetup(lock, signal);
}

async function writeFolder(lock: SandboxLock): Promise<void> {
  const { sandbox } = lock;
  const { runtime, record, folder } = sandbox;
  if (record.here) {
    const hint = phrase`Put it back, or continue in a new folder with ${action("fork")}.`;
    throw notFound(`This session works in ${folder}, which is gone.`, hint);
  }
  const parent = await lock.checkpoint();
  const blobs = new BlobBatch(runtime.store);
  const notes: string[] = [];
  const checkouts: Files[] = [];
  let isExact = !record.written?.needsSetup;
  claimRoot(runtime, record, sandbox.root);
  using temporary = temporaryFolder(sandbox);
  for (const checkout of sandbox.checkouts) {
    const root = join(temporary.path, checkout.record.dir);
    mkdirSync(root, { recursive: true });
    const filled = await fillCheckout(sandbox, checkout, root, filesOf(parent, checkout), blobs);
    isExact &&= filled.isExact;
    checkouts.push(filled.files);
    notes.push(...filled.notes);
    reportSkipped(checkout, filesOf(parent, checkout).state, filled.files.state);
  }
  crashPoint("folder_filled");

  for (const note of notes) runtime.caller.notify(note);
  if (record.written && !record.written.needsSetup) notes.unshift(rewrittenNote);
  const from = record.written?.needsSetup ? record.written.from : parent.id;
  const written: WrittenFolder = isExact
    ? { stamp: newId(), notes }
    : { stamp: newId(), notes, needsSetup: true, from };
  if (lstatSync(folder, { throwIfNoEntry: false })) {
    const found = `${folder}.found-${written.stamp}`;
    renameSync(folder, found); // Not ours, so not ours to delete.
    runtime.caller.notify(`Something else was in the place of the session's folder, and is now at ${found}.`);
  }
  // The commit comes before the rename, so a crash between the two leaves no folder, and it is written again.
  await lock.commit({ draft: draftOf(parent, checkouts, { blobs: blobs.waiting }), written });
  crashPoint("folder_recorded");
  renameSync(temporary.path, folder);
}

const rewrittenNote =
  "Your folder was written again from the last checkpoint. Caches are gone, and its absolute path may be another.";

/** Deletes a folder that the caller has saved. It is renamed first, so half a folder is never mistaken for edits. */
export function dropFolder(sandbox: Sandbox): void {
  if (sandbox.record.here || !sandbox.hasFolder) return;
  using temporary = temporaryFolder(sandbox);
  renameSync(sandbox.folder, temporary.path);
  crashPoint("folder_moved_out");
}
