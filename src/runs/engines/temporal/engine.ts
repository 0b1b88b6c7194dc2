// The Temporal engine, as a sender sees it: it hands the session over, wakes its workflow, and watches the store.

import assert from "node:assert";
import { advise } from "../../../core/caller.ts";
import { errorOf } from "../../../core/errors.ts";
import { action, phrase } from "../../../core/hints/phrase.ts";
import { isKind } from "../../../core/inbox.ts";
import { referenceIn } from "../../../core/model-references.ts";
import type { Settings } from "../../../core/settings.ts";
import { driverOf, isAttached } from "../../../drivers/driver.ts";
import { LeaseReleased } from "../../../loop/lease-released.ts";
import { tryLockSandbox } from "../../../sandbox/acquire.ts";
import { save } from "../../../sandbox/checkpoints/capture/capture.ts";
import { openSandbox } from "../../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../../store/conversation/sessions.ts";
import { sessionTopic } from "../../../store/coordination/changes.ts";
import { handOver, readHandover } from "../../../store/coordination/handovers.ts";
import { sessionResource } from "../../../store/coordination/resources.ts";
import { readRunners } from "../../../store/coordination/runners.ts";
import type { AdvanceToOptions, Engine, EngineRuntime } from "../engine.ts";
import { type Goal, hasMoreWork, isReached, readSessionSnapshot } from "../goal.ts";
import { localEngine } from "../local.ts";
import { agentCapability, canTake, isolationCapabilities } from "./route.ts";
import { type TemporalSettings, temporalSettings } from "./settings.ts";
import type { Slices } from "./slices.ts";
import { causeOf, Waker } from "./waker.ts";

interface Needs {
  /** What a worker must have in code. */
  readonly needs: readonly string[];
  /** A worker that has all of that is online. */
  readonly hasWorker: boolean;
}

interface Job extends Needs {
  readonly session: SessionRecord;
}

/** An outside agent's holder keeps the lease while it waits for a person. */
const maxLingerMs = 2000;

export class TemporalEngine implements Engine {
  readonly settings: TemporalSettings;
  readonly waker: Waker;
  /** Set while this process is a worker. */
  slices: Slices | undefined;

  private constructor(settings: TemporalSettings, waker: Waker) {
    this.settings = settings;
    this.waker = waker;
  }

  static async open({ store, caller }: EngineRuntime): Promise<TemporalEngine> {
    const settings = temporalSettings(caller.env);
    return new TemporalEngine(settings, await Waker.open(store, settings));
  }

  async advanceTo(runtime: EngineRuntime, sessionId: string, goal: Goal, options: AdvanceToOptions): Promise<boolean> {
    const { deadline = Infinity, signal } = options;
    if (signal?.aborted && goal.kind !== "rest") return false;
    const job = await this.#jobFor(runtime, sessionId, goal);
    if (job && goal.kind !== "stop") return this.#awaitWorkers(runtime, job, goal, options);
    // A worker has the folder and the hooks, so it gets the first try at a stop. But all of them may be busy, or gone.
    const firstTry = { ...options, deadline: Math.min(deadline, Date.now() + runtime.store.leaseMs / 2) };
    if (job?.hasWorker && (await this.#awaitWorkers(runtime, job, goal, firstTry))) return true;
    return localEngine.advanceTo(runtime, sessionId, goal, options);
  }

  async wouldDelegate(runtime: EngineRuntime, settings: Settings, sessionId?: string): Promise<boolean> {
    return (await this.#needsOf(runtime, settings, sessionId)) !== undefined;
  }

  /** Undefined if a run with these settings needs something that this process has, and no online worker has. */
  async #needsOf(runtime: EngineRuntime, { agent, model }: Settings, sessionId?: string): Promise<Needs | undefined> {
    const reference = referenceIn(model);
    if (reference?.kind === "given") return undefined;
    const needs = [
      ...[...new Set([agent.inCode && agent.name, reference?.key])].flatMap((name) =>
        name ? agentCapability(name) : [],
      ),
      ...isolationCapabilities(runtime),
      ...((await runtime.givenExtensions?.(sessionId)) ?? []),
    ];
    const hasWorker = (await readRunners(runtime.store)).some((runner) => canTake(runner, needs));
    // A worker's own subagent can wait for it to come back.
    return hasWorker || needs.length === 0 || this.slices ? { needs, hasWorker } : undefined;
  }

  /** Undefined if the session stays in this process. */
  async #jobFor(runtime: EngineRuntime, sessionId: string, goal: Goal): Promise<Job | undefined> {
    const { session, inbox } = await readSessionSnapshot(runtime.store.db, sessionId);
    const { parent, sandboxId } = session;
    const parentIsHere = parent && runtime.store.leases.holds(sessionResource(parent.sessionId));
    if (parentIsHere && !this.slices?.has(parent.sessionId)) return undefined;
    // These two are tied to the user's own machine.
    if (sandboxId && (await openSandbox(runtime, sandboxId)).record.here) return undefined;
    if (isAttached(await driverOf(runtime, session))) return undefined;
    const prompts = inbox.filter(isKind("prompt")).filter(({ runId }) => goal.kind === "run" && runId === goal.runId);
    const needs = await this.#needsOf(runtime, { ...session.settings, ...prompts.at(-1)?.input.settings }, sessionId);
    return needs && { ...needs, session };
  }

  async #awaitWorkers(runtime: EngineRuntime, job: Job, goal: Goal, options: AdvanceToOptions): Promise<boolean> {
    const { signal: given, deadline = Infinity } = options;
    const { db } = runtime.store;
    const { id, parent } = job.session;
    using changes = runtime.store.changes.watch(sessionTopic(id));
    using awaited = parent ? this.slices?.awaitSubagent(parent.sessionId) : undefined;
    const signal = AbortSignal.any(
      [given, options.suspendSignal, awaited?.leaving].filter((each) => each !== undefined),
    );
    if (!isReached(goal, await readSessionSnapshot(db, id))) await this.#handOver(runtime, job, goal);

    for (let lingerUntil: number | undefined; Date.now() < deadline && !signal.aborted; ) {
      const { needs, failure } = await readHandover(db, id);
      const snapshot = await readSessionSnapshot(db, id);
      const isDone = isReached(goal, snapshot);
      if (failure && !isDone) throw errorOf(failure);
      if (!needs || (isDone && hasMoreWork(snapshot))) return true;
      // The worker is about to release the lease. Until it has, the caller's next merge or rewind would be refused.
      const isAtRest = (isDone || snapshot.session.summary.phase === "waiting") && !hasMoreWork(snapshot);
      const lingerMs = snapshot.session.summary.phase === "waiting" ? maxLingerMs : runtime.store.leaseMs;
      lingerUntil = isAtRest ? (lingerUntil ?? Date.now() + lingerMs) : undefined;
      if (lingerUntil && Date.now() >= lingerUntil) return true;
      await changes.next({ signal, timeoutMs: Math.min(lingerUntil ?? deadline, deadline) - Date.now() });
    }
    if (awaited?.leaving.aborted && !given?.aborted) throw new LeaseReleased();
    return false;
  }

  async #handOver(runtime: EngineRuntime, { session, needs, hasWorker }: Job, goal: Goal): Promise<void> {
    if (!this.slices) await saveOwnFolder(runtime, session);
    await handOver(runtime.store.db, session.id, needs);
    if (goal.kind === "rest") await goal.lease[Symbol.asyncDispose]();
    if (!hasWorker)
      advise(
        runtime.caller,
        phrase`No worker is online, so the run is queued. Start one with ${action("startWorker")}.`,
      );
    this.waker.wake(session.id).catch((error: unknown) => {
      const { address } = this.settings.connection;
      runtime.caller.notify(
        `Temporal at ${address} did not take the run: ${causeOf(error)}. It is queued, for a worker to find.`,
      );
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.waker[Symbol.asyncDispose]();
  }
}

/** For what only a process that uses Temporal does. */
export async function temporalEngineOf(runtime: EngineRuntime): Promise<TemporalEngine> {
  const engine = await runtime.engine();
  assert(engine instanceof TemporalEngine);
  return engine;
}

/** Edits made by hand in a folder on this machine reach a worker on another only through a checkpoint. */
async function saveOwnFolder(runtime: SandboxRuntime, { sandboxId }: SessionRecord): Promise<void> {
  if (!sandboxId || !(await openSandbox(runtime, sandboxId)).hasFolder) return;
  const ours = (await readRunners(runtime.store)).find(({ id }) => id === runtime.store.runnerId);
  await using lock = ours?.isOnline ? undefined : await tryLockSandbox(runtime, sandboxId);
  if (lock) await save(lock);
}
