import { rmdirSync } from "node:fs";
import { crashPoint } from "../core/crash-point.ts";
import { finishPending, lockForRemoval, lockSandbox, withdrawBranches } from "../sandbox/acquire.ts";
import { stopBackgroundCommands } from "../sandbox/commands/background.ts";
import { archiveTaskFolder, checkNoExec } from "../sessions/archive.ts";
import { checkNothingUnmerged, droppedPaths, noteDropped, removeSession } from "../sessions/remove.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { Db } from "../store/schema.ts";
import { listSessions } from "../store/sessions.ts";
import { deleteTask, readTasks, shiftCards, type TaskRecord, updateTask } from "../store/tasks.ts";
import { changeBoard } from "./board.ts";
import { findTask } from "./find.ts";
import { holdTask, restingSessions } from "./sessions.ts";
import { taskFolderOf } from "./work.ts";

/** For archiving. The work stays in its checkpoints, and the folder is written again when something needs it. */
export async function freeTaskFolder(runtime: Runtime, task: TaskRecord): Promise<void> {
  await restingSessions(runtime, task, { ended: true });
  if (!task.sandboxId) return;
  const { dropped } = await archiveTaskFolder(runtime, task.number, task.sandboxId);
  noteDropped(runtime, dropped);
}

/** Deletes a task with its sessions, its folder and the branches that were named after it. Forks and subtasks stay. */
export async function removeTask(runtime: Runtime, stale: TaskRecord, { force = false } = {}): Promise<void> {
  using _room = runtime.store.releaseReserve();
  await using _ = await holdTask(runtime, stale);
  const task = await findTask(runtime.store.db, stale.id);
  const { sandboxId } = task;
  const sessions = await restingSessions(runtime, task);
  if (sandboxId) await checkNoExec(runtime, `task ${task.number}`, sandboxId);
  await using lock = sandboxId ? await (force ? lockForRemoval : lockSandbox)(runtime, sandboxId) : undefined;
  if (lock) await stopBackgroundCommands(lock.sandbox);
  if (lock && !force) {
    const hint = "Merge it; or archive the task, which keeps its work; or force the removal, and give that up.";
    await checkNothingUnmerged(lock, `Task ${task.number}`, hint);
  }

  for (const session of sessions) await removeSession(runtime, session, { force });
  crashPoint("task_sessions_deleted");
  const forget = (write?: (tx: Db) => Promise<void>) =>
    changeBoard(runtime, async (tx) => {
      const now = await findTask(tx, task.id);
      if (!now.archived) await shiftCards(tx, now, now.position + 1, -1);
      for (const { id } of await readTasks(tx, { parentId: task.id })) await updateTask(tx, id, { parentId: null });
      await deleteTask(tx, task.id);
      await write?.(tx);
    });
  // A program may have put a session of its own in this sandbox, which then goes with that one.
  if (!lock || (await listSessions(runtime.store.db, { sandboxId: lock.sandbox.record.id })).length > 0)
    return await forget();

  noteDropped(runtime, await droppedPaths(lock, { force }));
  await withdrawBranches(lock);
  await lock.commit({ pending: { kind: "remove" } }, forget);
  crashPoint("task_deleted");
  await finishPending(lock);
  try {
    rmdirSync(taskFolderOf(lock.sandbox));
  } catch {
    // It went with the sandbox's folder, or holds something of the user's.
  }
}
