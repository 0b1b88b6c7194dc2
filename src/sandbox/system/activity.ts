// Whether a program is at work in a folder. A program that reopens its file for each line holds nothing open
// between lines, so the only sign of it is that the folder changes.
import { createHash } from "node:crypto";
import { lstatSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Yielder } from "../../core/async/event-loop.ts";
import { type BytePath, childOf } from "../../core/files.ts";
import { locate, namesIn } from "./disk.ts";
import { type FolderUser, listOpenFiles, usersOf } from "./open-files.ts";

/** A folder is at rest once nothing in it has changed for this long. The time spans a loop that writes once a second. */
export const restMs = 1500;

export interface Survey {
  /** The signature differs after any path is written, added or removed, and survives a rename of the folder itself. */
  readonly signature: string;
  readonly bytes: number;
  readonly lastChange: { readonly path: BytePath; readonly atMs: number };
}

/** A survey costs one stat for each path, and reads no file. */
export async function surveyFolder(root: string): Promise<Survey> {
  const [hash, yielder] = [createHash("sha256"), new Yielder()];
  let [bytes, lastChange] = [0, { path: "", atMs: 0 }];
  const stack: BytePath[] = [""];
  for (let path = stack.pop(); path !== undefined; path = stack.pop()) {
    if (yielder.isDue) await yielder.yield();
    try {
      const stat = lstatSync(locate(root, path));
      // A write sets both times. Alone, ctime also moves when a hard link elsewhere goes, and mtime can be in the future.
      const atMs = Math.min(stat.mtimeMs, stat.ctimeMs);
      if (atMs >= lastChange.atMs) lastChange = { path, atMs };
      const isFolder = stat.isDirectory();
      hash.update(`${path}\0${stat.mode} ${isFolder ? "" : `${stat.ino} ${stat.size} ${stat.mtimeMs}`}\0`);
      if (isFolder) for (const name of namesIn(root, path).sort()) stack.push(childOf(path, name));
      else bytes += stat.size;
    } catch {
      hash.update(`${path}\0unreadable\0`); // A checkpoint names it as skipped, unless it has just been deleted.
    }
  }
  return { signature: hash.digest("hex"), bytes, lastChange };
}

/** Waits until the surveyed folder has had time to come to rest. A folder that is already at rest costs no wait. */
export async function surveyAgainAtRest(root: string, earlier: Survey, surveyedAtMs: number): Promise<Survey> {
  const restsAtMs = Math.min(earlier.lastChange.atMs, surveyedAtMs) + restMs;
  if (restsAtMs <= surveyedAtMs) return earlier;
  await sleep(Math.max(0, restsAtMs - Date.now()));
  return surveyFolder(root);
}

export interface Activity {
  readonly users: readonly FolderUser[];
  /** The path that changed last, if the folder changed while it was watched. */
  readonly changing?: BytePath;
}

/** Watches many folders over the same period, so that all of them share one wait. */
export async function watchFolders(folders: readonly string[]): Promise<Map<string, Activity>> {
  const processes = folders.length > 0 ? await listOpenFiles() : [];
  const activities = new Map<string, Activity>(folders.map((each) => [each, { users: usersOf(each, processes) }]));
  const surveys: { folder: string; atMs: number; first: Survey }[] = [];
  for (const [folder, { users }] of activities)
    if (users.length === 0) surveys.push({ folder, atMs: Date.now(), first: await surveyFolder(folder) });
  for (const { folder, atMs, first } of surveys) {
    const { signature, lastChange } = await surveyAgainAtRest(folder, first, atMs);
    if (signature !== first.signature) activities.set(folder, { users: [], changing: lastChange.path });
  }
  return activities;
}
