// The local engine: whichever process gets a session's lease advances it, and the others wait.

import { setTimeout as sleep } from "node:timers/promises";
import { isKind } from "../../core/inbox.ts";
import { endsWork } from "../../core/next-step.ts";
import { type AdvanceOptions, advance } from "../../loop/advance.ts";
import { inRootContext } from "../../loop/root-context.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { folderResource, sessionResource } from "../../store/coordination/resources.ts";
import { isAwaitedElsewhere } from "../../store/coordination/senders.ts";
import { folderBusy } from "../leases.ts";
import { markSuspended } from "../suspended.ts";
import type { AdvanceToOptions, Engine, EngineRuntime } from "./engine.ts";
import { type Goal, isReached, nextInput, readSessionSnapshot } from "./goal.ts";
import { stopOnAbort } from "./stops.ts";

/** A process that dies, or leaves the user's folder, wakes nobody. */
const retryMs = 200;

export const localEngine: Engine = {
  async advanceTo(runtime, sessionId, goal, options) {
    if (goal.kind !== "rest") return competeForLease(runtime, sessionId, goal, options);
    const { session } = await readSessionSnapshot(runtime.store.db, sessionId);
    const outcome = await advanceAsHolder(runtime, session, goal.lease, options);
    if (typeof outcome === "object") throw await folderBusy(runtime, outcome.busyFolder);
    return true;
  },
  wouldDelegate: async () => false,
  async [Symbol.asyncDispose]() {},
};

/** Keeps trying for the lease until the goal is reached, so that no input is stranded when a holder leaves or dies. */
async function competeForLease(runtime: EngineRuntime, sessionId: string, goal: Goal, options: AdvanceToOptions) {
  const { signal, suspendSignal, deadline = Infinity } = options;
  const { db, leases } = runtime.store;
  const resource = sessionResource(sessionId);
  const isStop = goal.kind === "stop";
  using changes = runtime.store.changes.watch(sessionTopic(sessionId));
  for (let isOthersTurn = false; Date.now() < deadline && !signal?.aborted; ) {
    // A stop waits for no worker and no folder, and whoever sends one takes up no prompt that came after it.
    await using lease: Lease | undefined = isOthersTurn
      ? undefined
      : await leases.tryAcquire(resource, { fromQueue: isStop });
    const snapshot = await readSessionSnapshot(db, sessionId);
    if (isReached(goal, snapshot)) return true;
    // A step that another caller in this process is finishing may still reach the goal.
    if (suspendSignal?.aborted && (lease || !leases.holds(resource))) return false;
    isOthersTurn = await isAwaitedElsewhere(runtime.store, nextInput(snapshot));
    if (!lease) await changes.next({ signal, timeoutMs: leases.holds(resource) ? undefined : retryMs });
    if (!lease || isOthersTurn) continue;

    const outcome = isStop ? undefined : await advanceAsHolder(runtime, snapshot.session, lease, options);
    if (outcome === "resting") return true;
    if (outcome === "more") isOthersTurn = true;
    else if (snapshot.inbox.some(isKind("stop"))) await advanceHere(runtime, sessionId, lease, { mayTake: endsWork });
    // The user's folder is busy. While this process has the lease, the only wake-ups would be its own.
    else await sleep(retryMs);
  }
  return false;
}

/** `more` means that the next input is left to its sender, which runs it with its own environment, keys and confinement. */
async function advanceAsHolder(
  runtime: EngineRuntime,
  session: SessionRecord,
  lease: Lease,
  { signal, suspendSignal, onWaiting }: AdvanceToOptions,
): Promise<"resting" | "more" | { busyFolder: string }> {
  const { store } = runtime;
  const sandbox = session.sandboxId ? await openSandbox(runtime, session.sandboxId) : undefined;
  // A subagent works in the user's folder under its parent's lease on it.
  const parentHolds = session.parent && store.leases.holds(sessionResource(session.parent.sessionId));
  const needsFolder = sandbox?.record.here === true && !parentHolds;
  await using folder = needsFolder ? await store.leases.tryAcquire(folderResource(sandbox.folder)) : undefined;
  if (needsFolder && !folder) return { busyFolder: sandbox.folder };
  await using _ = stopOnAbort(store, session.id, signal);
  let outcome: "resting" | "more" | undefined;
  try {
    const isForOthers: AdvanceOptions["isForOthers"] = (row) => isAwaitedElsewhere(store, row);
    const options = { releaseSignal: signal, suspendSignal, onWaiting, isForOthers };
    outcome = await advanceHere(runtime, session.id, lease, options);
    return outcome;
  } finally {
    if (suspendSignal?.aborted && outcome !== "resting") await markSuspended(store, session.id, lease);
  }
}

/** Runs the loop in this process, and publishes what it does. */
export async function advanceHere(runtime: EngineRuntime, sessionId: string, lease: Lease, options: AdvanceOptions) {
  using published = await runtime.live.publish(sessionId);
  const onEvent: AdvanceOptions["onEvent"] = (event) => {
    published.emit(event);
    options.onEvent?.(event);
  };
  // A holder also runs what others have queued, and their tools must not find its caller's `AsyncLocalStorage`.
  const { inAsyncContext = inRootContext } = runtime;
  return await inAsyncContext(() => advance(runtime, sessionId, lease, { ...options, onEvent }));
}
