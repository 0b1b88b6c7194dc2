// Wake-ups, and messages that are not worth storing. Neither promises anything: the store is the truth.
import { type WaitLimits, Wakeup } from "../../core/async/wakeup.ts";
import { newId } from "../../core/ids.ts";
import { tryParseJson } from "../../core/text/json.ts";
import type { Relay } from "../db/backend.ts";
import type { Db } from "../db/schema.ts";

/** Wakes on a change to a session's row, entries, labels, inbox or lease. */
export const sessionTopic = (sessionId: string): string => `session:${sessionId}`;

/** Wakes only on new input, so that a holder is not woken by its own commits. */
export const inputTopic = (sessionId: string): string => `input:${sessionId}`;

/** Wakes the owners of a sandbox's services, when one has been paused or ended. */
export const servicesTopic = (sandboxId: string): string => `services:${sandboxId}`;

/** The session that a topic is about, if it is a session's. */
export const sessionOfTopic = (topic: string): string | undefined => /^session:(.*)/.exec(topic)?.[1];

/** A process that dies says nothing, even of what it has just committed. So every subscriber is also woken this often. */
const pollMs = 5000;

const sinks = new WeakMap<Db, (topic: string) => void>();

/** Call this after a write. Once the write commits, the subscribers of `topic`, a single word, wake in every process. */
export const markChanged = (db: Db, topic: string): void => sinks.get(db)?.(topic);

/** Without a topic, anything may have changed: wake-ups may have been missed. */
export type OnChange = (topic: string | undefined) => void;

/** A subscription for a loop that reads, then waits. Make it before the first read. */
export interface ChangeWatch extends Disposable {
  /** Resolves at once if there has been a wake-up since the last call, or else at the next, the timeout or the abort. */
  next(limits?: WaitLimits): Promise<void>;
}

/** A notice must fit PostgreSQL's 8,000 bytes. */
const maxPartChars = 7000;

const everyTopic = Symbol("every topic");

export class Changes {
  readonly #relay: Relay;
  readonly #id = newId();
  readonly #subscribers = new Map<string | typeof everyTopic, Set<OnChange>>();
  readonly #receivers = new Map<string, Set<(message: unknown) => void>>();
  /** By topic, the parts so far of a message that is still arriving. */
  readonly #partial = new Map<string, { id: string; parts: string[] }>();
  #sent = 0;
  #isClosed = false;
  #listening: Disposable | undefined;

  constructor(db: Db, relay: Relay) {
    this.#relay = relay;
    sinks.set(db, (topic) => this.#publish([topic]));
  }

  /** Runs a transaction, and then announces what was marked in it. */
  async transaction<Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> {
    const topics = new Set<string>();
    const result = await db.transaction().execute((tx) => {
      sinks.set(tx, (topic) => topics.add(topic));
      return work(tx);
    });
    this.#publish([...topics]);
    return result;
  }

  /** A subscription keeps the process alive until it is disposed of, or the store is. */
  subscribe(topic: string | typeof everyTopic, onChange: OnChange): Disposable {
    // Each has its own timer, so that hundreds of subscribers do not all read at once.
    const timer = setInterval(() => this.#isClosed || onChange(undefined), pollMs).unref();
    return this.#register(this.#subscribers, topic, onChange, () => clearInterval(timer));
  }

  subscribeToAll(onChange: OnChange): Disposable {
    return this.subscribe(everyTopic, onChange);
  }

  watch(topic: string): ChangeWatch {
    const wakeup = new Wakeup();
    const subscription = this.subscribe(topic, wakeup.wake);
    return {
      next: ({ timeoutMs = pollMs, signal } = {}) => wakeup.wait({ timeoutMs: Math.min(timeoutMs, pollMs), signal }),
      [Symbol.dispose]() {
        subscription[Symbol.dispose]();
        wakeup.wake();
      },
    };
  }

  /** Gives a message that is not stored, and may be lost, to the topic's receivers in other processes. */
  send(topic: string, message: object): void {
    const text = Buffer.from(JSON.stringify(message)).toString("base64");
    const [id, count] = [this.#sent++, Math.ceil(text.length / maxPartChars)];
    const part = (index: number) => text.slice(index * maxPartChars, (index + 1) * maxPartChars);
    // The index keeps two parts that are the same from being taken for one notice.
    this.#relay.send(
      Array.from({ length: count }, (_, index) => `${this.#id} ${topic} ${id} ${count} ${part(index)} ${index}`),
    );
  }

  receive(topic: string, onMessage: (message: unknown) => void): Disposable {
    const dropPartial = () => this.#receivers.has(topic) || this.#partial.delete(topic);
    return this.#register(this.#receivers, topic, onMessage, dropPartial);
  }

  #register<Key, Value>(
    lists: Map<Key, Set<(value: Value) => void>>,
    key: Key,
    callback: (value: Value) => void,
    onEnd: () => unknown,
  ): Disposable {
    const list = lists.get(key) ?? new Set();
    // A callback runs in a microtask, so that one which throws cannot fail the write that woke it.
    const call = (value: Value) => queueMicrotask(() => list.has(call) && !this.#isClosed && callback(value));
    lists.set(key, list.add(call));
    if (!this.#isClosed)
      this.#listening ??= this.#relay.listen({
        onNotice: (notice) => this.#onNotice(notice),
        onGap: () => this.#wakeAll(),
      });
    return {
      [Symbol.dispose]: () => {
        if (!list.delete(call)) return;
        if (list.size === 0) lists.delete(key);
        onEnd();
        if (this.#subscribers.size + this.#receivers.size === 0) this.#stopListening();
      },
    };
  }

  #stopListening(): void {
    this.#listening?.[Symbol.dispose]();
    this.#listening = undefined;
  }

  #publish(topics: readonly string[]): void {
    if (topics.length === 0) return;
    this.#relay.send(topics.map((topic) => `${this.#id} ${topic}`));
    for (const topic of topics) this.#wake(topic);
  }

  #onNotice(notice: string): void {
    const [sender, topic, number, count, part] = notice.split(" ");
    if (sender === this.#id || !topic) return;
    if (number === undefined) this.#wake(topic);
    const receivers = this.#receivers.get(topic);
    if (!receivers || !part) return;
    const [id, started] = [`${sender} ${number}`, this.#partial.get(topic)];
    const parts = started?.id === id ? started.parts : [];
    this.#partial.set(topic, { id, parts });
    if (parts.push(part) < Number(count)) return;
    this.#partial.delete(topic);
    // A full disk may have cut the message short.
    const message = tryParseJson(Buffer.from(parts.join(""), "base64").toString());
    for (const receive of message ? receivers : []) receive(message);
  }

  #wake(topic: string): void {
    for (const key of [topic, everyTopic] as const) for (const wake of this.#subscribers.get(key) ?? []) wake(topic);
  }

  #wakeAll(): void {
    for (const subscribers of this.#subscribers.values()) for (const wake of subscribers) wake(undefined);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    this.#stopListening();
    await this.#relay[Symbol.asyncDispose]();
  }
}
