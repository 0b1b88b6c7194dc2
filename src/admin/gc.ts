import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { crashPoint } from "../core/crash-point.ts";
import { clearScratch } from "../explore/bisect/scratch.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { tryLockSandbox } from "../sandbox/acquire.ts";
import { abandonedTemporaryFolders } from "../sandbox/folders/temporary.ts";
import { Git } from "../sandbox/git/git.ts";
import { poolFolder, prunePool } from "../sandbox/git/nested/pool.ts";
import { refsUnder } from "../sandbox/git/repository.ts";
import { mirrorFolder, pinPrefix } from "../sandbox/git/sharing/mirror.ts";
import { removeFolder, sizeOfFolder } from "../sandbox/system/disk.ts";
import { stateFolderOf } from "../sandbox/system/location.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { clearTraces, type Erased, erase, planErasing, viewErased } from "../sessions/removal/erase.ts";
import { deleteUnusedRepository } from "../store/board/tasks.ts";
import { importResource, sandboxResource } from "../store/coordination/resources.ts";
import { type ErasePlan, sweep } from "../store/files/garbage.ts";
import {
  getRepository,
  listRepositories,
  type Repository,
  unusedStandaloneRepositories,
} from "../store/files/repositories.ts";
import { getSandbox, hasCheckouts, sandboxesBeingRemoved } from "../store/files/sandboxes.ts";
import { pendingErasures } from "../store/maintenance/erase.ts";
import { type FreedFolders, freeIdleFolders } from "./idle-folders.ts";

export interface Collected extends FreedFolders {
  /** Present if nothing was changed, and the rest says what would have been freed. */
  readonly dryRun?: true;
  /** The removed sessions and tasks that can no longer be brought back. */
  readonly erased: readonly Erased[];
  /** Present if traces of what was erased may be left, and says why. A later `gc` clears them. */
  readonly unfinished?: string;
  readonly checkpoints: number;
  readonly blobs: number;
  readonly pins: number;
  /** The total that was freed. */
  readonly bytes: number;
}

const dayMs = 24 * 3600_000;

/**
 * Erases what has been removed, and frees the folders of idle sessions and all that no session refers to. Of the other
 * sessions no entry, and no file of a checkpoint, is lost. `olderThanDays` spares what was used or removed since then.
 */
export async function collectGarbage(
  runtime: LoopRuntime,
  { olderThanDays = 0, dryRun = false } = {},
): Promise<Collected> {
  const { db } = runtime.store;
  using _room = dryRun ? undefined : runtime.store.releaseReserve();
  const unusedSince = Date.now() - olderThanDays * dayMs;
  // Another machine's clock may be ahead of ours.
  const erasing = await planErasing(runtime, olderThanDays > 0 ? unusedSince : Infinity);
  const { folders, kept } = await freeIdleFolders(runtime, { unusedSince, dryRun });
  const erased = dryRun ? erasing.removed : await erase(runtime, erasing);
  const pending = dryRun ? undefined : await pendingErasures(db);
  const leftovers = await clearLeftovers(runtime, erasing, dryRun);

  // Pins are listed first. A pin that is made later is left alone, and the maker of a listed one has either
  // committed the checkpoint that needs it, or still holds its lock.
  if (!dryRun) await forgetStandaloneRepositories(runtime);
  const repositories = await listRepositories(db);
  const pinsIn = (repository: Repository) =>
    repository.gitDir ? refsUnder(Git.in(repository.gitDir, runtime.caller.env), pinPrefix(repository)) : [];
  const pinned = await Promise.all(repositories.map(pinsIn));
  const isQuiet = (await runtime.store.leases.liveOfKind("sandbox")).length === 0;
  const { commits, nestedCommits, cutoff, checkpoints, blobs, bytes } = await sweep(runtime, { dryRun, erasing });
  crashPoint("blobs_swept");
  let [pins, hasSpared] = [0, !isQuiet];
  for (const [index, repository] of isQuiet ? repositories.entries() : []) {
    const unused = pinned[index]?.filter((ref) => !commits.has(ref.slice(pinPrefix(repository).length))) ?? [];
    pins += unused.length;
    if (dryRun) continue;
    const input = unused.map((ref) => `delete ${ref}\n`).join("");
    if (repository.gitDir && input)
      await Git.in(repository.gitDir, runtime.caller.env).run(["update-ref", "--stdin"], { input });
    if (!(await hasCheckouts(db, repository.id)))
      for (const folderOf of [poolFolder, mirrorFolder]) removeFolder(folderOf(runtime.home, repository.id));
    else if (pending && !(await prunePool(runtime, repository.id, nestedCommits, cutoff))) hasSpared = true;
  }
  const unfinished = pending && (await clearTraces(runtime, pending, hasSpared ? 0 : cutoff));
  return {
    ...(dryRun && { dryRun }),
    folders,
    kept,
    erased: viewErased(erased),
    ...(unfinished && { unfinished }),
    checkpoints,
    blobs,
    pins,
    bytes: folders.reduce((sum, folder) => sum + folder.bytes, bytes + leftovers),
  };
}

/** No later session takes one of these up again, so they go even while others are at work. */
async function forgetStandaloneRepositories({ store, home }: SandboxRuntime): Promise<void> {
  const pools = pathsIn(poolFolder(home, ""));
  for (const { id } of await unusedStandaloneRepositories(store.db))
    if (!(await store.leases.holderOf(importResource(id))))
      await store.transaction((tx) => deleteUnusedRepository(tx, id));
  // Another machine's `gc` may have deleted the record.
  for (const pool of pools) if (!(await getRepository(store.db, { id: basename(pool) }))) removeFolder(pool);
}

/** The sandboxes of erased sessions, and what crashes have left: half-made sandboxes and scratch folders. Gives the bytes. */
async function clearLeftovers(runtime: SandboxRuntime, { sandboxes }: ErasePlan, dryRun: boolean): Promise<number> {
  const { store, home } = runtime;
  const erasedBytes = [...sandboxes].reduce((sum, id) => sum + sizeOfFolder(stateFolderOf(home, id)), 0);
  if (!dryRun) await finishRemovals(runtime);
  const leftovers = await abandonedTemporaryFolders(runtime);
  for (const folder of pathsIn(join(home, "state"))) {
    const id = basename(folder);
    if (await store.leases.holderOf(sandboxResource(id))) continue;
    leftovers.push(...((await getSandbox(store.db, id)) ? abandonedScratchIn(folder) : [folder]));
  }
  const bytes = leftovers.reduce((sum, folder) => sum + sizeOfFolder(folder), erasedBytes);
  if (!dryRun) for (const folder of leftovers) removeFolder(folder);
  return bytes;
}

/** A diff creates its scratch folders without the lock, so only old ones are known to be abandoned. */
const abandonedScratchIn = (stateFolder: string): string[] =>
  [stateFolder, ...pathsIn(stateFolder, /^checkout-/)]
    .flatMap((parent) => pathsIn(parent, /^(scratch|transient)-/))
    .filter((path) => (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? Infinity) < Date.now() - 3600_000);

const pathsIn = (folder: string, pattern = /^/): string[] =>
  (existsSync(folder) ? readdirSync(folder) : []).flatMap((name) => (pattern.test(name) ? join(folder, name) : []));

async function finishRemovals(runtime: SandboxRuntime): Promise<void> {
  const { db } = runtime.store;
  await clearScratch(runtime);
  for (const id of await sandboxesBeingRemoved(db)) {
    await using _ = await tryLockSandbox(runtime, id); // Taking the lock finishes the removal.
  }
}
