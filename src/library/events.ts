import type { Scope } from "../app/scope.ts";
import { watchSession } from "../runs/engines/live.ts";
import { lastShared } from "../sessions/history/last-shared.ts";
import { getSession } from "../store/conversation/sessions.ts";
import { endOfSession, readEntries } from "../store/conversation/threads.ts";
import { type EventView, viewEntry, viewEvent } from "../views/entry.ts";
import type { RunResult } from "../views/result.ts";

/** `result` ends each run that this process waits for. */
export type SessionEvent = EventView | { readonly type: "result"; readonly result: RunResult };

export interface EventOptions {
  /** Begin with the stored entries after this `seq`. By default only what is yet to come is given. */
  readonly after?: number;
  readonly signal?: AbortSignal;
}

const pollMs = 200;
const maxWaitingEvents = 10_000;

/**
 * One reader's view of a session. Entries come in order and once each, from the store if need be, so it also shows
 * what other processes do. On SQLite their deltas do not come. A reader that falls far behind loses some.
 */
export class EventFeed implements AsyncIterableIterator<SessionEvent> {
  readonly #scope: Scope;
  readonly #sessionId: string;
  readonly #signals: readonly AbortSignal[];
  readonly #started: Promise<void>;
  readonly #ended = new AbortController();
  #waiting: SessionEvent[] = [];
  #position = { threadId: "", seq: 0 };
  #wake = () => {};
  #isDone = false;
  #lastOutcome = "";

  constructor(scope: Scope, sessionId: string, { after, signal }: EventOptions) {
    this.#scope = scope;
    this.#sessionId = sessionId;
    this.#signals = signal ? [scope.signal, signal] : [scope.signal];
    // It listens from now, and not from the first `next`, so that nothing is missed in between.
    scope.events.on(sessionId, this.#onEvent);
    for (const each of this.#signals) each.addEventListener("abort", this.#end);
    this.#started = scope.run(() => this.#moveTo(after));
    this.#started.catch(() => {}); // `next` throws it.
    if (signal?.aborted) this.#end();
    const { store } = scope.runtime;
    if (!store.isShared) return;
    const watching = watchSession(
      store,
      sessionId,
      (event) => scope.events.emit(sessionId, viewEvent(event)),
      this.#ended.signal,
    );
    scope.track(watching).catch(() => {}); // If the store fails, so will `next`.
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<SessionEvent>> {
    await this.#started;
    for (let isFresh = false; ; ) {
      const [event] = this.#waiting;
      const gap = event?.type === "entry" ? event.entry.seq - this.#position.seq : undefined;
      if (event && (gap === undefined || gap === 1 || isFresh || this.#isDone)) {
        this.#waiting.shift();
        if (gap !== undefined && gap < 1) continue;
        if (event.type === "entry") this.#position.seq = event.entry.seq;
        return { done: false, value: event };
      }
      if (this.#isDone) return { done: true, value: undefined };
      if (event || !isFresh) isFresh = await this.#catchUp();
      else {
        await this.#pause();
        isFresh = false; // Another process may have added entries meanwhile.
      }
    }
  }

  async return(): Promise<IteratorResult<SessionEvent>> {
    this.#waiting = [];
    this.#end();
    return { done: true, value: undefined };
  }

  readonly #onEvent = (event: SessionEvent): void => {
    // A prompt and the messages that steer its run all come to the same result.
    const outcome =
      event.type === "result" &&
      JSON.stringify([
        event.result.runId,
        event.result.status,
        event.result.question?.id,
        event.result.usage,
        event.result.text,
      ]);
    if (outcome === this.#lastOutcome) return;
    if (outcome) this.#lastOutcome = outcome;
    if (this.#waiting.length < maxWaitingEvents || event.type === "result") this.#waiting.push(event);
    this.#wake();
  };

  readonly #end = (): void => {
    this.#isDone = true;
    this.#ended.abort();
    this.#scope.events.off(this.#sessionId, this.#onEvent);
    for (const signal of this.#signals) signal.removeEventListener("abort", this.#end);
    this.#wake();
  };

  async #moveTo(after: number | undefined): Promise<void> {
    const { threadId = "", seq = 0 } = (await endOfSession(this.#scope.runtime.store.db, this.#sessionId)) ?? {};
    // An entry that was heard of while that was being read is still to come.
    this.#position = { threadId, seq: after ?? Math.min(seq, this.#firstWaiting() - 1) };
    if (after !== undefined) await this.#catchUp(); // Or a run's deltas would come before the entries of its past.
  }

  /** Puts the stored entries that come before all that is waiting in front of it. */
  async #catchUp(): Promise<true> {
    if (this.#isDone) return true;
    await this.#scope.run(async ({ store: { db } }) => {
      const session = await getSession(db, { id: this.#sessionId });
      if (!session) return this.#end();
      const { threadId } = session;
      // After a rewind, or its undoing, the numbers go on from the last entry that both threads have.
      if (threadId !== this.#position.threadId)
        this.#position = { threadId, seq: (await lastShared(db, this.#position, threadId))?.seq ?? 0 };
      const stored = await readEntries(db, threadId, { after: this.#position.seq });
      const firstWaiting = this.#firstWaiting();
      const missed = stored.filter(({ seq }) => seq < firstWaiting);
      this.#waiting = [
        ...missed.map((entry) => ({ type: "entry" as const, entry: viewEntry(entry) })),
        ...this.#waiting,
      ];
    });
    return true;
  }

  #firstWaiting(): number {
    return this.#waiting.find((event) => event.type === "entry")?.entry.seq ?? Infinity;
  }

  #pause(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.#wake(), pollMs);
      this.#wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
