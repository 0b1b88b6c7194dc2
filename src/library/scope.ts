import { EventEmitter, setMaxListeners } from "node:events";
import { OffshootError, toFailure } from "../core/errors.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { SessionEvent } from "./events.ts";

/** The life of one `open()`: it admits work until it is closed, and closing waits for all that it admitted. */
export class Scope {
  readonly runtime: Runtime;
  /** What this process sees of each session's runs, under the session's id. */
  readonly events = new EventEmitter<Record<string, [SessionEvent]>>().setMaxListeners(0);
  readonly #closing = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #lastInLine = new Map<string, Promise<unknown>>();
  #closed: Promise<void> | undefined;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
    setMaxListeners(0, this.signal); // Each run and each reader listens, and past ten Node would print a warning.
  }

  /** Aborted when closing begins. */
  get signal(): AbortSignal {
    return this.#closing.signal;
  }

  checkOpen(): void {
    if (this.signal.aborted)
      throw new OffshootError(
        "closed",
        "This Offshoot has been closed.",
        "Call open() again, and get the session from that.",
      );
  }

  async run<Result>(work: (runtime: Runtime) => Promise<Result>): Promise<Result> {
    this.checkOpen();
    return this.track(work(this.runtime));
  }

  /** For work that has been admitted already. Whatever goes wrong in it comes out as an `OffshootError`. */
  async track<Result>(work: Promise<Result>): Promise<Result> {
    this.#underWay.add(work);
    try {
      return await work;
    } catch (cause) {
      if (cause instanceof OffshootError) throw cause;
      const { code, message, hint } = toFailure(cause);
      throw new OffshootError(code, message, hint, { cause });
    } finally {
      this.#underWay.delete(work);
    }
  }

  /** Stores a session's input in the order of the calls, although one may take longer to prepare than the next. */
  async inOrder<Result>(sessionId: string, send: () => Promise<Result>): Promise<Result> {
    const sending = (this.#lastInLine.get(sessionId) ?? Promise.resolve()).then(send, send);
    this.#lastInLine.set(sessionId, sending);
    try {
      return await sending;
    } finally {
      if (this.#lastInLine.get(sessionId) === sending) this.#lastInLine.delete(sessionId);
    }
  }

  close(): Promise<void> {
    this.#closing.abort();
    this.#closed ??= this.#drain();
    return this.#closed;
  }

  async #drain(): Promise<void> {
    while (this.#underWay.size > 0) await Promise.allSettled(this.#underWay);
    await this.runtime[Symbol.asyncDispose]();
  }
}

const scopes = new WeakMap<object, Scope>();

/** Lets our other entry points reach what is behind a public object, without making that public. */
export const scopeOf = (offshoot: object): Scope | undefined => scopes.get(offshoot);
export const bindScope = (offshoot: object, scope: Scope): void => void scopes.set(offshoot, scope);
