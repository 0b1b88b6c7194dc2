import { hostname } from "node:os";
import { Wakeup } from "../core/async/wakeup.ts";
import { toFailure } from "../core/errors.ts";
import type { RunOptions } from "../runs/handle.ts";
import { tryLockSandbox } from "../sandbox/acquire.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { sandboxesInMidChange, type TaskRecord } from "../store/board/tasks.ts";
import type { WithStore } from "../store/store.ts";
import { dueTasks, type Started, startIfDue } from "./start.ts";

/**
 * For the life of a server: makes each start as it comes due, whichever process caused that, and finishes merges
 * that a crash cut off. Any number of servers may do so on one store. It resolves once `signal` has aborted.
 */
export async function automate(runtime: Runtime, signal: AbortSignal, options: RunOptions): Promise<void> {
  const report = (error: unknown) => runtime.caller.notify(`Task automation: ${toFailure(error).message}`);
  const wakeup = new Wakeup();
  let mayHaveCrashed = true;
  using _ = runtime.store.changes.subscribeToAll((topic) => {
    // No topic means that anything may have happened, such as another process's death.
    mayHaveCrashed ||= topic === undefined;
    if (topic === undefined || /^(task|workflow):/.test(topic)) wakeup.wake();
  });
  async function makeStarts(): Promise<void> {
    for await (const { session, row } of dueStarts(runtime, { isStopped: () => signal.aborted }))
      runtime.runs.attach(session, row, options);
  }

  for (; !signal.aborted; await wakeup.wait({ signal })) {
    if (mayHaveCrashed) {
      mayHaveCrashed = false;
      await finishPendingChanges(runtime).catch(report);
    }
    await makeStarts().catch(report);
  }
}

async function finishPendingChanges(runtime: SandboxRuntime): Promise<void> {
  for (const id of await sandboxesInMidChange(runtime.store.db)) {
    await using _ = await tryLockSandbox(runtime, id); // Taking it finishes what its last holder left.
  }
}

/**
 * What is due while no server is running on this store. With one, nothing: a run that it starts outlives any command.
 * One on another machine does not count, as it may lack the repositories.
 */
export async function dueWithoutServer(runtime: WithStore): Promise<TaskRecord[]> {
  const { leases, isShared } = runtime.store;
  const servers = await leases.liveOfKind("server");
  const isServed = servers.some(({ holder }) => !isShared || holder.host === hostname());
  return isServed ? [] : dueTasks(runtime);
}

/**
 * The one place where due tasks are started: any, or one and its subtasks. Each start is stored when it is given, and the
 * caller attaches to its run. A caller that is not a server may wait for that run, and then gets what has come due since.
 */
export async function* dueStarts(
  runtime: Runtime,
  { taskId, isStopped }: { readonly taskId?: string; isStopped(): boolean },
): AsyncGenerator<Started, void> {
  for (let isStale = true; isStale; ) {
    isStale = false;
    for (const task of await (runtime.server ? dueTasks(runtime) : dueWithoutServer(runtime))) {
      if (isStopped()) return;
      const started = (!taskId || task.id === taskId || task.parentId === taskId) && (await startIfDue(runtime, task));
      if (!started) continue;
      yield started;
      isStale = !runtime.server;
      if (isStale) break;
    }
  }
}
