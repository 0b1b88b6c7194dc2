// A sandbox's folder is a cache of its latest checkpoint: written at first need, and again if it goes missing.

import { lstatSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { crashPoint } from "../../core/crash-point.ts";
import { OffshootError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { clip, wellFormed } from "../../core/text.ts";
import { capture, reportSkipped } from "../checkpoints/capture.ts";
import { draftOf, type Files, filesOf } from "../checkpoints/checkpoint.ts";
import { BlobBatch } from "../checkpoints/leaf-reader.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { discardAside } from "../git/aside.ts";
import { claimRoot } from "../system/location.ts";
import { catchUp } from "./catch-up.ts";
import { fillCheckout } from "./fill.ts";
import { ignoredSourceOf } from "./ignored-source.ts";
import { commandPlace } from "./place.ts";
import { reservePort } from "./port.ts";
import { transientFolder } from "./transient.ts";

export const setupTimeoutMs = 30 * 60_000;
const setupChars = 1000;

/** Whether the folder can be used as it is, with no need of the lock. */
export const isReady = ({ hasFolder, record }: Sandbox): boolean =>
  hasFolder && !record.written?.needsSetup && !record.pending && record.port !== null;

/** Makes the folder ready for use: written, with a port, and set up. */
export async function ensureFolder(lock: SandboxLock, signal?: AbortSignal): Promise<void> {
  if (!lock.sandbox.hasFolder && !(await catchUp(lock))) await writeFolder(lock);
  if (lock.sandbox.record.port === null) await reservePort(lock);
  if (lock.sandbox.record.written?.needsSetup) await runSetup(lock, signal);
}

async function writeFolder(lock: SandboxLock): Promise<void> {
  const { sandbox } = lock;
  const { host, record, folder } = sandbox;
  if (record.here) {
    const hint = "Put it back, or carry on in a new folder with 'offshoot fork'.";
    throw new OffshootError("not_found", `This session works in ${folder}, which is gone.`, hint);
  }
  const parent = await lock.checkpoint();
  const blobs = new BlobBatch(host.store);
  const notes: string[] = [];
  const checkouts: Files[] = [];
  claimRoot(host, record, sandbox.root);
  using temporary = transientFolder(sandbox);
  for (const checkout of sandbox.checkouts) {
    const root = join(temporary.path, checkout.record.dir);
    mkdirSync(root, { recursive: true });
    const source = await ignoredSourceOf(sandbox, checkout);
    const filled = await fillCheckout(checkout, root, filesOf(parent, checkout), { source, blobs });
    checkouts.push(filled.files);
    notes.push(...filled.notes);
    reportSkipped(checkout, filesOf(parent, checkout).state, filled.files.state);
  }
  crashPoint("folder_filled");

  for (const note of notes) host.notify(note);
  // The first writing needs no remark. A later one loses what no checkpoint holds.
  if (record.written && !record.written.needsSetup) notes.unshift(rewritten);
  const written = { stamp: newId(), notes, needsSetup: true as const };
  if (lstatSync(folder, { throwIfNoEntry: false })) {
    const found = `${folder}.found-${written.stamp}`;
    renameSync(folder, found); // Not ours, so not ours to delete.
    host.notify(`Something else was in the place of the session's folder, and is now at ${found}.`);
  }
  // Committed before the rename: a crash between the two leaves no folder, and it is written again.
  await lock.commit({ draft: draftOf(parent, checkouts, blobs.waiting), written });
  crashPoint("folder_recorded");
  renameSync(temporary.path, folder);
  for (const checkout of sandbox.checkouts)
    for (const path of filesOf(parent, checkout).tree.pathsOf("repository")) discardAside(checkout, path);
}

const rewritten =
  "Your folder was written again from the last checkpoint. Ignored files, such as build output and installed packages, may be missing or different.";

async function runSetup(lock: SandboxLock, signal?: AbortSignal): Promise<void> {
  const { sandbox } = lock;
  const { host } = sandbox;
  const { stamp = newId(), notes = [] } = sandbox.record.written ?? {};
  const failures: string[] = [];
  let hasRun = false;
  for (const { record } of sandbox.checkouts) {
    const command = await host.setupCommand(record.repository);
    if (!command) continue;
    hasRun = true;
    const what = record.dir ? `setup command of ${record.dir}` : "setup command";
    host.notify(`Running the ${what}: ${command}`);
    const place = { ...(await commandPlace(sandbox, { network: true })), folder: join(sandbox.folder, record.dir) };
    const result = await host.commands.run(place, command, { id: newId(), timeoutMs: setupTimeoutMs, signal });
    signal?.throwIfAborted();
    const how = result.ending === "exited" ? `exit code ${result.exitCode}` : "it ran out of time";
    if (result.exitCode !== 0) failures.push(`The ${what} failed (${how}): ${command}\n${endsOf(result.output)}`);
  }
  for (const note of failures) host.notify(note);
  const draft = hasRun ? await capture(lock) : undefined;
  await lock.commit({ draft, written: { stamp, notes: [...notes, ...failures] } });
}

/** Some programs give the cause first, and some last. */
const endsOf = (output: string) =>
  output.length > 2 * setupChars ? `${clip(output, setupChars)}\n${wellFormed(output.slice(-setupChars))}` : output;

/** Deletes the folder. The caller has saved it. It goes all at once, so half a folder is never taken for edits. */
export function dropFolder(sandbox: Sandbox): void {
  if (sandbox.record.here || !sandbox.hasFolder) return;
  using doomed = transientFolder(sandbox);
  renameSync(sandbox.folder, doomed.path);
  crashPoint("folder_moved_out");
}
