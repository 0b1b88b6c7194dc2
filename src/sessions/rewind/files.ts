// The file side of a rewind: the preview, the early checks, and the rewind itself.

import { existsSync, readdirSync } from "node:fs";
import { busy } from "../../core/errors.ts";
import { type TimeSpan, toBytePath, toText } from "../../core/files.ts";
import { listSome } from "../../core/text/text.ts";
import { endAgentsCommands } from "../../drivers/terminal/recover.ts";
import { stopBackgroundCommands } from "../../exec/commands/recover.ts";
import { holdFolder } from "../../runs/leases.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { previewCheckpoint, save } from "../../sandbox/checkpoints/capture/capture.ts";
import { replacesLost, storeLostObjects } from "../../sandbox/checkpoints/capture/lost-objects.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock, Transact } from "../../sandbox/checkpoints/lock.ts";
import { restorePlans } from "../../sandbox/checkpoints/restore/restore.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { withCompanions } from "../../sandbox/local/classes.ts";
import { LocalObjects } from "../../sandbox/local/objects.ts";
import { awaitingServices, pauseServices } from "../../sandbox/services/control.ts";
import { processesUsing } from "../../sandbox/system/open-files.ts";
import { checkConfirmed } from "./consent.ts";
import { type CheckoutPlan, type FilesRewind, type FilesRewound, leftAlone, planRewind } from "./plan.ts";
import { checkAlone } from "./shared-sandbox.ts";

export async function previewRewind(rewind: FilesRewind) {
  const objects = await LocalObjects.open(rewind.sandbox.runtime);
  return planRewind(rewind, objects, await previewCheckpoint(rewind.sandbox, objects));
}

/**
 * Throws what `rewindFiles` would refuse, and changes nothing. `mayBeOurs` says that a program which is writing in the
 * folder may be one that the rewind will stop.
 */
export async function checkFiles(rewind: FilesRewind, { mayBeOurs }: { mayBeOurs: boolean }): Promise<void> {
  const { record, folder, hasFolder } = rewind.sandbox;
  const hasWriters =
    hasFolder && !mayBeOurs && (await processesUsing(folder)).some(({ writing }) => writing.length > 0);
  // Nothing else can refuse the rewind of a sandbox's own folder, so it needs no scan.
  if (!record.here && !hasWriters) return;
  const { plans, result } = await previewRewind(rewind);
  if (hasWriters) for (const each of plans) await checkNotInUse(rewind, each);
  checkConfirmed(rewind, result.overwrites);
}

/** Whether a command that any of our processes started there may still be running. Its `.pid` file goes when it ends. */
export const hasCommands = ({ outputFolder }: Sandbox): boolean =>
  existsSync(outputFolder) && readdirSync(outputFolder).some((name) => name.endsWith(".pid"));

/** How a change of the files is recorded in the conversation. */
export interface Recording {
  /** Commits that record together with the files. */
  readonly transact: Transact;
  readonly warnings: readonly string[];
}

/**
 * `undone` are the times whose changes are being undone. `prepareRecording` is called once the folder is saved and
 * nothing can refuse, and must see to it that an entry names what is about to be replaced.
 */
export async function rewindFiles(
  rewind: FilesRewind,
  undone: readonly TimeSpan[],
  prepareRecording: (lock: SandboxLock, planned: FilesRewound) => Promise<Recording>,
): Promise<FilesRewound> {
  const { runtime, record, folder } = rewind.sandbox;
  await using _ = record.here ? await holdFolder(runtime, folder) : undefined;
  await using _services = awaitingServices(rewind.sandbox);
  await using lock = await lockSandbox(runtime, record.id);
  await checkAlone(runtime.store.db, rewind.session, rewind.target.id); // Again, now that nobody else can change a file.
  await Promise.all([stopBackgroundCommands(lock.sandbox), pauseServices(lock)]);
  await endAgentsCommands(runtime, rewind.session.id);
  const now = await save(lock);
  const objects = await LocalObjects.open(runtime);
  const { plans, result } = await planRewind({ ...rewind, sandbox: lock.sandbox }, objects, now);
  if (lock.sandbox.hasFolder) for (const each of plans) await checkNotInUse(rewind, each);
  checkConfirmed(rewind, result.overwrites);
  const deletesLastCopy = plans.some(({ checkout, local }) => replacesLost(objects, filesOf(now, checkout), local));
  if (deletesLastCopy && lock.sandbox.hasFolder) await storeLostObjects(lock.sandbox, now);
  const { transact, warnings } = await prepareRecording(lock, result);

  const unwritten = await restorePlans(lock, now, plans, { author: "rewind", undone, transact });
  const newlyLeft = unwritten.filter(({ path }) => !result.skipped.includes(toText(path)));
  const left = new Set(newlyLeft.map(({ path }) => toText(path)));
  return {
    ...result,
    changed: result.changed.filter((path) => !left.has(path)),
    changedLocal: result.changedLocal.filter((path) => !left.has(path)),
    skipped: [...result.skipped, ...left],
    warnings: [...warnings, ...result.warnings, ...leftAlone(newlyLeft, toText)],
  };
}

/** A program would keep writing to a file that has been replaced, and a database would be left torn. */
async function checkNotInUse({ operation }: FilesRewind, { checkout, local }: CheckoutPlan): Promise<void> {
  if (local.length === 0) return;
  const changing = new Set(local.map(({ path }) => path));
  for (const { command, pid, writing } of await processesUsing(checkout.folder)) {
    const open = writing.map((path) => toBytePath(path.slice(checkout.folder.length + 1)));
    const inUse = open.filter((path) => withCompanions(path).some((each) => changing.has(each)));
    if (inUse.length === 0) continue;
    const names = listSome(inUse.map(checkout.display));
    const message = `${command} (process ${pid}) has ${names} open for writing, and the ${operation} would replace that.`;
    throw busy(`${message} Nothing was changed.`, `Stop that program, then ${operation} again. Or fork instead.`);
  }
}
