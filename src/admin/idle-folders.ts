// The part of `gc` that frees the folders of idle sessions and tasks.
import { type Failure, OffshootError, toFailure } from "../core/errors.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { openSandbox, Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import { isFreeable, previewFreeing } from "../sandbox/folders/free.ts";
import { type Activity, watchFolders } from "../sandbox/system/activity.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import {
  type Archived,
  type ArchiveOptions,
  archiveSession,
  archiveTaskFolder,
  checkNoExec,
  checkNoService,
  checkNotInUse,
  refusalFor,
} from "../sessions/lifecycle/archive.ts";
import { readTasks } from "../store/board/tasks.ts";
import { listSessions } from "../store/conversation/sessions.ts";
import { taskResource } from "../store/coordination/resources.ts";
import { getSandbox } from "../store/files/sandboxes.ts";
import { viewSessions } from "../views/session.ts";

export interface FreedFolders {
  readonly folders: readonly Archived[];
  /** Idle folders that could not be freed. */
  readonly kept: readonly { readonly name: string; readonly reason: string }[];
}

interface IdleFolder {
  readonly name: string;
  readonly sandboxId: string;
  /** Refuses as `archive` would while another Offshoot process uses the folder, but takes no lease. */
  check(): Promise<void>;
  archive(options: ArchiveOptions): Promise<Archived | undefined>;
}

export async function freeIdleFolders(
  runtime: LoopRuntime,
  { unusedSince, dryRun }: { unusedSince: number; dryRun: boolean },
): Promise<FreedFolders> {
  const idle = [...(await ofSessions(runtime, unusedSince)), ...(await ofTasks(runtime, unusedSince))];
  const activities = await watch(runtime, idle);
  const folders: Archived[] = [];
  const refusals = new Map<IdleFolder, Failure>();

  async function free(folder: IdleFolder): Promise<void> {
    const activity = activities.get(folder);
    try {
      const outcome = dryRun
        ? await preview(runtime, folder, activity)
        : await folder.archive({ activity, spareBackground: true });
      refusals.delete(folder);
      if (outcome?.freed) folders.push(outcome);
    } catch (error) {
      const failure = toFailure(error);
      if (!(error instanceof OffshootError) && failure.code !== "disk_full") throw error;
      refusals.set(folder, failure);
    }
  }

  for (const folder of idle) await free(folder);
  // A last checkpoint that did not fit on the disk may fit now that other folders have gone.
  const hadNoRoom = idle.filter((folder) => refusals.get(folder)?.code === "disk_full");
  if (folders.length > 0) for (const folder of hadNoRoom) await free(folder);
  return { folders, kept: [...refusals].map(([{ name }, { message }]) => ({ name, reason: message })) };
}

async function ofSessions(runtime: LoopRuntime, unusedSince: number): Promise<IdleFolder[]> {
  const sessions = await listSessions(runtime.store.db);
  const views = await viewSessions(runtime, sessions);
  const inUse = sessions.filter(({ updatedAt }, index) => {
    const status = views[index]?.status;
    return updatedAt > unusedSince || (status !== "idle" && status !== "failed");
  });
  // A folder that is shared is idle only if all its sessions are, and goes by the name of the oldest.
  const oldest = new Map(sessions.map((session) => [session.sandboxId, session]));
  for (const { sandboxId } of inUse) oldest.delete(sandboxId);
  return [...oldest].flatMap(([sandboxId, session]): IdleFolder[] => {
    if (!sandboxId) return [];
    const check = () => checkNotInUse(runtime, session, sandboxId);
    return [{ name: session.name, sandboxId, check, archive: (options) => archiveSession(runtime, session, options) }];
  });
}

/** A task keeps its folder when its last session is removed. */
async function ofTasks(runtime: SandboxRuntime, unusedSince: number): Promise<IdleFolder[]> {
  const { db, leases } = runtime.store;
  const hasSessions = async (sandboxId: string) => (await listSessions(db, { sandboxId })).length > 0;
  const idle: IdleFolder[] = [];
  for (const task of await readTasks(db)) {
    const { sandboxId, updatedAt } = task;
    if (!sandboxId || updatedAt > unusedSince || (await hasSessions(sandboxId))) continue;
    const name = `task ${task.number}`;
    const check = () => checkNoExec(runtime, name, sandboxId);
    const archive: IdleFolder["archive"] = async (options) => {
      // Holding the task keeps its next session from starting.
      await using lease = await leases.tryAcquire(taskResource(task.id));
      if (!lease || (await hasSessions(sandboxId))) return undefined;
      return await archiveTaskFolder(runtime, task.number, sandboxId, options);
    };
    idle.push({ name, sandboxId, check, archive });
  }
  return idle;
}

async function watch(runtime: SandboxRuntime, idle: readonly IdleFolder[]) {
  const paths = new Map<IdleFolder, string>();
  for (const folder of idle) {
    const record = await getSandbox(runtime.store.db, folder.sandboxId);
    const sandbox = record && new Sandbox(runtime, record);
    if (sandbox && isFreeable(sandbox)) paths.set(folder, sandbox.folder);
  }
  const activities = await watchFolders([...paths.values()]);
  return new Map([...paths].map(([folder, path]) => [folder, activities.get(path)]));
}

async function preview(runtime: SandboxRuntime, idle: IdleFolder, activity?: Activity): Promise<Archived | undefined> {
  await idle.check();
  if (!activity) return undefined;
  const sandbox = await openSandbox(runtime, idle.sandboxId);
  await checkNoService(sandbox, idle.name);
  const outcome = await previewFreeing(sandbox, activity);
  if ("kept" in outcome) throw refusalFor(outcome, idle.name, sandbox.folder);
  return { name: idle.name, ...outcome };
}
