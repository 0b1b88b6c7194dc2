// A task's files: where they are, how they differ from their base branches, and landing them.
import { dirname } from "node:path";
import { conflict, notFound } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { lockSandbox, readySandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { currentSandbox } from "../../sessions/files/files-now.ts";
import { recordEditsByHand } from "../../sessions/history/edits-by-hand.ts";
import { countRanges, type Diff, diffOfWork, rangesOfWork, type WorkRange } from "../../sessions/work/diff.ts";
import { type Merged, type MergeOptions, mergeSandbox } from "../../sessions/work/merge.ts";
import { type DraftOptions, draftFor, type MessageDraft } from "../../sessions/work/messages/draft.ts";
import { type SyncOptions, type SyncResult, syncSession } from "../../sessions/work/sync.ts";
import { type ChangeCounts, rememberChanges, type TaskRecord } from "../../store/board/tasks.ts";
import { findTask } from "../find.ts";
import { hasUnfinishedRun, holdTask, latestOf, sessionsNotRunning, sessionsOf } from "../sessions.ts";
import { ownerOfTask } from "./owner.ts";

export function sandboxIdOf({ sandboxId, number, repositories }: TaskRecord): string {
  if (sandboxId) return sandboxId;
  if (repositories.length === 0)
    throw notFound(`Task ${number} has no repository, so it has no files.`, "Give it one.");
  const hint = phrase`Start one with ${action("startTask", `${number}`)}.`;
  throw notFound(`Task ${number} has no files before its first session.`, hint);
}

/** The folder that holds the task's checkouts. */
export const taskFolderOf = ({ folder, checkouts }: Sandbox): string =>
  checkouts.length > 1 ? folder : dirname(folder);

/**
 * The task's sandbox with its folder written, unless it is archived or another machine has or may write that folder.
 */
export async function sandboxOfTask(runtime: SandboxRuntime, task: TaskRecord): Promise<Sandbox> {
  const { db, isShared } = runtime.store;
  const sandbox = await openSandbox(runtime, sandboxIdOf(task));
  if (task.archived || sandbox.isElsewhere || (isShared && (await hasUnfinishedRun(db, task)))) return sandbox;
  return readySandbox(runtime, sandbox.record.id);
}

/** The task's sandbox, with any edits made by hand checkpointed. */
export async function currentTaskSandbox(runtime: SandboxRuntime, task: TaskRecord): Promise<Sandbox> {
  const sandboxId = sandboxIdOf(task);
  const session = latestOf(await sessionsOf(runtime.store.db, task));
  if (session?.sandboxId === sandboxId) return currentSandbox(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxId);
  await save(lock);
  return lock.sandbox;
}

export interface TaskDiff extends Diff {
  /** Undefined before its first session. */
  readonly sandbox: Sandbox | undefined;
  readonly ranges: readonly WorkRange[];
}

export async function diffTask(runtime: SandboxRuntime, task: TaskRecord, { brief = false } = {}): Promise<TaskDiff> {
  if (!task.sandboxId) return { files: [], patch: "", conflicts: [], leftOut: [], sandbox: undefined, ranges: [] };
  const sandbox = await currentTaskSandbox(runtime, task);
  const ranges = await rangesOfWork(sandbox);
  // A merge by hand changes the diff and no checkpoint, so this is where the card learns of one.
  await remember(task, sandbox, await countRanges(ranges));
  return { ...(await diffOfWork(ranges, sandbox.record.checkpointId, brief)), sandbox, ranges };
}

async function remember({ id }: TaskRecord, { runtime, record }: Sandbox, counts: ChangeCounts): Promise<void> {
  // While a merge is landing, the diff of one checkpoint is still changing.
  if (!record.pending) await rememberChanges(runtime.store.db, id, { checkpointId: record.checkpointId, counts });
}

/** The size of the task's diff at its latest checkpoint. The first reader asks git, and stores the answer. */
export async function countChanges(runtime: SandboxRuntime, task: TaskRecord): Promise<ChangeCounts | null> {
  try {
    const sandbox = await openSandbox(runtime, sandboxIdOf(task));
    const counts = await countRanges(await rangesOfWork(sandbox));
    await remember(task, sandbox, counts);
    return counts;
  } catch {
    // A task whose repository is gone, or that is being removed, must not break the whole board. Its diff says why.
    return null;
  }
}

/** The model of the task's latest session is asked, and is shown the prompts of all its sessions. */
export async function draftTaskMessage(
  runtime: EngineRuntime,
  task: TaskRecord,
  options: DraftOptions,
): Promise<MessageDraft> {
  const sandbox = await currentTaskSandbox(runtime, task);
  const all = await sessionsOf(runtime.store.db, task);
  const latest = latestOf(all);
  const sessions = latest ? [...all.filter((session) => session !== latest), latest] : [];
  return draftFor(runtime, { owner: ownerOfTask(task, latest), sandbox, sessions }, options);
}

/** Lands the work of every checkout, or of none. The card then moves to the first step that is done. */
export async function mergeTask(
  runtime: EngineRuntime,
  stale: TaskRecord,
  options: MergeOptions = {},
): Promise<Merged[]> {
  await using _ = await holdTask(runtime, stale);
  const task = await findTask(runtime.store.db, stale.id);
  const session = latestOf(await sessionsNotRunning(runtime, task, { ended: true }));
  await using lock = await lockSandbox(runtime, sandboxIdOf(task));
  const merged = await mergeSandbox(ownerOfTask(task, session), lock, options);
  await recordEditsByHand(lock);
  return merged;
}

/** Merges the task's base branches in. Its latest session gets a note, and can then be asked to settle conflicts. */
export async function syncTask(runtime: EngineRuntime, task: TaskRecord, options?: SyncOptions): Promise<SyncResult> {
  sandboxIdOf(task);
  const session = latestOf(await sessionsNotRunning(runtime, task));
  if (session) return syncSession(runtime, session, options);
  const hint = phrase`Start one with ${action("startTask", `${task.number}`)}.`;
  throw conflict(`Task ${task.number} has no session left to settle conflicts in.`, hint);
}
