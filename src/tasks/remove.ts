import { rmdirSync } from "node:fs";
import { ScopeStack } from "../core/async/scope-stack.ts";
import { listSome } from "../core/text/text.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { openSandbox } from "../sandbox/checkpoints/sandbox.ts";
import { archiveTaskFolder, checkNoExec } from "../sessions/lifecycle/archive.ts";
import type { RemovalConsent } from "../sessions/removal/consent.ts";
import { noteDropped } from "../sessions/removal/remove.ts";
import { type RemovalTarget, removeAll, withDependents } from "../sessions/removal/remove-all.ts";
import { shiftCards, type TaskRecord } from "../store/board/tasks.ts";
import { moveTaskToRemoved } from "../store/conversation/removed.ts";
import { startBoardChange } from "./board/change.ts";
import { checkExpected, heldStarts, willStart } from "./board/held-starts.ts";
import { taskFolderOf } from "./files/work.ts";
import { findTask } from "./find.ts";
import { holdTask, sessionsNotRunning } from "./sessions.ts";

/** Frees an archived task's folder. The work stays in its checkpoints, and the folder is rewritten when needed. */
export async function freeTaskFolder(runtime: EngineRuntime, task: TaskRecord): Promise<void> {
  await sessionsNotRunning(runtime, task, { ended: true });
  if (!task.sandboxId) return;
  const { dropped } = await archiveTaskFolder(runtime, task.number, task.sandboxId);
  if (dropped.length > 0)
    runtime.caller.notify(`These paths went with the folder, and are in no checkpoint: ${listSome(dropped)}.`);
}

/**
 * Removes tasks with their sessions, their folders and the branches that were named after them: all of them, or none.
 * Each can be brought back until `gc` erases it. Forks and subtasks stay.
 */
export async function removeTasks(
  runtime: EngineRuntime,
  stale: readonly TaskRecord[],
  { expectedStarts, ...consent }: RemovalConsent & { readonly expectedStarts?: readonly number[] } = {},
) {
  using _room = runtime.store.releaseReserve();
  await using held = new ScopeStack();
  const targets: RemovalTarget[] = [];
  const folders: string[] = [];
  for (const each of [...new Map(stale.map((task) => [task.id, task])).values()].sort((a, b) => a.number - b.number)) {
    held.use(await holdTask(runtime, each));
    const task = await findTask(runtime.store.db, each.id);
    targets.push(await targetOf(runtime, task));
    if (task.sandboxId) folders.push(taskFolderOf(await openSandbox(runtime, task.sandboxId)));
  }
  const released = (await heldStarts(runtime.store.db))(...targets.map(({ id }) => id));
  if (expectedStarts) checkExpected(released, expectedStarts);
  const dropped = await removeAll(runtime, targets, consent);
  if (released.length > 0) runtime.caller.notify(willStart(released));
  noteDropped(runtime, [...dropped.values()].flat());
  for (const folder of folders) {
    try {
      rmdirSync(folder);
    } catch {
      // The folder was removed with the sandbox's, or holds something of the user's.
    }
  }
}

async function targetOf(runtime: Pick<EngineRuntime, "server" | "store">, task: TaskRecord): Promise<RemovalTarget> {
  const { id, number, sandboxId } = task;
  const sessions = [];
  for (const session of await sessionsNotRunning(runtime, task))
    sessions.push(...(await withDependents(runtime.store.db, session)));
  return {
    id,
    sandboxId,
    sessions,
    owner: `Task ${number}`,
    hint: "Merge it; or archive the task, which keeps its work; or force the removal, and give that up.",
    checkNotInUse: (sandbox) => checkNoExec(runtime, `task ${number}`, sandbox),
    async setAside(tx, removal) {
      await startBoardChange(tx);
      const now = await findTask(tx, id);
      await moveTaskToRemoved(tx, now, removal);
      if (!now.archived) await shiftCards(tx, now, now.position + 1, -1);
    },
  };
}
