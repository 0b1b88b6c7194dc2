import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { crashPoint } from "../core/crash-point.ts";
import { tryLockSandbox } from "../sandbox/acquire.ts";
import { sandboxResource } from "../sandbox/checkpoints/lock.ts";
import { abandonedTransients } from "../sandbox/folders/transient.ts";
import { Git } from "../sandbox/git/git.ts";
import { poolFolder } from "../sandbox/git/pool.ts";
import { pinPrefix } from "../sandbox/git/repository.ts";
import { removeFolder, sizeOfFolder } from "../sandbox/system/disk.ts";
import { sweep } from "../store/files/garbage.ts";
import { listRepositories, type Repository } from "../store/files/repositories.ts";
import { getSandbox, hasCheckouts, listSandboxes } from "../store/files/sandboxes.ts";
import { clearScratch } from "./bisect/scratch.ts";
import { type FreedFolders, freeIdleFolders } from "./idle-folders.ts";
import type { Runtime } from "./runtime.ts";

export interface Collected extends FreedFolders {
  /** Present if nothing was changed, and the rest says what would have been freed. */
  readonly dryRun?: true;
  readonly checkpoints: number;
  readonly blobs: number;
  readonly pins: number;
  /** In all. */
  readonly bytes: number;
}

const dayMs = 24 * 3600_000;

/** Frees the folders of idle sessions, and all that no session refers to. No entry, and no file of a checkpoint, is lost. */
export async function collectGarbage(runtime: Runtime, { olderThanDays = 0, dryRun = false } = {}): Promise<Collected> {
  const { db } = runtime.store;
  using _room = dryRun ? undefined : runtime.store.releaseReserve();
  const { folders, kept } = await freeIdleFolders(runtime, { unusedSince: Date.now() - olderThanDays * dayMs, dryRun });
  const leftovers = await clearLeftovers(runtime, dryRun);

  // Pins are listed first. One that is made later is not ours to judge, and the maker of one in the list has either
  // committed the checkpoint that needs it, or still holds its lock.
  const repositories = await listRepositories(db);
  const pinned = await Promise.all(repositories.map((repository) => pinsIn(runtime, repository)));
  const isQuiet = !(await runtime.store.leases.live()).some(({ resource }) => resource.startsWith(sandboxResource("")));
  const { commits, checkpoints, blobs, bytes } = await sweep(runtime, { dryRun });
  crashPoint("blobs_swept");
  let pins = 0;
  for (const [index, repository] of isQuiet ? repositories.entries() : []) {
    const unused = pinned[index]?.filter((ref) => !commits.has(ref.slice(pinPrefix(repository).length))) ?? [];
    pins += unused.length;
    if (dryRun) continue;
    const input = unused.map((ref) => `delete ${ref}\n`).join("");
    if (repository.gitDir && input)
      await Git.in(repository.gitDir, runtime.env).run(["update-ref", "--stdin"], { input });
    if (!(await hasCheckouts(db, repository.id))) removeFolder(poolFolder(runtime.home, repository.id));
  }
  return {
    ...(dryRun && { dryRun }),
    folders,
    kept,
    checkpoints,
    blobs,
    pins,
    bytes: folders.reduce((sum, folder) => sum + folder.bytes, bytes + leftovers),
  };
}

/** What crashes have left: sandboxes half removed or never recorded, and scratch folders. Returns the bytes freed. */
async function clearLeftovers(runtime: Runtime, dryRun: boolean): Promise<number> {
  const { store, home } = runtime;
  if (!dryRun) await finishRemovals(runtime);
  const within = (folder: string) => (existsSync(folder) ? readdirSync(folder) : []);
  const doomed = await abandonedTransients(runtime);
  for (const id of within(join(home, "state"))) {
    const folder = join(home, "state", id);
    if (await store.leases.holderOf(sandboxResource(id))) continue;
    if (!(await getSandbox(store.db, id))) doomed.push(folder);
    else {
      const inner = [
        folder,
        ...within(folder)
          .filter((name) => name.startsWith("checkout-"))
          .map((name) => join(folder, name)),
      ];
      const scratch = inner.flatMap((parent) =>
        within(parent)
          .filter((name) => /^(scratch|transient)-/.test(name))
          .map((name) => join(parent, name)),
      );
      // A diff makes its scratch folders without the lock, so only old ones are known to be abandoned.
      doomed.push(
        ...scratch.filter(
          (path) => (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? Infinity) < Date.now() - 3600_000,
        ),
      );
    }
  }
  const bytes = doomed.reduce((sum, folder) => sum + sizeOfFolder(folder), 0);
  if (!dryRun) for (const folder of doomed) removeFolder(folder);
  return bytes;
}

async function finishRemovals(runtime: Runtime): Promise<void> {
  const { db } = runtime.store;
  await clearScratch(runtime);
  for (const { id } of await listSandboxes(db)) {
    if ((await getSandbox(db, id))?.pending?.kind !== "remove") continue;
    await using _ = await tryLockSandbox(runtime, id); // Taking it finishes the removal.
  }
}

async function pinsIn({ env }: Runtime, repository: Repository): Promise<string[]> {
  const list = ["for-each-ref", "--format=%(refname)", pinPrefix(repository)];
  return (repository.gitDir && (await Git.in(repository.gitDir, env).maybe(list))?.split("\n")) || [];
}
