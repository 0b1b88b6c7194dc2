import { hostname } from "node:os";
import { toFailure } from "../core/errors.ts";
import { tryLockSandbox } from "../sandbox/acquire.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { sandboxesInMidChange, type TaskRecord } from "../store/board/tasks.ts";
import { dueTasks, type Started, startIfDue } from "./start.ts";

/**
 * For the life of a server: makes each start as it comes due, whichever process caused that, and finishes merges
 * that a crash cut off. Any number may do so on one store. It resolves once `signal` has aborted and its pass is over.
 */
export async function automate(
  runtime: Runtime,
  signal: AbortSignal,
  onStart: (started: Started) => void,
): Promise<void> {
  const report = (error: unknown) => runtime.caller.notify(`Task automation: ${toFailure(error).message}`);
  // No topic means that anything may have happened, such as another process's death.
  let wanted: "nothing" | "starts" | "all" = "all";
  let wake = () => {};
  using _ = runtime.store.changes.subscribeToAll((topic) => {
    if (topic !== undefined && !/^(task|workflow):/.test(topic)) return;
    wanted = topic === undefined || wanted === "all" ? "all" : "starts";
    wake();
  });
  signal.addEventListener("abort", () => wake(), { once: true });

  async function makeStarts(): Promise<void> {
    for (const task of await dueTasks(runtime)) {
      const started = !signal.aborted && (await startIfDue(runtime, task));
      if (started) onStart(started);
    }
  }

  while (!signal.aborted) {
    const work = wanted;
    wanted = "nothing";
    if (work === "all") await finishPendingChanges(runtime).catch(report);
    if (work !== "nothing") await makeStarts().catch(report);
    else
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
  }
}

async function finishPendingChanges(runtime: Runtime): Promise<void> {
  for (const id of await sandboxesInMidChange(runtime.store.db)) {
    await using _ = await tryLockSandbox(runtime, id); // Taking it finishes what its last holder left.
  }
}

/**
 * What is due while no server is running on this store. With one, nothing: a run that it starts outlives any command.
 * One on another machine does not count, as it may lack the repositories.
 */
export async function dueWithoutServer(runtime: Runtime): Promise<TaskRecord[]> {
  const { leases, isShared } = runtime.store;
  const servers = await leases.liveOfKind("server");
  const isServed = servers.some(({ holder }) => !isShared || holder.host === hostname());
  return isServed ? [] : dueTasks(runtime);
}

/** Makes the first such start: of any task, or of one and its subtasks. */
export async function startNext(runtime: Runtime, taskId?: string): Promise<Started | undefined> {
  for (const task of await dueWithoutServer(runtime)) {
    const started = (!taskId || task.id === taskId || task.parentId === taskId) && (await startIfDue(runtime, task));
    if (started) return started;
  }
  return undefined;
}
