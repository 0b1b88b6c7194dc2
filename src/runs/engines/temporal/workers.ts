// The Temporal engine, as a sender sees it: it hands the session over, wakes its workflow, and watches the store.

import { OffshootError } from "../../../core/errors.ts";
import type { InboxRow } from "../../../core/inbox.ts";
import type { Settings } from "../../../core/settings.ts";
import { LetGo } from "../../../loop/let-go.ts";
import { tryLockSandbox } from "../../../sandbox/acquire.ts";
import { save } from "../../../sandbox/checkpoints/capture/capture.ts";
import { openSandbox } from "../../../sandbox/checkpoints/sandbox.ts";
import { claimantOf } from "../../../sandbox/users.ts";
import type { SessionRecord } from "../../../store/conversation/sessions.ts";
import { sessionTopic } from "../../../store/coordination/changes.ts";
import { handOver, readHandover } from "../../../store/coordination/handovers.ts";
import { type Lease } from "../../../store/coordination/leases.ts";
import { sessionResource } from "../../../store/coordination/resources.ts";
import { readRunners } from "../../../store/coordination/runners.ts";
import type { EngineHost } from "../engine.ts";
import { type Following, isSeenThrough, type Standing, standingOf } from "../watch.ts";
import { agentOffer, canTake } from "./route.ts";
import { type TemporalSettings, temporalSettings } from "./settings.ts";
import type { Slices } from "./slices.ts";
import { causeOf, Waker } from "./waker.ts";

export interface Prospect {
  /** What a worker must have in code. */
  readonly needs: readonly string[];
  /** One that has it all is online. */
  readonly hasWorker: boolean;
}

export interface Job extends Prospect {
  readonly session: SessionRecord;
}

/** An outside agent's holder does not let go while it waits for a person. */
const maxLingerMs = 2000;

export class Workers implements AsyncDisposable {
  readonly settings: TemporalSettings;
  readonly waker: Waker;
  /** Set while this process is one of them. */
  slices: Slices | undefined;

  private constructor(settings: TemporalSettings, waker: Waker) {
    this.settings = settings;
    this.waker = waker;
  }

  static async open({ store, caller }: EngineHost): Promise<Workers> {
    const settings = temporalSettings(caller.env);
    return new Workers(settings, await Waker.open(store, settings));
  }

  /** Undefined if a run with these settings needs something that this process has, and no worker that is online. */
  async prospectOf(host: EngineHost, { agent, model }: Settings, sessionId?: string): Promise<Prospect | undefined> {
    if (host.models.has(model)) return undefined;
    const needs = [
      ...(agent.inCode ? [agentOffer(agent.name)] : []),
      ...((await host.givenExtensions?.(sessionId)) ?? []),
    ];
    const hasWorker = (await readRunners(host.store)).some((runner) => canTake(runner, needs));
    // A worker's own subagent can wait for it to come back.
    return hasWorker || needs.length === 0 || this.slices ? { needs, hasWorker } : undefined;
  }

  /** Undefined if the session stays in this process. */
  async jobFor(host: EngineHost, session: SessionRecord): Promise<Job | undefined> {
    const { parent, sandboxId } = session;
    const parentIsHere = parent && host.store.leases.holds(sessionResource(parent.sessionId));
    if (parentIsHere && !this.slices?.has(parent.sessionId)) return undefined;
    // These two are tied to the user's own machine.
    if (sandboxId && (await openSandbox(host, sandboxId)).record.here) return undefined;
    if (await claimantOf(host, session)) return undefined;
    const prospect = await this.prospectOf(host, session.settings, session.id);
    return prospect && { ...prospect, session };
  }

  /**
   * Sees `row` through, or without one all the session's work. `lease` is let go once the workers have it. False if the
   * signal or the deadline came first.
   */
  async follow(
    host: EngineHost,
    job: Job,
    row: InboxRow | undefined,
    { feed, signal: given, deadline }: Following,
    lease?: Lease,
  ): Promise<boolean> {
    const { db } = host.store;
    const { id, parent } = job.session;
    using changes = host.store.changes.watch(sessionTopic(id));
    using awaited = parent ? this.slices?.awaitSubagent(parent.sessionId) : undefined;
    const signal = AbortSignal.any([given, awaited?.leaving].filter((each) => each !== undefined));
    if (!row || !isSeenThrough(row, await standingOf(db, id))) await this.#handOver(host, job, lease);

    for (let lingerUntil: number | undefined; Date.now() < deadline && !signal.aborted; ) {
      const { needs, failure } = await readHandover(db, id);
      const standing = await standingOf(db, id);
      await feed.catchUp(standing.session);
      const isThrough = row !== undefined && isSeenThrough(row, standing);
      if (failure && !isThrough) throw new OffshootError(failure.code, failure.message, failure.hint);
      if (!needs || (isThrough && hasMoreWork(standing))) return true;
      // The worker is about to let go. Until it has, the caller's next merge or rewind would be refused.
      const isAtRest = (isThrough || standing.session.summary.phase === "waiting") && !hasMoreWork(standing);
      const patienceMs = standing.session.summary.phase === "waiting" ? maxLingerMs : host.store.leaseMs;
      lingerUntil = isAtRest ? (lingerUntil ?? Date.now() + patienceMs) : undefined;
      if (lingerUntil && Date.now() >= lingerUntil) return true;
      await changes.next({ signal, timeoutMs: Math.min(lingerUntil ?? deadline, deadline) - Date.now() });
    }
    if (awaited?.leaving.aborted && !given?.aborted) throw new LetGo();
    return false;
  }

  async #handOver(host: EngineHost, { session, needs, hasWorker }: Job, lease: Lease | undefined): Promise<void> {
    if (!this.slices) await saveOwnFolder(host, session);
    await handOver(host.store.db, session.id, needs);
    await lease?.[Symbol.asyncDispose]();
    if (!hasWorker) host.caller.notify("No worker is online, so the run is queued. Start one with 'offshoot worker'.");
    this.waker.wake(session.id).catch((error: unknown) => {
      const { address } = this.settings.connection;
      host.caller.notify(
        `Temporal at ${address} did not take the run: ${causeOf(error)}. It is queued, for a worker to find.`,
      );
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.waker[Symbol.asyncDispose]();
  }
}

/** Prompts stay queued behind a question; only an answer or a stop gives a waiting session work. */
const hasMoreWork = ({ inbox, session: { summary } }: Standing): boolean =>
  summary.phase === "open" || inbox.some(({ input }) => summary.phase !== "waiting" || input.kind !== "prompt");

/** Edits made by hand in a folder on this machine reach a worker on another only through a checkpoint. */
async function saveOwnFolder(host: EngineHost, { sandboxId }: SessionRecord): Promise<void> {
  if (!sandboxId || !(await openSandbox(host, sandboxId)).hasFolder) return;
  const ours = (await readRunners(host.store)).find(({ id }) => id === host.store.runnerId);
  await using lock = ours?.isOnline ? undefined : await tryLockSandbox(host, sandboxId);
  if (lock) await save(lock);
}
