// The folder of a store's objects in the home, taken as a whole.
import { execFile } from "node:child_process";
import { existsSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { promisify } from "node:util";
import { storeId } from "../coordination/runners.ts";
import type { Db } from "../db/schema.ts";
import { type HomeObjects, listSuffix } from "./home-objects.ts";

const maxSingleSyncs = 200;
const doomedSuffix = ".doomed";
/** A file's time comes from a clock that can be a tick behind ours. */
const tickMs = 20;

/** Each store has its own folder, so that cleaning one up never takes the objects of another that uses the same home. */
export async function objectsFolderOf(db: Db, home: string): Promise<string> {
  return join(home, "objects", await storeId(db));
}

/** Makes new objects outlive a power cut. Call it before the checkpoint that refers to them commits. */
export async function syncObjects(folder: string, files: readonly string[]): Promise<void> {
  if (files.length > maxSingleSyncs) {
    const flags = process.platform === "linux" ? ["-f", folder] : [];
    await promisify(execFile)("/bin/sync", flags);
  } else if (files.length > 0) await Promise.all([...files, ...new Set(files.map(dirname)), folder].map(syncFile));
}

export async function syncFile(path: string): Promise<void> {
  await using file = await open(path, "r");
  await file.sync();
}

export interface ObjectFile {
  readonly hash: string;
  readonly path: string;
}

export async function* objectFilesIn(folder: string): AsyncGenerator<ObjectFile> {
  for (const prefix of existsSync(folder) ? readdirSync(folder) : []) {
    if (!/^([0-9a-f]{2}|tmp)$/.test(prefix)) continue;
    for (const name of readdirSync(join(folder, prefix)))
      yield { hash: prefix + name.replace(doomedSuffix, "").replace(listSuffix, ""), path: join(folder, prefix, name) };
    await setImmediate();
  }
}

export interface Sweep {
  /** What was written or touched since then is kept. */
  readonly cutoff: number;
  readonly dryRun: boolean;
}

/** Deletes the objects that are not `referred` to, and were last written or touched before `cutoff`. */
export async function sweepHome(objects: HomeObjects, referred: ReadonlySet<string>, { cutoff, dryRun }: Sweep) {
  const live = new Set(referred);
  for await (const { hash, path } of objectFilesIn(objects.folder))
    if (path.endsWith(listSuffix) && referred.has(hash)) for (const part of objects.listedIn(hash)) live.add(part);

  const swept = { count: 0, bytes: 0 };
  const sizeIfOld = (path: string) => {
    const stat = statSync(path, { throwIfNoEntry: false });
    return stat && stat.mtimeMs + tickMs < cutoff ? stat.size : undefined;
  };
  for await (const { hash, path } of objectFilesIn(objects.folder)) {
    const usual = path.endsWith(doomedSuffix) ? path.slice(0, -doomedSuffix.length) : path;
    const size = live.has(hash) ? undefined : sizeIfOld(path);
    if (size === undefined) {
      if (path !== usual && !dryRun) move(path, usual); // A clean-up was interrupted here.
      continue;
    }
    // A writer that touches the object before the rename is seen after it, and one that comes later finds it gone.
    const doomed = usual + doomedSuffix;
    if (!dryRun && move(path, doomed) && sizeIfOld(doomed) === undefined) {
      move(doomed, usual);
      continue;
    }
    if (!dryRun) rmSync(doomed, { force: true });
    swept.count += 1;
    swept.bytes += size;
  }
  return swept;
}

/** False if another clean-up was quicker. */
function move(from: string, to: string): boolean {
  try {
    renameSync(from, to);
    return true;
  } catch (error) {
    if (existsSync(from)) throw error;
    return false;
  }
}
