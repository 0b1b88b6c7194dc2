// The one workflow. It holds ids, never content, and runs no tool or hook. It lasts from a wake-up until its session rests.
// Histories that are open during an upgrade are replayed against this code: guard any change to its commands with `patched`.
import {
  ActivityFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  proxyLocalActivities,
  setHandler,
  sleep,
  workflowInfo,
} from "@temporalio/workflow";
import type { Route, SliceActivities, StoreActivities } from "./protocol.ts";

const maxEvents = 2000;
/** A parent's pending wake-up may be lost, after which nothing else would end its workflow. */
const maxAwaitMs = 3600_000;
const maxPauseMs = 10_000;

const store = proxyLocalActivities<StoreActivities>({
  startToCloseTimeout: "2 minutes",
  retry: { maximumInterval: maxPauseMs },
});

/** Cancelling it stops the run. What follows a stop is done in full before it ends. */
export async function session(sessionId: string): Promise<void> {
  let isWoken = false;
  setHandler(defineSignal("wake"), () => {
    isWoken = true;
  });
  const scope = CancellationScope.current();
  const stopping = scope.cancelRequested.catch(async () => {
    await CancellationScope.nonCancellable(() => store.stop(sessionId));
    isWoken = true;
  });

  await CancellationScope.nonCancellable(async () => {
    let route: Route | undefined;
    for (let failures = 0; ; ) {
      isWoken = false;
      route ??= await store.route(sessionId);
      // Without a route there is no work, or no worker for it yet. Then the sweep starts the workflow again.
      const outcome = route ? await slice(sessionId, route) : "resting";
      if (outcome === "resting" && scope.consideredCancelled) await stopping;
      if (outcome === "resting" && !isWoken) return;
      if (outcome === "awaiting") await condition(() => isWoken, maxAwaitMs);
      failures = outcome === "failed" ? failures + 1 : 0;
      if (failures > 1) await sleep(Math.min(250 * 2 ** failures, maxPauseMs));
      if (outcome !== "more") route = undefined;
      const { continueAsNewSuggested, historyLength } = workflowInfo();
      if ((continueAsNewSuggested || historyLength > maxEvents) && !scope.consideredCancelled)
        await continueAsNew<typeof session>(sessionId);
    }
  });
  if (scope.consideredCancelled) await scope.cancelRequested;
}

/** A slice is not retried on the same queue, since its runner may be gone. */
async function slice(sessionId: string, { taskQueue, timeoutMs }: Route) {
  const { advance } = proxyActivities<SliceActivities>({
    taskQueue,
    scheduleToStartTimeout: timeoutMs,
    heartbeatTimeout: timeoutMs,
    // A tool may take any time. A worker's death shows in the missing heartbeat.
    startToCloseTimeout: "30 days",
    retry: { maximumAttempts: 1 },
  });
  try {
    return await advance(sessionId);
  } catch (error) {
    if (error instanceof ActivityFailure) return "failed";
    throw error;
  }
}
