// Makes the changes of local files on disk. Only what a checkpoint has saved is overwritten or deleted, and doing it all
// again after a crash finishes it.
import { utimesSync } from "node:fs";
import { Yielder } from "../../core/async/event-loop.ts";
import { type BytePath, type LocalEntry, parentOf, type Skipped, toText } from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import { locate, statInside } from "../system/disk.ts";
import type { Area } from "./area.ts";
import type { LocalChange, LocalChanges } from "./changes.ts";
import { databaseOf } from "./classes.ts";
import { Folders } from "./folders.ts";
import { batchesOf, inParallel, isSmallJob, runJob } from "./jobs/threads.ts";
import { type FileToWrite, matchesEntry } from "./jobs/write.ts";
import type { LocalObjects } from "./objects.ts";
import { reportProgress, workloadOf } from "./progress.ts";
import { notSaved, notStored, whyNotWritten } from "./reasons.ts";

const leafOf = (entry: LocalEntry | undefined) => (entry?.type === "folder" ? undefined : entry);
const leftAlone = (path: BytePath, reason: string): Skipped => ({ path, reason, local: true });

/** Sets aside what could only be done in part: a root whose content is missing, and a database that is not all saved. */
export function applicableChanges(area: Area, objects: LocalObjects, { changes, missing }: LocalChanges) {
  const isLost = ({ to, place }: LocalChange) =>
    to?.type === "file" && place === "home" && !objects.home.partsOf(to.blob);
  const lost = new Set([...missing, ...changes.filter(isLost).map(({ root }) => root)]);
  const possible = changes.filter(({ root }) => !lost.has(root));

  const isSaved = ({ path, from, to }: LocalChange) => {
    const stat = statInside(area.root, path);
    return !stat || [from, to].some((entry) => matchesEntry(area, path, stat, leafOf(entry)));
  };
  const files = possible.filter(({ from, to }) => leafOf(from) || leafOf(to));
  const databases = [...groupBy(files, ({ path }) => databaseOf(path) ?? path).values()];
  const torn = new Set(databases.filter((group) => group.length > 1 && !group.every(isSaved)).flat());
  return {
    changes: possible.filter((change) => !torn.has(change)),
    left: [
      ...Array.from(lost, (path) => leftAlone(path, notStored)),
      ...Array.from(torn, ({ path }) => leftAlone(path, notSaved)),
    ],
  };
}

/** Deletes removed paths, and those in the way of something of another type. Returns what had to be left. */
export async function removeLocal(area: Area, objects: LocalObjects, changes: readonly LocalChange[]) {
  const left: Skipped[] = [];
  using folders = new Folders(area.root);
  const files = changes.filter(
    ({ path, from, to }) => leafOf(from) && !leafOf(to) && attempt(left, path, () => folders.open(parentOf(path))),
  );
  const removals = files.map((change) => ({ ...change, to: undefined }));
  await runWrites(area, objects, removals, { isNew: false, left });
  for (const { path, from, to } of changes.toReversed())
    if (from?.type === "folder" && to?.type !== "folder") attempt(left, path, () => folders.removeIfEmpty(path));
  return left;
}

/** Writes new and changed paths. With `isNew`, nobody else knows the folder yet. Gives what could not be written. */
export async function writeLocal(
  area: Area,
  objects: LocalObjects,
  changes: readonly LocalChange[],
  { isNew = false } = {},
): Promise<Skipped[]> {
  const left: Skipped[] = [];
  const files: LocalChange[] = [];
  const yielder = new Yielder();
  using folders = new Folders(area.root);
  for (const change of changes) {
    const { path, to } = change;
    if (!to) continue;
    if (yielder.isDue) await yielder.yield();
    const hasFolder = attempt(left, path, () =>
      to.type === "folder" ? folders.make(path, to.mode) : folders.make(parentOf(path)),
    );
    if (hasFolder === false) left.push(leftAlone(path, notSaved));
    else if (hasFolder && to.type !== "folder") files.push(change);
  }
  const fingerprints = await runWrites(area, objects, files, { isNew, left });
  if (isNew) area.cache.prime(changes, fingerprints);

  const made = changes.filter(({ path, from, to }) => to?.type === "folder" && !from && folders.open(path));
  setFolderTimes(area.root, new Set(made.map(({ path }) => path)), files);
  return left;
}

/** A folder's own time is not stored. It gets that of its newest file, so that `make` does not take it for fresh. */
function setFolderTimes(root: string, made: ReadonlySet<BytePath>, files: readonly LocalChange[]): void {
  const times = new Map<BytePath, number>();
  for (const { path, to } of files) {
    const mtime = (to?.type === "file" && to.mtime) || 0;
    for (let folder = parentOf(path); made.has(folder) && mtime > (times.get(folder) ?? 0); folder = parentOf(folder))
      times.set(folder, mtime);
  }
  for (const [folder, mtime] of times) utimesSync(locate(root, folder), mtime / 1e6, mtime / 1e6);
}

async function runWrites(
  area: Area,
  objects: LocalObjects,
  changes: readonly LocalChange[],
  { isNew, left }: { isNew: boolean; left: Skipped[] },
): Promise<Map<LocalChange, number>> {
  const { runtime, root, ownFolders } = area;
  const bytesOf = ({ to }: LocalChange) => (to?.type === "file" ? to.size : 0);
  const total = workloadOf(changes, bytesOf);
  const names = [...new Set(changes.map((change) => change.root))].map(toText);
  const advance = changes[0]?.to && reportProgress(runtime, "Writing", names, total);
  const fingerprints = new Map<LocalChange, number>();

  await inParallel(batchesOf(changes, bytesOf), async (batch) => {
    const blobOf = ({ to, place }: LocalChange) => (to?.type === "file" && place === "database" ? to.blob : undefined);
    const hashes = batch.flatMap((change) => blobOf(change) ?? []);
    const contents = await objects.read("database", hashes);
    const files = batch.map((change): FileToWrite => {
      const { path, from, to } = change;
      return { path, from: leafOf(from), to: leafOf(to), content: contents.get(blobOf(change) ?? "") };
    });
    const request = { root, ownFolders, objects: objects.home.folder, isNew, files };
    const results = await runJob("write", request, { small: isSmallJob(total) });
    for (const [index, change] of batch.entries()) {
      const result = results[index];
      if (typeof result === "string") left.push(leftAlone(change.path, result));
      else if (result) fingerprints.set(change, result);
    }
    advance?.(workloadOf(batch, bytesOf));
  });
  return fingerprints;
}

function attempt<Result>(left: Skipped[], path: BytePath, act: () => Result): Result | undefined {
  try {
    return act();
  } catch (error) {
    left.push(leftAlone(path, whyNotWritten(error)));
    return undefined;
  }
}
