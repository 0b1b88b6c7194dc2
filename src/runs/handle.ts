// One caller's wait for a run, from its accepted input to its result.

import { AsyncLocalStorage } from "node:async_hooks";
import type { Agent } from "../agents/agent.ts";
import { onAbort } from "../core/async/abort.ts";
import { Wakeup } from "../core/async/wakeup.ts";
import { toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import type { Schema } from "../core/schema.ts";
import type { OnEvent } from "../loop/events.ts";
import { isReleased, LeaseReleased } from "../loop/lease-released.ts";
import { outputSchemas } from "../loop/structured-output.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { getEntry, lastEntry } from "../store/conversation/threads.ts";
import { stopAwaiting } from "../store/coordination/senders.ts";
import { type RunResult, resultOf } from "../views/result.ts";
import type { AdvanceToOptions, EngineRuntime } from "./engines/engine.ts";
import { type Goal, hasMoreWork, isReached, readSessionSnapshot } from "./engines/goal.ts";
import { addStop, stopOrWithdraw } from "./engines/stops.ts";
import { type EventsRuntime, sessionEvents } from "./events/session-events.ts";
import { resultOfPrompt, withOutput } from "./result.ts";
import type { Choices } from "./settings.ts";
import { RunSuspended } from "./suspended.ts";

export interface RunHandle {
  /** Resolves when the run has ended, or waits for a person, whichever process advances it. */
  readonly result: Promise<RunResult>;
  /** Stops the run, or withdraws its prompt if that is still queued behind another. `result` then says `stopped`. */
  stop(): void;
  /** Nobody will wait for the result. The run continues in the background, and a failure becomes a notice. */
  detach(): void;
}

export interface RunOptions {
  /** Aborting it before the result has come stops the run. */
  readonly signal?: AbortSignal;
  /** Given all that happens in the session until the result. */
  readonly onEvent?: OnEvent;
  /** Events start after this `seq`. By default they start now, or with the input's own entry if it has one already. */
  readonly after?: number;
  /** The shape of the final answer. The result has the answer as this schema gives it back. */
  readonly output?: Schema;
  /** A holder also runs the queued prompts that nobody else waits for. With this, the result comes only after those. */
  readonly untilIdle?: boolean;
  /** The caller is a subagent's parent. Closing stops only the parent, which then records a stopped call and not a failed one. */
  readonly isForParent?: boolean;
  /** No person waits for the result, so closing treats the run as a detached one. */
  readonly isBackground?: boolean;
  /** Take the place of the process's agents, for a caller that makes an agent for each run. They run in its async context. */
  readonly agents?: ReadonlyMap<string, Agent>;
  /** Decides when the run starts. */
  schedule?(sessionId: string, start: () => Promise<RunResult>): Promise<RunResult>;
}

/** A run, with the caller's own input to it if there is any; or whatever an interrupted session has left to do. */
export type Target = { readonly runId: string; readonly row?: InboxRow } | { readonly resume: Choices };

export class Run {
  readonly session: SessionRecord;
  readonly options: RunOptions;
  /** Nobody waits for it. Its work may be continuing in this process. */
  isDetached: boolean;
  /** The work, which can outlast the result. It never rejects. */
  working: Promise<void> = Promise.resolve();
  readonly #runtime: EngineRuntime;
  readonly #target: Target;
  readonly #abort = new AbortController();
  readonly #suspend = new AbortController();
  readonly #wakeup = new Wakeup();
  /** The run to report on. A resume knows it only once its work is over. */
  #runId: string | undefined;
  #isAbandoned = false;
  #isOvertaken = false;

  constructor(runtime: EngineRuntime, session: SessionRecord, target: Target, options: RunOptions) {
    const { agents } = options;
    this.#runtime = agents ? { ...runtime, agents, inAsyncContext: AsyncLocalStorage.snapshot() } : runtime;
    this.session = session;
    this.#target = target;
    this.options = options;
    this.isDetached = options.isBackground ?? false;
    this.#runId = "runId" in target ? target.runId : undefined;
  }

  async start(onWaiting: AdvanceToOptions["onWaiting"]): Promise<RunResult> {
    const runtime = this.#runtime;
    const { signal, onEvent, output } = this.options;
    const row = "row" in this.#target ? this.#target.row : undefined;
    const outputRunId = this.#runId ?? this.session.summary.runId;
    if (output && outputRunId) outputSchemas(runtime).set(outputRunId, output);
    using _signal = onAbort(signal, () => this.#abort.abort(signal?.reason));
    using _overtaking = this.#watchForNextRun();
    const after = await this.#firstSeq(row);
    await using _showing = onEvent && show(runtime, this.session.id, after, onEvent);

    const work = this.#advanceUnlessSuspended({
      signal: this.#abort.signal,
      suspendSignal: this.#suspend.signal,
      onWaiting,
    });
    const reported = await this.#untilResult(work);
    const wasStopped = this.#abort.signal.aborted;
    const result = await withOutput(await resultOfPrompt(runtime, reported, row, { after, wasStopped }), output);
    await runtime.live.announce(this.session.id, { type: "result", result });
    return result;
  }

  stop(): void {
    this.#abort.abort();
  }

  /** Ends the wait, and leaves the run alone if another process is advancing it. */
  abandon(): void {
    this.#isAbandoned = true;
    this.stop();
  }

  /** Leaves the run as it is, for its next holder. */
  release(): void {
    this.#abort.abort(new LeaseReleased());
  }

  /** Lets the present step finish, and leaves the rest for the next holder. The result then rejects with `RunSuspended`. */
  suspend(): void {
    this.#suspend.abort();
  }

  /** The session may have come to a question, although the work is not over. */
  checkWaiting(): void {
    this.#wakeup.wake();
  }

  async #firstSeq(row: InboxRow | undefined): Promise<number> {
    const { db } = this.#runtime.store;
    const last = this.options.after ?? (await lastEntry(db, this.session.threadId))?.seq ?? 0;
    // Another process may have delivered the input already.
    const own = row && (await getEntry(db, row.entryId));
    return own ? Math.min(last, own.seq - 1) : last;
  }

  async #advanceUnlessSuspended(options: AdvanceToOptions): Promise<void> {
    const { signal } = this.#suspend;
    await this.#advance(options).catch((error: unknown) => {
      // The step was cut short, or the subagent that it waited for has been suspended.
      if (!(signal.aborted && error instanceof LeaseReleased)) throw error;
    });
    if (!signal.aborted) return;
    const snapshot = await readSessionSnapshot(this.#runtime.store.db, this.session.id);
    const runId = this.#runId;
    const isOver = runId === undefined ? !hasMoreWork(snapshot) : isReached({ kind: "run", runId }, snapshot);
    if (!isOver) throw new RunSuspended(runId);
  }

  async #advance(options: AdvanceToOptions): Promise<void> {
    const [runtime, target, { id }] = [this.#runtime, this.#target, this.session];
    if ("resume" in target) {
      await using lease = await (await import("./resume.ts")).holdToResume(runtime, id, target.resume);
      if (!lease) return;
      await this.#reach({ kind: "rest", lease }, options, () => addStop(runtime.store.db, id));
      // Read under the lease, since the next sender may start its own run as soon as that is released.
      this.#runId = (await getSession(runtime.store.db, { id }))?.summary.runId ?? undefined;
      return;
    }
    const { runId, row } = target;
    try {
      await this.#reach({ kind: "run", runId }, options, () => stopOrWithdraw(runtime.store, id, runId, row));
    } finally {
      if (row) await stopAwaiting(runtime.store, id, row);
    }
  }

  /** `sendStop` is for an abort that comes while another process has the session. */
  async #reach(goal: Goal, options: AdvanceToOptions, sendStop: () => Promise<Goal | undefined>): Promise<void> {
    const engine = await this.#runtime.engine();
    if ((await engine.advanceTo(this.#runtime, this.session.id, goal, options)) || this.#isAbandoned) return;
    if (isReleased(options.signal)) throw options.signal?.reason;
    if (!options.signal?.aborted) return; // It has been suspended.
    const stop = await sendStop();
    if (stop) await engine.advanceTo(this.#runtime, this.session.id, stop, {});
  }

  /** The result comes before the work is over if the holder has moved on to another run, or waits with an outside agent. */
  async #untilResult(work: Promise<void>): Promise<RunResult> {
    let isOver = false;
    const over = work.then(() => {
      isOver = true;
    });
    this.working = over.catch(() => {});
    for (;;) {
      await Promise.race([over, this.#wakeup.wait()]);
      const isFinal = isOver || this.#isOvertaken;
      const result = await resultOf(this.#runtime, this.session, this.#runId);
      // If the question has been answered in the meantime, the caller gets what comes of that.
      if (!isFinal && (result.status !== "waiting" || result.session.status !== "waiting")) continue;
      this.isDetached ||= !isOver;
      const isLeft = () => this.#abort.signal.aborted || this.#suspend.signal.aborted;
      over.catch((error: unknown) => isLeft() || this.#runtime.caller.notify(toFailure(error).message));
      return result;
    }
  }

  /** The subscription also keeps a worker's deltas for readers in this process who arrive in the middle of a reply. */
  #watchForNextRun(): Disposable {
    let hasStarted = false;
    return this.#runtime.live.subscribe(this.session.id, ({ event }) => {
      if (event?.type !== "entry" || this.options.untilIdle) return;
      if (event.entry.runId === this.#runId) hasStarted = true;
      else if (hasStarted && event.entry.kind === "user") {
        this.#isOvertaken = true;
        this.#wakeup.wake();
      }
    });
  }
}

/** Gives the session's events to `onEvent`. Disposal waits until it has had all that is stored. */
function show(runtime: EventsRuntime, sessionId: string, after: number, onEvent: OnEvent): AsyncDisposable {
  const events = sessionEvents(runtime, sessionId, { seq: after });
  const showing = (async () => {
    using _ = events;
    for await (const batch of events)
      for (const event of batch)
        if (event.type !== "result" && event.type !== "rewound" && event.type !== "removed" && event.type !== "status")
          onEvent(event);
  })();
  showing.catch(() => {}); // Disposal throws it.
  return {
    [Symbol.asyncDispose]() {
      events.finish();
      return showing;
    },
  };
}
