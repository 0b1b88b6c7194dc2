// A worker's sessions. Each has one call of `advance`, which takes steps only while an activity grants them.
// The call outlasts a slice, so that the thread is not read again, nor the agent's MCP servers restarted, for each.
import { onAbort } from "../../../core/async/abort.ts";
import { withCaller } from "../../../core/caller.ts";
import { toFailure } from "../../../core/errors.ts";
import { endsWork, type Step } from "../../../core/next-step.ts";
import { advance } from "../../../loop/advance.ts";
import { LeaseReleased } from "../../../loop/lease-released.ts";
import { getSession, sessionGone } from "../../../store/conversation/sessions.ts";
import { sessionTopic } from "../../../store/coordination/changes.ts";
import { handBack, readHandover } from "../../../store/coordination/handovers.ts";
import type { Lease } from "../../../store/coordination/leases.ts";
import { sessionResource } from "../../../store/coordination/resources.ts";
import type { EngineRuntime } from "../engine.ts";
import type { Outcome } from "./protocol.ts";

export const stepsPerSlice = 20;

/** A holder that dies wakes nobody. */
const retryMs = 200;

export class Slices {
  readonly #runtime: EngineRuntime;
  readonly #wake: (sessionId: string) => void;
  readonly #held = new Map<string, HeldRun>();
  #isDraining = false;

  constructor(runtime: EngineRuntime, wake: (sessionId: string) => void) {
    this.#runtime = runtime;
    this.#wake = wake;
  }

  has(sessionId: string): boolean {
    return this.#held.has(sessionId);
  }

  /** The activity. If Temporal has given up on the one before, as over its own restart, this one carries on from it. */
  async run(sessionId: string): Promise<Outcome> {
    const { db, leases, changes, leaseMs } = this.#runtime.store;
    using watch = changes.watch(sessionTopic(sessionId));
    for (const deadline = Date.now() + leaseMs; Date.now() < deadline; await watch.next({ timeoutMs: retryMs })) {
      const holding = this.#held.get(sessionId);
      if (holding) return holding.grant();
      if (this.#isDraining) break;
      if (!(await readHandover(db, sessionId)).needs) return "resting";
      const lease = await leases.tryAcquire(sessionResource(sessionId), { fromQueue: true });
      if (lease) return this.#hold(sessionId, lease).grant();
    }
    return "left";
  }

  #hold(sessionId: string, lease: Lease): HeldRun {
    const holding = new HeldRun(this.#runtime, sessionId, lease, {
      wake: () => this.#wake(sessionId),
      onEnd: () => this.#held.delete(sessionId),
    });
    this.#held.set(sessionId, holding);
    if (this.#isDraining) holding.drain();
    return holding;
  }

  /** While the parent's tool waits for a subagent, the parent holds no activity. */
  awaitSubagent(parentId: string): ReturnType<HeldRun["awaitSubagent"]> | undefined {
    return this.#held.get(parentId)?.awaitSubagent();
  }

  /** Releases each session after its present step; or in the middle of that, once `cutShort` is aborted. */
  async drain(cutShort: AbortSignal): Promise<void> {
    this.#isDraining = true;
    for (const holding of this.#held.values()) holding.drain();
    using _ = onAbort(cutShort, () => {
      for (const holding of this.#held.values()) holding.release();
    });
    while (this.#held.size > 0) await Promise.all([...this.#held.values()].map(({ done }) => done));
  }
}

interface Owner {
  wake(): void;
  onEnd(): void;
}

class HeldRun {
  readonly done: Promise<void>;
  readonly #runtime: EngineRuntime;
  readonly #sessionId: string;
  readonly #owner: Owner;
  readonly #draining = new AbortController();
  readonly #releasing = new AbortController();
  #slice: { steps: number; resolve(outcome: Outcome | Promise<Outcome>): void } | undefined;
  #onGrant = () => {};
  #subagents = 0;
  #isWakePending = false;

  constructor(runtime: EngineRuntime, sessionId: string, lease: Lease, owner: Owner) {
    this.#runtime = runtime;
    this.#sessionId = sessionId;
    this.#owner = owner;
    this.done = this.#work(lease);
  }

  grant(): Promise<Outcome> {
    this.#endSlice("left");
    return new Promise((resolve) => {
      this.#slice = { steps: stepsPerSlice, resolve };
      this.#isWakePending = false;
      if (this.#subagents > 0) this.#endSlice("awaiting");
      else this.#onGrant();
    });
  }

  /** `leaving` is aborted when the worker drains. The subagent continues elsewhere, and its parent finds it again. */
  awaitSubagent(): { readonly leaving: AbortSignal } & Disposable {
    this.#subagents += 1;
    this.#endSlice("awaiting");
    return { leaving: this.#draining.signal, [Symbol.dispose]: () => void this.#subagents-- };
  }

  drain(): void {
    this.#draining.abort();
    this.#onGrant();
  }

  release(): void {
    this.#releasing.abort(new LeaseReleased());
    this.drain();
  }

  #endSlice(outcome: Outcome | Promise<Outcome>): void {
    if (this.#slice && outcome === "awaiting") this.#isWakePending = true;
    this.#slice?.resolve(outcome);
    this.#slice = undefined;
  }

  #sendPendingWake(): void {
    if (this.#isWakePending) this.#owner.wake();
    this.#isWakePending = false;
  }

  readonly #mayTake = async (step: Step): Promise<boolean> => {
    // A stop and its clean-up wait for no slot, and are finished in a drain.
    if (endsWork(step)) return true;
    const isDraining = () => this.#draining.signal.aborted;
    if (this.#slice?.steps === 0 && !isDraining()) this.#endSlice("more");
    if (!this.#slice && !isDraining()) {
      this.#sendPendingWake();
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#onGrant = resolve;
        timer = setTimeout(resolve, this.#runtime.store.leaseMs);
      });
      clearTimeout(timer);
    }
    if (!this.#slice || isDraining()) return false;
    this.#slice.steps -= 1;
    return true;
  };

  async #work(lease: Lease): Promise<void> {
    const { db } = this.#runtime.store;
    const outcome = (async (): Promise<Outcome> => {
      await this.#advance(lease);
      // Read afresh, since an activity may have come for new work while the lease was being released.
      return (await readHandover(db, this.#sessionId)).needs ? "left" : "resting";
    })();
    await outcome.catch((error: unknown) => this.#runtime.caller.notify(toFailure(error).message));
    this.#owner.onEnd();
    if (this.#slice) this.#endSlice(outcome);
    this.#sendPendingWake();
  }

  async #advance(lease: Lease): Promise<void> {
    await using _ = lease;
    const { store, commands } = this.#runtime;
    const session = await getSession(store.db, { id: this.#sessionId });
    if (!session) return await handBack(store.db, this.#sessionId, toFailure(sessionGone()));
    using published = await this.#runtime.live.publish(session.id);
    const notify = (text: string) => {
      this.#runtime.caller.notify(`${session.name}: ${text}`);
      published.emit({ type: "notice", text, runId: session.summary.runId });
    };
    // The epoch keeps a holder that was taken for dead from committing. This ends its tool and its model call too.
    const check = async () => (await lease.isCurrent()) || this.release();
    const timer = setInterval(() => check().catch(() => {}), store.leaseMs / 2);
    try {
      const options = { onEvent: published.emit, mayTake: this.#mayTake, releaseSignal: this.#releasing.signal };
      await advance(withCaller(this.#runtime, { notify, progress: notify }), session.id, lease, options);
    } catch (error) {
      const failure = toFailure(error);
      if (failure.code === "store_failed") throw error;
      if (failure.code !== "lease_lost") {
        // Trying again would fail again. As on the local engine, the sender is told, and the run can be resumed.
        this.#runtime.caller.notify(`${session.name}: ${failure.message}`);
        await handBack(store.db, session.id, failure);
      } else if (!(await lease.isCurrent())) {
        this.#runtime.caller.notify(`${session.name} has been taken over by another process.`);
        if (session.sandboxId) await commands.endBackground(session.sandboxId);
      }
    } finally {
      clearInterval(timer);
    }
  }
}
