// The one way to watch a session. Surfaces only encode what comes out.
import { Wakeup } from "../../core/async/wakeup.ts";
import type { Entry } from "../../core/entries.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { endOfSession, lastShared, readEntries } from "../../store/conversation/threads.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import type { Store } from "../../store/store.ts";
import type { Position } from "./broadcast.ts";
import type { LiveEvent, LiveEvents, Subscription } from "./live.ts";
import { Ordering } from "./ordering.ts";

export type SessionEvent<Status = never> =
  | LiveEvent
  /** `last` is the last entry that is still the session's. Numbering continues from it. */
  | { readonly type: "rewound"; readonly last: Entry | undefined }
  | { readonly type: "removed" }
  /** `isStale`: the session changed after this was read, so the entries before it may be those of a later run. */
  | { readonly type: "status"; readonly status: Status; readonly isStale: boolean };

export interface EventOptions<Status> {
  /**
   * Called whenever the session may have changed, before its entries are read, so that no status is given ahead of the
   * output that led to it. `isPoll` means that no change was announced.
   */
  statusOf?(session: SessionRecord, options: { readonly isPoll: boolean }): Promise<Status | undefined>;
  /** The reader is so far behind that deltas are being dropped. Entries never are. */
  onOverflow?(): void;
}

export type EventsRuntime = { readonly store: Store; readonly live: LiveEvents };

/**
 * A session's entries after `cursor`, in order and once each, whichever process writes them, with the run's deltas between
 * them, those in progress included. An empty cursor means only what is yet to come. It listens from this call, so nothing
 * is missed before the first batch is taken.
 */
export const sessionEvents = <Status = never>(
  runtime: EventsRuntime,
  sessionId: string,
  cursor: Partial<Position> = {},
  options: EventOptions<Status> = {},
) => new SessionEvents(runtime, sessionId, cursor, options);

const entriesAtOnce = 200;
/** From another machine, an entry can be stored before its last deltas arrive. It is kept back for them this long. */
const maxLagMs = 300;

/** Batches of events. The iteration ends after `removed`; and on disposal, with what has been received by then. */
export class SessionEvents<Status = never> implements Disposable {
  readonly #store: Store;
  readonly #sessionId: string;
  readonly #statusOf: EventOptions<Status>["statusOf"];
  readonly #ordering = new Ordering();
  readonly #wakeup = new Wakeup();
  readonly #live: Subscription;
  readonly #started: Promise<SessionEvent<Status>[]>;
  #changes: Disposable | undefined;
  #change: "none" | "possible" | "announced" = "announced";
  /** The store may have entries that will not come live. */
  #isBehind = true;
  #isFinishing = false;
  #isClosed = false;

  constructor(
    { store, live }: EventsRuntime,
    sessionId: string,
    cursor: Partial<Position>,
    options: EventOptions<Status>,
  ) {
    this.#store = store;
    this.#sessionId = sessionId;
    this.#statusOf = options.statusOf;
    if (cursor.seq !== undefined) for (const item of live.inProgress(sessionId)) this.#ordering.add(item);
    this.#live = live.subscribe(sessionId, (item) => {
      if (!this.#ordering.add(item)) {
        this.#isBehind = true;
        options.onOverflow?.();
      }
      this.#wakeup.wake();
    });
    this.#started = this.#start(cursor);
    this.#started.catch(() => {}); // Iterating throws it.
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<SessionEvent<Status>[], void> {
    try {
      yield* this.#batches();
    } catch (error) {
      if (this.#isClosed) return; // The store may have been closed as well.
      // The session's thread may have gone in the middle of a read.
      if (await getSession(this.#store.db, { id: this.#sessionId })) throw error;
      yield [{ type: "removed" }];
    }
  }

  /** Ends the iteration once it has given all that is stored by now. */
  finish(): void {
    this.#isFinishing = true;
    this.#wakeup.wake();
  }

  [Symbol.dispose](): void {
    this.#isClosed = true;
    this.#live[Symbol.dispose]();
    this.#changes?.[Symbol.dispose]();
    this.#wakeup.wake();
  }

  async *#batches(): AsyncGenerator<SessionEvent<Status>[], void> {
    yield await this.#started;
    // Not before now, because a subscription keeps the process alive.
    if (!this.#isClosed) this.#changes = this.#store.changes.subscribe(sessionTopic(this.#sessionId), this.#onChange);
    while (!this.#isClosed) {
      const isLast = this.#isFinishing;
      const batch = isLast || this.#mustRead() ? await this.#read() : this.#ordering.take();
      if (batch.length > 0) yield batch;
      if (batch.at(-1)?.type === "removed" || (isLast && !this.#isBehind)) return;
      if (!this.#isFinishing && !this.#isClosed && !this.#mustRead()) await this.#wakeup.wait();
    }
    yield this.#ordering.take();
  }

  async #start({ threadId, seq }: Partial<Position>): Promise<SessionEvent<Status>[]> {
    const end = await endOfSession(this.#store.db, this.#sessionId);
    if (end && seq === undefined) this.#ordering.startAt(end);
    else if (end) this.#ordering.position = { threadId: threadId ?? end.threadId, seq: seq ?? 0 };
    return end && threadId !== undefined ? this.#moveOnto(end.threadId) : [];
  }

  readonly #onChange = (topic: string | undefined): void => {
    if (this.#change !== "announced") this.#change = topic ? "announced" : "possible";
    this.#wakeup.wake();
  };

  #mustRead(): boolean {
    // While this process holds the session, all its entries come live.
    const needsStore = this.#statusOf !== undefined || !this.#live.holder?.isHere;
    return this.#isBehind || this.#ordering.hasGap || (this.#change !== "none" && needsStore);
  }

  async #read(): Promise<SessionEvent<Status>[]> {
    const { db } = this.#store;
    const isPoll = this.#change === "possible" && !this.#isBehind;
    [this.#change, this.#isBehind] = ["none", false];
    const session = await getSession(db, { id: this.#sessionId });
    if (!session) return [...this.#ordering.take(), { type: "removed" }];
    const status = await this.#statusOf?.(session, { isPoll });
    // A slow reader is first given what it received before a rewind.
    const isRewound = session.threadId !== this.#ordering.position.threadId;
    const batch = isRewound ? [...this.#ordering.take(), ...(await this.#moveOnto(session.threadId))] : [];
    this.#ordering.dropOtherThreads();
    const { threadId, seq } = this.#ordering.position;
    const stored = await readEntries(db, threadId, { after: seq, upTo: seq + entriesAtOnce });
    if (stored.length > 0) await this.#untilHolderAt({ threadId, seq: seq + stored.length });
    const events = batch.concat(this.#ordering.take(stored));
    if (stored.length === entriesAtOnce) this.#isBehind = true;
    else if (status) {
      const afterEntries = events.findLastIndex(({ type }) => type === "entry" || type === "rewound") + 1;
      events.splice(afterEntries, 0, { type: "status", status, isStale: this.#hasChanged });
    }
    return events;
  }

  get #hasChanged(): boolean {
    return this.#change !== "none";
  }

  /** Continues from the last entry that this reader has had, and that `threadId` has too. */
  async #moveOnto(threadId: string): Promise<SessionEvent<Status>[]> {
    const had = this.#ordering.position;
    const last = await lastShared(this.#store.db, had, threadId);
    const seq = last?.seq ?? 0;
    this.#ordering.position = { threadId, seq };
    return seq < had.seq ? [{ type: "rewound", last }] : [];
  }

  async #untilHolderAt({ threadId, seq }: Position): Promise<void> {
    for (const deadline = Date.now() + maxLagMs; Date.now() < deadline && !this.#isClosed; ) {
      const { holder } = this.#live;
      if (holder?.threadId !== threadId || holder.seq >= seq) return;
      await this.#wakeup.wait({ timeoutMs: deadline - Date.now() });
    }
  }
}
