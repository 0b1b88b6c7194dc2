import { lstatSync, renameSync } from "node:fs";
import { crashPoint } from "../../core/crash-point.ts";
import { toText } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import { listSome, listWithReasons } from "../../core/text/text.ts";
import { previewCheckpoint, save } from "../checkpoints/capture/capture.ts";
import { storeLostObjects } from "../checkpoints/capture/lost-objects.ts";
import { type Checkpoint, filesOf } from "../checkpoints/checkpoint.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { type Activity, type Survey, surveyAgainAtRest, surveyFolder } from "../system/activity.ts";
import { type FolderUser, processesUsing } from "../system/open-files.ts";
import { clearPrivateFolders } from "./commands/strict.ts";
import { temporaryFolder } from "./temporary.ts";
import { unsavedIn } from "./unsaved.ts";

export interface Freed {
  readonly freed: boolean;
  readonly bytes: number;
  /** The deleted paths that are in no checkpoint: caches, and with `force`, skipped data. */
  readonly dropped: readonly string[];
}

export interface Kept {
  /** `present` means that a process only has its working directory there. */
  readonly kept: "unsaved" | "writing" | "present";
  /** Completes the sentence "The folder…". */
  readonly why: string;
}

export interface FreeOptions {
  /** Gives up unsaved data, and ignores a process that only has its working directory there. A writer still counts. */
  readonly force?: boolean;
  /** Whether one of our runs has just ended there. That explains recent changes, so there is no wait for them to stop. */
  readonly afterRun?: boolean;
  /** What `watchFolders` saw there a moment ago. */
  readonly activity?: Activity;
}

const nothing: Freed = { freed: false, bytes: 0, dropped: [] };

export const isFreeable = ({ record, hasFolder }: Sandbox): boolean => !record.here && hasFolder;

/** Deletes the folder after a last checkpoint. It stays if it holds unsaved data, or a program is using it. */
export async function freeFolder(lock: SandboxLock, options: FreeOptions = {}): Promise<Freed | Kept> {
  const { sandbox } = lock;
  const { written } = sandbox.record;
  if (!written || !isFreeable(sandbox)) return nothing;
  const { force = false, activity = { users: await processesUsing(sandbox.folder) } } = options;
  const inUse = reasonToKeep(activity, sandbox.folder, force);
  if (inUse) return inUse;

  const saved = await saveWhenIdle(lock, options);
  if ("kept" in saved) return saved;
  const { checkpoint, survey } = saved;
  const outcome = outcomeOf(sandbox, checkpoint, survey, force);
  if ("kept" in outcome) return outcome;

  await storeLostObjects(sandbox, checkpoint);
  // In this order a crash leaves a missing folder, which is routine, and never a folder that the record disowns.
  const disturbed = await dropIfUndisturbed(sandbox, survey, force);
  if (disturbed) return disturbed;
  crashPoint("folder_dropped");
  clearPrivateFolders(sandbox);
  await lock.commit({ written: { ...written, freed: true }, port: null });
  return outcome;
}

/** What `freeFolder` would do now, unforced. It stores nothing, so it needs no lock. */
export async function previewFreeing(sandbox: Sandbox, activity: Activity): Promise<Freed | Kept> {
  if (!isFreeable(sandbox)) return nothing;
  return (
    reasonToKeep(activity, sandbox.folder, false) ??
    outcomeOf(sandbox, await previewCheckpoint(sandbox), await surveyFolder(sandbox.folder), false)
  );
}

function outcomeOf(sandbox: Sandbox, checkpoint: Checkpoint, { bytes }: Survey, force: boolean): Freed | Kept {
  const unsaved = unsavedIn(sandbox, checkpoint);
  if (unsaved.length > 0 && !force)
    return { kept: "unsaved", why: `holds what no checkpoint does: ${listWithReasons(unsaved)}` };
  const unstored = sandbox.checkouts.flatMap((checkout) =>
    filesOf(checkpoint, checkout).tree.pathsOf("ignored").map(checkout.display),
  );
  return { freed: true, bytes, dropped: [...new Set([...unstored, ...unsaved.map(({ path }) => path)])].sort() };
}

/** Saves a checkpoint, and returns it with a survey that held true from before the save until after it. */
async function saveWhenIdle(
  lock: SandboxLock,
  { afterRun }: FreeOptions,
): Promise<{ checkpoint: Checkpoint; survey: Survey } | Kept> {
  const { folder } = lock.sandbox;
  // Saving can itself change the folder, by repairing its link to git, so it gets a second try.
  for (let attempt = 1; ; attempt++) {
    const [startedAtMs, before] = [Date.now(), await surveyFolder(folder)];
    const later = afterRun ? before : await surveyAgainAtRest(folder, before, startedAtMs);
    if (later.signature !== before.signature) return stillChanging(later.lastChange.path);
    const checkpoint = await save(lock);
    const survey = await surveyFolder(folder);
    if (survey.signature === before.signature) return { checkpoint, survey };
    if (attempt === 2) return stillChanging(survey.lastChange.path);
  }
}

/**
 * A program can start writing at any moment up to the rename, and none can find the folder after it. So only a check
 * after the rename is conclusive. The earlier checks keep a writer from finding its folder missing for a moment.
 */
async function dropIfUndisturbed(sandbox: Sandbox, saved: Survey, force: boolean): Promise<Kept | undefined> {
  const temporary = temporaryFolder(sandbox);
  renameSync(sandbox.folder, temporary.path);
  crashPoint("folder_moved_out");
  let isUndisturbed = false;
  try {
    // Processes come first: one that writes and closes its file before it can be seen still shows in the survey.
    const inUse = reasonToKeep({ users: await processesUsing(temporary.path) }, temporary.path, force);
    if (inUse) return inUse;
    const { signature, lastChange } = await surveyFolder(temporary.path);
    isUndisturbed = signature === saved.signature;
    return isUndisturbed ? undefined : stillChanging(lastChange.path);
  } finally {
    if (isUndisturbed) temporary[Symbol.dispose]();
    else putBack(sandbox, temporary.path);
  }
}

function putBack({ folder, runtime }: Sandbox, movedTo: string): void {
  // A writer that found its folder missing may have made a new one.
  const found = lstatSync(folder, { throwIfNoEntry: false }) && `${folder}.found-${newId()}`;
  if (found) renameSync(folder, found);
  renameSync(movedTo, folder);
  if (found)
    runtime.caller.notify(`What a program wrote while the session's folder was moved aside is now at ${found}.`);
}

function reasonToKeep({ users, changing }: Activity, folder: string, force: boolean): Kept | undefined {
  const name = ({ command, pid, writing }: FolderUser) => {
    const paths = writing.map((path) => path.slice(folder.length + 1));
    const how = paths.length > 0 ? `writing ${listSome(paths, 3)}` : "whose working directory is in it";
    return `${command} (process ${pid}, ${how})`;
  };
  const why = `is in use by ${listSome(users.map(name))}`;
  if (users.some(({ writing }) => writing.length > 0)) return { kept: "writing", why };
  if (changing !== undefined) return stillChanging(changing);
  return users.length > 0 && !force ? { kept: "present", why } : undefined;
}

const stillChanging = (path: string): Kept => ({
  kept: "writing",
  why: path ? `is still changing, at ${toText(path)}` : "is still changing",
});
