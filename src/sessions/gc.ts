import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { crashPoint } from "../core/crash-point.ts";
import { OffshootError } from "../core/errors.ts";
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
import { listSessions } from "../store/sessions.ts";
import { readTasks, type TaskRecord, taskResource } from "../store/tasks.ts";
import { type Archived, archiveSession, archiveTaskFolder } from "./archive.ts";
import { clearScratch } from "./bisect/scratch.ts";
import type { Runtime } from "./runtime.ts";
import { viewSessions } from "./views.ts";

export interface Collected {
  readonly folders: readonly Archived[];
  /** Idle folders that could not be freed. */
  readonly kept: readonly { readonly name: string; readonly reason: string }[];
  readonly checkpoints: number;
  readonly blobs: number;
  readonly pins: number;
  /** In all. */
  readonly bytes: number;
}

const dayMs = 24 * 3600_000;

/** Frees the folders of idle sessions, and all that no session refers to. No entry, and no file of a checkpoint, is lost. */
export async function collectGarbage(runtime: Runtime, { olderThanDays = 0 } = {}): Promise<Collected> {
  const { db } = runtime.store;
  const { folders, kept } = await freeIdleFolders(runtime, Date.now() - olderThanDays * dayMs);
  const leftovers = await clearLeftovers(runtime);

  // Pins are listed first. One that is made later is not ours to judge, and the maker of one in the list has either
  // committed the checkpoint that needs it, or still holds its lock.
  const repositories = await listRepositories(db);
  const pinned = await Promise.all(repositories.map((repository) => pinsIn(runtime, repository)));
  const isQuiet = !(await runtime.store.leases.live()).some(({ resource }) => resource.startsWith(sandboxResource("")));
  const { commits, checkpoints, blobs, bytes } = await sweep(runtime.store);
  crashPoint("blobs_swept");
  let pins = 0;
  for (const [index, repository] of isQuiet ? repositories.entries() : []) {
    const unused = pinned[index]?.filter((ref) => !commits.has(ref.slice(pinPrefix(repository).length))) ?? [];
    const input = unused.map((ref) => `delete ${ref}\n`).join("");
    if (repository.gitDir && input)
      await Git.in(repository.gitDir, runtime.env).run(["update-ref", "--stdin"], { input });
    pins += unused.length;
    if (!(await hasCheckouts(db, repository.id))) removeFolder(poolFolder(runtime.home, repository.id));
  }
  return {
    folders,
    kept,
    checkpoints,
    blobs,
    pins,
    bytes: folders.reduce((sum, folder) => sum + folder.bytes, bytes + leftovers),
  };
}

async function freeIdleFolders(runtime: Runtime, unusedSince: number): Promise<Pick<Collected, "folders" | "kept">> {
  const sessions = await listSessions(runtime.store.db);
  const views = await viewSessions(runtime, sessions);
  const [folders, kept] = [[] as Archived[], [] as { name: string; reason: string }[]];
  const inUse = sessions.filter(({ updatedAt }, index) => {
    const status = views[index]?.status;
    return updatedAt > unusedSince || (status !== "idle" && status !== "failed");
  });
  // A folder that is shared is idle only if all its sessions are, and goes by the name of the oldest.
  const oldest = new Map(sessions.map((session) => [session.sandboxId, session]));
  for (const { sandboxId } of inUse) oldest.delete(sandboxId);
  oldest.delete(null);
  async function collect(name: string, archiving: Promise<Archived | undefined>): Promise<void> {
    try {
      const archived = await archiving;
      if (archived?.freed) folders.push(archived);
    } catch (error) {
      if (!(error instanceof OffshootError)) throw error;
      kept.push({ name, reason: error.message });
    }
  }
  for (const session of oldest.values()) await collect(session.name, archiveSession(runtime, session));
  for (const task of await readTasks(runtime.store.db))
    if (task.updatedAt <= unusedSince) await collect(`task ${task.number}`, archiveIfDeserted(runtime, task));
  return { folders, kept };
}

/** A task keeps its folder when its last session is removed. Holding the task keeps the next one from starting. */
async function archiveIfDeserted(runtime: Runtime, task: TaskRecord): Promise<Archived | undefined> {
  const { db, leases } = runtime.store;
  const { sandboxId } = task;
  if (!sandboxId) return undefined;
  await using lease = await leases.tryAcquire(taskResource(task.id));
  if (!lease || (await listSessions(db, { sandboxId })).length > 0) return undefined;
  return await archiveTaskFolder(runtime, task.number, sandboxId);
}

/** What crashes have left: sandboxes half removed or never recorded, and scratch folders. Returns the bytes freed. */
async function clearLeftovers(runtime: Runtime): Promise<number> {
  const { store, home } = runtime;
  await clearScratch(runtime);
  for (const { id } of await listSandboxes(store.db)) {
    if ((await getSandbox(store.db, id))?.pending?.kind !== "remove") continue;
    await using _ = await tryLockSandbox(runtime, id); // Taking it finishes the removal.
  }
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
  for (const folder of doomed) removeFolder(folder);
  return bytes;
}

async function pinsIn({ env }: Runtime, repository: Repository): Promise<string[]> {
  const list = ["for-each-ref", "--format=%(refname)", pinPrefix(repository)];
  return (repository.gitDir && (await Git.in(repository.gitDir, env).maybe(list))?.split("\n")) || [];
}
