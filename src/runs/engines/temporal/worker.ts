// A worker: the process that advances sessions on one runner.
import { setTimeout as sleep } from "node:timers/promises";
import type { NativeConnection, Worker } from "@temporalio/worker";
import { busy, OffshootError, toFailure, unsupported } from "../../../core/errors.ts";
import { finishRemovals } from "../../../sandbox/acquire.ts";
import type { SandboxRuntime } from "../../../sandbox/system/runtime.ts";
import { claimUnattended, readHandover } from "../../../store/coordination/handovers.ts";
import type { Lease } from "../../../store/coordination/leases.ts";
import { workerResource } from "../../../store/coordination/resources.ts";
import { markDraining, readRunners, registerRunner, storeId } from "../../../store/coordination/runners.ts";
import type { Store } from "../../../store/store.ts";
import type { EngineRuntime } from "../engine.ts";
import { addStop } from "../stops.ts";
import { workflowBundle } from "./bundle.ts";
import type { TemporalEngine } from "./engine.ts";
import { runnerQueue, type SliceActivities, type StoreActivities, sharedQueue } from "./protocol.ts";
import { agentCapability, canTake, chooseRunner, isolationCapabilities } from "./route.ts";
import { notInstalled, type TemporalSettings } from "./settings.ts";
import { Slices } from "./slices.ts";
import { causeOf } from "./waker.ts";

type Sdk = typeof import("@temporalio/worker");

export interface RunningWorker {
  /** Rejects if Temporal's worker fails for good, and otherwise resolves after a drain. */
  readonly polling: Promise<unknown>;
  /** Takes no more work, and releases each session after its step, or at once when `cutShort` is aborted. */
  drain(cutShort: AbortSignal): Promise<void>;
}

/** `concurrency` is how many sessions take steps at once. The runner's lease lasts until the store is closed. */
export async function runWorker(
  runtime: EngineRuntime,
  engine: TemporalEngine,
  { concurrency }: { concurrency: number },
): Promise<RunningWorker> {
  const { store } = runtime;
  const { settings } = engine;
  const sdk = await import("@temporalio/worker").catch(notInstalled);
  const { heartbeat } = await import("@temporalio/activity").catch(notInstalled);
  const connection = await connect(sdk, settings, runtime.caller.notify);
  const wake = (sessionId: string) => engine.waker.wake(sessionId).catch(() => {}); // The sweep makes up for it.
  const slices = new Slices(runtime, wake);
  const id = await storeId(store.db);

  const storeActivities: StoreActivities = {
    async route(sessionId) {
      const runner = await chooseRunner(store, sessionId);
      return runner === undefined ? undefined : { taskQueue: runnerQueue(id, runner), timeoutMs: store.leaseMs };
    },
    async stop(sessionId) {
      if ((await readHandover(store.db, sessionId)).needs) await addStop(store.db, sessionId);
    },
  };
  const sliceActivities: SliceActivities = {
    async advance(sessionId) {
      const timer = setInterval(heartbeat, store.leaseMs / 5);
      return slices.run(sessionId).finally(() => clearInterval(timer));
    },
  };

  const pollers: Worker[] = [];
  let lease: Lease;
  try {
    const common = { connection, namespace: settings.namespace, identity: store.runnerId };
    const bundle = await workflowBundle(runtime.home);
    lease = await holdRunner(runtime);
    pollers.push(
      await sdk.Worker.create({
        ...{ ...common, taskQueue: sharedQueue(id), workflowBundle: bundle },
        ...{ activities: storeActivities, enableNonLocalActivities: false },
        // What is sent to a worker that has died waits this long, and each open poll of a frozen one swallows a task.
        stickyQueueScheduleToStartTimeout: 1000,
        workflowTaskPollerBehavior: { type: "simple-maximum", maximum: 4 },
      }),
      await sdk.Worker.create({
        ...{ ...common, taskQueue: runnerQueue(id, store.runnerId), activities: sliceActivities },
        maxConcurrentActivityTaskExecutions: concurrency,
        maxHeartbeatThrottleInterval: Math.ceil(store.leaseMs / 5),
      }),
    );
  } catch (cause) {
    await connection.close().catch(() => {});
    if (cause instanceof OffshootError) throw cause;
    const message = `Temporal refused the worker: ${causeOf(cause)}.`;
    throw unsupported(message, "Check OFFSHOOT_TEMPORAL_NAMESPACE, and the key or certificate.", { cause });
  }

  engine.slices = slices;
  const offers = [
    ...[...runtime.agents.keys()].map(agentCapability),
    ...isolationCapabilities(runtime),
    ...((await runtime.givenExtensions?.(undefined)) ?? []),
  ];
  await registerRunner(store, offers);
  const running = pollers.map((poller) => poller.run());
  const leaving = new AbortController();
  const sweeping = sweepUntilStopped(runtime, wake, leaving.signal);
  return {
    polling: Promise.all(running),
    async drain(cutShort) {
      leaving.abort();
      const [deciding, advancing] = pollers;
      // This comes first, or a released session could be sent straight back. An unreachable store must not block the drain.
      const marking = markDraining(store).catch((error: unknown) => runtime.caller.notify(toFailure(error).message));
      await Promise.race([marking, sleep(store.leaseMs / 2, undefined, { ref: false })]);
      const draining = slices.drain(cutShort);
      if (advancing?.getState() === "RUNNING") advancing.shutdown();
      await draining;
      // Until now this poller has run the workflows of the slices that were ending.
      if (deciding?.getState() === "RUNNING") deciding.shutdown();
      await Promise.allSettled([...running, sweeping]);
      await lease[Symbol.asyncDispose]();
      await connection.close();
    },
  };
}

async function connect(
  sdk: Sdk,
  { connection }: TemporalSettings,
  notify: (text: string) => void,
): Promise<NativeConnection> {
  try {
    sdk.Runtime.install({
      // By default the SDK would shut down on SIGTERM, with no regard for a drain.
      shutdownSignals: [],
      logger: new sdk.DefaultLogger("ERROR", ({ message }) => notify(`Temporal: ${message}`)),
      telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" }, forward: {} } },
    });
  } catch {
    // The program has other workers, and has set Temporal up as it likes.
  }
  try {
    return await sdk.NativeConnection.connect(connection);
  } catch (cause) {
    const hint = "Check that the server is running, and OFFSHOOT_TEMPORAL_ADDRESS and OFFSHOOT_TEMPORAL_TLS.";
    throw unsupported(`Cannot connect to Temporal at ${connection.address}: ${causeOf(cause)}.`, hint, { cause });
  }
}

/** A worker that died with its machine, or while the database was down, counts as live until its lease runs out. */
async function holdRunner({ store, home, caller }: SandboxRuntime): Promise<Lease> {
  const resource = workerResource(store.runnerId);
  for (let attempt = 1, deadline = Date.now() + 1.25 * store.leaseMs; ; attempt++) {
    const isLast = Date.now() > deadline;
    const lease = await store.leases.tryAcquire(resource);
    if (lease) return lease;
    if (isLast) break;
    if (attempt === 1) caller.notify(`Waiting for the last worker in ${home} to be gone.`);
    await sleep(250);
  }
  const holder = await store.leases.holderOf(resource);
  const message = `${home} already has a worker${holder ? `: process ${holder.pid} on ${holder.host}` : ""}.`;
  throw busy(message, "Give each worker an OFFSHOOT_HOME of its own.");
}

/** Wakes the sessions whose wake-up was lost, whose workflow was terminated, or that no worker could take until now. */
async function sweepUntilStopped(
  runtime: SandboxRuntime,
  wake: (sessionId: string) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  const { store } = runtime;
  // At the start, what has been queued for want of this worker need not wait for its turn.
  for (let whileMs = 0; !signal.aborted; whileMs = store.leaseMs) {
    try {
      for (const sessionId of await wanted(store, whileMs)) if (!signal.aborted) await wake(sessionId);
      await finishRemovals(runtime);
    } catch (error) {
      runtime.caller.notify(toFailure(error).message);
    }
    await sleep(store.leaseMs / 2, undefined, { signal }).catch(() => {});
  }
}

async function wanted(store: Store, whileMs: number): Promise<string[]> {
  const ours = (await readRunners(store)).find(({ id }) => id === store.runnerId);
  return ours ? claimUnattended(store, whileMs, (needs) => canTake(ours, needs)) : [];
}
