// Wake-ups. They carry no data and promise nothing: whoever is woken reads the store, which is the truth.
import { newId } from "../core/ids.ts";
import type { Relay } from "./backend.ts";
import type { Db } from "./schema.ts";

/** A session's row, entries, labels, inbox or lease. */
export const sessionTopic = (sessionId: string): string => `session:${sessionId}`;

/** New input alone, for a holder, which its own commits need not wake. */
export const inputTopic = (sessionId: string): string => `input:${sessionId}`;

/** The session that a topic is about, if it is a session's. */
export const sessionOfTopic = (topic: string): string | undefined => /^session:(.*)/.exec(topic)?.[1];

/** A process that dies says nothing, even of what it has just committed. So every subscriber is also woken this often. */
const lookAgainMs = 5000;

const sinks = new WeakMap<Db, (topic: string) => void>();

/** Call it after a write. Once that has committed, it wakes those in any process who subscribe to `topic`, a single word. */
export const markChanged = (db: Db, topic: string): void => sinks.get(db)?.(topic);

/** Without a topic, anything may have changed: wake-ups may have been missed. */
export type OnChange = (topic: string | undefined) => void;

/** A subscription for a loop that reads, then waits. Make it before the first read. */
export interface ChangeWatch extends Disposable {
  /** Resolves at once if there has been a wake-up since the last call, or else at the next, the timeout or the abort. */
  next(limits?: { readonly timeoutMs?: number; readonly signal?: AbortSignal }): Promise<void>;
}

const everyTopic = Symbol("every topic");

export class Changes {
  readonly #relay: Relay;
  readonly #id = newId();
  readonly #subscribers = new Map<string | typeof everyTopic, Set<OnChange>>();
  #listening: Disposable | undefined;

  constructor(db: Db, relay: Relay) {
    this.#relay = relay;
    sinks.set(db, (topic) => this.#announce([topic]));
  }

  /** Runs a transaction, and then announces what was marked in it. */
  async transaction<Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> {
    const topics = new Set<string>();
    const result = await db.transaction().execute((tx) => {
      sinks.set(tx, (topic) => topics.add(topic));
      return work(tx);
    });
    this.#announce([...topics]);
    return result;
  }

  /** A subscription keeps the process alive until it is disposed of, or the store is. */
  subscribe(topic: string, onChange: OnChange): Disposable {
    return this.#add(topic, onChange);
  }

  subscribeToAll(onChange: OnChange): Disposable {
    return this.#add(everyTopic, onChange);
  }

  watch(topic: string): ChangeWatch {
    let hasChanged = false;
    let wake = () => {};
    const subscription = this.subscribe(topic, () => {
      hasChanged = true;
      wake();
    });
    return {
      async next({ timeoutMs = lookAgainMs, signal } = {}) {
        if (!hasChanged && !signal?.aborted) {
          const woken = new Promise<void>((resolve) => {
            wake = resolve;
          });
          const timer = setTimeout(wake, Math.min(timeoutMs, lookAgainMs));
          signal?.addEventListener("abort", wake);
          await woken;
          signal?.removeEventListener("abort", wake);
          clearTimeout(timer);
        }
        hasChanged = false;
      },
      [Symbol.dispose]() {
        subscription[Symbol.dispose]();
        wake();
      },
    };
  }

  #add(key: string | typeof everyTopic, onChange: OnChange): Disposable {
    const subscribers = this.#subscribers.get(key) ?? new Set();
    // In a microtask, so that a subscriber which throws cannot fail the write that woke it.
    const wake: OnChange = (topic) => queueMicrotask(() => subscribers.has(wake) && onChange(topic));
    this.#subscribers.set(key, subscribers.add(wake));
    this.#listening ??= this.#relay.listen({
      onNotice: (notice) => this.#hear(notice),
      onGap: () => this.#wakeEveryone(),
    });
    // A timer for each, so that hundreds of subscribers do not all read at once.
    const timer = setInterval(wake, lookAgainMs, undefined).unref();
    return {
      [Symbol.dispose]: () => {
        clearInterval(timer);
        if (!subscribers.delete(wake) || subscribers.size > 0) return;
        this.#subscribers.delete(key);
        if (this.#subscribers.size > 0) return;
        this.#listening?.[Symbol.dispose]();
        this.#listening = undefined;
      },
    };
  }

  #announce(topics: readonly string[]): void {
    if (topics.length === 0) return;
    this.#relay.send(topics.map((topic) => `${this.#id} ${topic}`));
    for (const topic of topics) this.#wake(topic);
  }

  #hear(notice: string): void {
    const [sender, topic] = notice.split(" ", 2);
    if (sender !== this.#id && topic) this.#wake(topic);
  }

  #wake(topic: string): void {
    for (const key of [topic, everyTopic] as const) for (const wake of this.#subscribers.get(key) ?? []) wake(topic);
  }

  #wakeEveryone(): void {
    for (const subscribers of this.#subscribers.values()) for (const wake of subscribers) wake(undefined);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const subscribers of this.#subscribers.values()) subscribers.clear();
    this.#listening?.[Symbol.dispose]();
    await this.#relay[Symbol.asyncDispose]();
  }
}
