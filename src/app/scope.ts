import { EventEmitter, setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { OffshootError, toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import type { SessionEvent } from "../library/events.ts";
import { type Extensions, type ExtensionTarget, noExtensions } from "../loop/listeners/listeners.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { taskIdOf } from "../store/board/task-sessions.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Tool } from "../tools/tool.ts";
import type { Additions, ExtensionsInForce } from "./extensions/in-force.ts";
import { extensionFolders } from "./extensions/load.ts";
import { offersOf } from "./extensions/offers.ts";
import { openRuntime, type RuntimeOptions } from "./open-runtime.ts";

/** The life of one `open()`: it admits work until it is closed, and closing waits for all that it admitted. */
export class Scope {
  readonly runtime: Runtime;
  readonly hosts = new Set<AsyncDisposable>();
  /** What this process sees of each session's runs, under the session's id. */
  readonly events = new EventEmitter<Record<string, [SessionEvent]>>().setMaxListeners(0);
  readonly #closing = new AbortController();
  readonly #underWay = new Set<Promise<unknown>>();
  readonly #lastInLine = new Map<string, Promise<unknown>>();
  readonly #given: Additions;
  #inForce: Promise<ExtensionsInForce> | undefined;
  #closed: Promise<void> | undefined;

  private constructor(runtime: Runtime, given: Additions) {
    this.runtime = runtime;
    this.#given = given;
    setMaxListeners(0, this.signal); // Each run and each reader listens, and past ten Node would print a warning.
  }

  /** The one way in for every surface, so that extensions are in force on all of them. */
  static async open(options: RuntimeOptions, given: Additions = { extensions: [] }): Promise<Scope> {
    const scope: Scope = new Scope(
      await openRuntime({
        ...options,
        extensionsOf: (target) => scope.#extensionsOf(target),
        givenExtensions: (sessionId) => scope.#givenExtensions(sessionId),
        boardTools: (sessionId) => scope.#boardTools(sessionId),
      }),
      given,
    );
    return scope;
  }

  /** Loaded at first need, so that those with no extensions do not wait for it. */
  inForce(): Promise<ExtensionsInForce> {
    this.#inForce ??= import("./extensions/in-force.ts").then(
      ({ ExtensionsInForce }) =>
        new ExtensionsInForce(this.runtime, this.#given, (...input) => this.seeThrough(...input), this.signal),
    );
    return this.#inForce;
  }

  async #extensionsOf(target: ExtensionTarget): Promise<Extensions> {
    const folders = Object.values(extensionFolders(this.runtime.home, target.repository));
    const mayHaveAny =
      this.#inForce ||
      this.#given.extensions.length > 0 ||
      target.settings.extensions?.length ||
      folders.some((folder) => folder && existsSync(folder));
    return mayHaveAny ? (await this.inForce()).of(target) : noExtensions;
  }

  async #boardTools(sessionId: string): Promise<Tool[]> {
    const taskId = await taskIdOf(this.runtime.store.db, sessionId);
    return taskId ? (await import("../tasks/tools.ts")).toolsOfTask(this.runtime, taskId) : [];
  }

  async #givenExtensions(sessionId: string | undefined): Promise<string[]> {
    const hosted = sessionId === undefined ? undefined : (await this.#inForce)?.additionsOf(sessionId);
    return offersOf([...this.#given.extensions, ...(hosted?.extensions ?? [])]);
  }

  /** Advances the run of input that nobody is waiting for. */
  seeThrough(session: SessionRecord, row: InboxRow, signal?: AbortSignal): Promise<void> {
    const running = import("../library/runs.ts").then(({ watchInput }) => watchInput(this, session, row, { signal }));
    return this.track(running).then(
      () => {},
      (error: unknown) => this.runtime.caller.notify(toFailure(error).message),
    );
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
    for (const host of this.hosts) await host[Symbol.asyncDispose]();
    await (await this.#inForce)?.[Symbol.asyncDispose]();
    while (this.#underWay.size > 0) await Promise.allSettled(this.#underWay);
    await this.runtime[Symbol.asyncDispose]();
  }
}

const scopes = new WeakMap<object, Scope>();

/** Lets our other entry points reach what is behind a public object, without making that public. */
export const scopeOf = (offshoot: object): Scope | undefined => scopes.get(offshoot);
export const bindScope = (offshoot: object, scope: Scope): void => void scopes.set(offshoot, scope);
