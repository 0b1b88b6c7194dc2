// What a run shows and does not store, carried to watchers in other processes.
import type { Entry } from "../../core/entries.ts";
import type { OnEvent, RunEvent } from "../../loop/events.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { lastEntry, readEntries } from "../../store/conversation/threads.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import type { Store } from "../../store/store.ts";

type Delta = Exclude<RunEvent, { type: "entry" }>;

/** The `count`th delta after entry `seq`. Count 0 has none: it says that all which came before that entry has been sent. */
interface Item {
  readonly seq: number;
  readonly count: number;
  delta?: Delta;
}

const liveTopic = (sessionId: string) => `live:${sessionId}`;

const batchMs = 25;
/** For each batch. A command can print far more than the database should carry, and its result holds what matters. */
const maxOutputChars = 8192;
/** How long an entry is kept back for the deltas that came before it. */
const maxLagMs = 300;

/** The holder's side. */
export class Broadcast implements Disposable {
  readonly #send: (items: readonly Item[]) => void;
  #unsent: Item[] = [];
  #last: Item = { seq: 0, count: 0 };
  #timer: NodeJS.Timeout | undefined;

  private constructor(send: (items: readonly Item[]) => void) {
    this.#send = send;
  }

  /** `isShownHere`: the holder has a watcher of its own, and others in this process share what that one sees. */
  static async of(store: Store, session: SessionRecord, { isShownHere = false } = {}): Promise<Broadcast> {
    const broadcast = new Broadcast((items) =>
      store.changes.send(liveTopic(session.id), items, { here: !isShownHere }),
    );
    broadcast.#begin((await lastEntry(store.db, session.threadId))?.seq ?? 0);
    return broadcast;
  }

  readonly onEvent: OnEvent = (event) => {
    if (event.type === "entry") return this.#begin(event.entry.seq);
    const open = this.#unsent.length > 0 ? this.#last.delta : undefined;
    if (open && "delta" in open && "delta" in event && streamOf(open) === streamOf(event))
      this.#last.delta = bounded({ ...event, delta: open.delta + event.delta });
    else this.#add({ seq: this.#last.seq, count: this.#last.count + 1, delta: bounded(event) });
    this.#timer ??= setTimeout(() => this.#flush(), batchMs);
  };

  #begin(seq: number): void {
    this.#add({ seq, count: 0 });
    this.#flush();
  }

  #add(item: Item): void {
    this.#last = item;
    this.#unsent.push(item);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsent.length > 0) this.#send(this.#unsent);
    this.#unsent = [];
  }

  [Symbol.dispose](): void {
    this.#flush();
  }
}

const streamOf = (delta: Delta) => (delta.type === "tool_output" ? delta.callIndex : delta.type);

const bounded = (delta: Delta): Delta =>
  delta.type === "tool_output" ? { ...delta, delta: delta.delta.slice(-maxOutputChars) } : delta;

/** The watchers in one process share their readers, so each delta is shown by whichever of them comes to it first. */
const shown = new WeakSet<Item>();

const startedOver: Delta = {
  ...{ type: "retry", attempt: 1, maxAttempts: 2, delayMs: 0 },
  reason: "Another process has taken the run over.",
};

/** A watcher's side: entries from the store, with the holder's deltas between them as if the run were here. */
export class Feed implements Disposable {
  readonly #store: Store;
  readonly #onEvent: OnEvent | undefined;
  readonly #subscription: Disposable | undefined;
  #seen: number;
  #early: Item[] = [];
  #heardOf: number | undefined;
  #onHeard = () => {};
  /** Since the last entry: how many deltas have come without a gap, and the text among them. */
  #stretch = { count: 0, text: "", isOurs: false };

  constructor(store: Store, sessionId: string, after: number, onEvent: OnEvent | undefined) {
    this.#store = store;
    this.#seen = after;
    this.#onEvent = onEvent;
    this.#subscription = onEvent && store.changes.receive(liveTopic(sessionId), (items) => this.#hear(items as Item[]));
  }

  static async fromNow(store: Store, { id, threadId }: SessionRecord, onEvent: OnEvent | undefined): Promise<Feed> {
    return new Feed(store, id, (await lastEntry(store.db, threadId))?.seq ?? 0, onEvent);
  }

  /** Shows the entries that it has not yet. */
  async catchUp({ threadId }: SessionRecord): Promise<void> {
    if (!this.#onEvent) return;
    const entries = await readEntries(this.#store.db, threadId, { after: this.#seen });
    await this.#untilHeardOf(entries.at(-1)?.seq ?? 0);
    for (const entry of entries) {
      this.#finishText(entry);
      this.show({ type: "entry", entry });
      this.#showDeltas();
    }
  }

  /** For what happens in this process. */
  readonly show: OnEvent = (event) => {
    this.#onEvent?.(event);
    if (event.type !== "entry") return;
    this.#seen = event.entry.seq;
    this.#stretch = { count: 0, text: "", isOurs: false };
  };

  #hear(items: readonly Item[]): void {
    this.#early.push(...items);
    this.#heardOf = items.at(-1)?.seq;
    this.#showDeltas();
    this.#onHeard();
  }

  async #untilHeardOf(seq: number): Promise<void> {
    if (this.#heardOf === undefined || this.#heardOf >= seq) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      timer = setTimeout(resolve, maxLagMs);
      this.#onHeard = () => (this.#heardOf ?? seq) >= seq && resolve();
    });
    clearTimeout(timer);
    this.#onHeard = () => {};
  }

  #showDeltas(): void {
    const due = this.#early.filter(({ seq }) => seq === this.#seen);
    this.#early = this.#early.filter(({ seq }) => seq > this.#seen);
    for (const item of due) {
      const { count, delta } = item;
      const stretch = this.#stretch;
      if (!delta) {
        if (stretch.isOurs) this.#onEvent?.(startedOver);
        this.#stretch = { count: 0, text: "", isOurs: false };
        continue;
      }
      // A reply with a hole in it would be taken for the whole.
      if (count === stretch.count + 1) stretch.count = count;
      else if (delta.type === "text" || delta.type === "reasoning") continue;
      if (delta.type === "retry") stretch.text = "";
      if (delta.type === "text") stretch.text += delta.delta;
      if (shown.has(item)) continue;
      shown.add(item);
      if (delta.type === "text") stretch.isOurs = true;
      this.#onEvent?.(delta);
    }
  }

  /** Those who have printed a reply's start do not print its entry, so what was lost of its end is made up from that. */
  #finishText(entry: Entry): void {
    const { text, isOurs } = this.#stretch;
    const whole =
      isOurs && entry.kind === "assistant"
        ? entry.parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("")
        : "";
    if (whole.length > text.length && whole.startsWith(text))
      this.#onEvent?.({ type: "text", delta: whole.slice(text.length) });
  }

  [Symbol.dispose](): void {
    this.#subscription?.[Symbol.dispose]();
  }
}

/** Shows all that other processes do in a session from now on, until `signal` is aborted or the session is gone. */
export async function watchSession(
  store: Store,
  sessionId: string,
  onEvent: OnEvent,
  signal: AbortSignal,
): Promise<void> {
  using changes = store.changes.watch(sessionTopic(sessionId));
  const read = () => (signal.aborted ? undefined : getSession(store.db, { id: sessionId }));
  for (let session = await read(); session; ) {
    // A rewind gives it another thread, with numbers of its own.
    const { threadId } = session;
    using feed = await Feed.fromNow(store, session, onEvent);
    for (; session?.threadId === threadId; session = await read()) {
      await feed.catchUp(session);
      await changes.next({ signal });
    }
  }
}
