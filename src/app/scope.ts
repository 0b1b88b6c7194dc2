import { setMaxListeners } from "node:events";
import { existsSync } from "node:fs";
import { errorOf, failureFor, OffshootError, toFailure } from "../core/errors.ts";
import { type Extensions, type ExtensionTarget, noExtensions } from "../loop/listeners/listeners.ts";
import type { Duty, Scheduler } from "../runs/scheduler.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { capabilitiesOf } from "./extensions/capabilities.ts";
import { extensionFolders } from "./extensions/load.ts";
import type { ExtensionRegistry, GivenExtensions } from "./extensions/registry.ts";
import { openRuntime, type RuntimeOptions } from "./open-runtime.ts";

/** The life of one `open()`: it admits work until it is closed, and closing waits for all that it admitted. */
export class Scope implements AsyncDisposable {
  readonly runtime: Runtime;
  readonly hosts = new Set<AsyncDisposable>();
  readonly #closing = new AbortController();
  readonly #pending = new Set<Promise<unknown>>();
  readonly #given: GivenExtensions;
  #registry: Promise<ExtensionRegistry> | undefined;
  readonly #duty: Duty;
  #scheduler: Promise<Scheduler> | undefined;
  #closed: Promise<void> | undefined;

  private constructor(runtime: Runtime, given: GivenExtensions, duty: Duty) {
    this.runtime = runtime;
    this.#given = given;
    this.#duty = duty;
    setMaxListeners(0, this.signal); // Each reader listens, and past ten Node would print a warning.
  }

  /** The one way in for every surface, so that extensions apply on all of them. */
  static async open(options: RuntimeOptions, given: GivenExtensions = { extensions: [] }): Promise<Scope> {
    const scope: Scope = new Scope(
      await openRuntime({
        ...options,
        extensionsOf: (target) => scope.#extensionsOf(target),
        givenExtensions: (sessionId) => scope.#givenExtensions(sessionId),
      }),
      given,
      options.duty ?? "own",
    );
    return scope;
  }

  /** The registry is loaded at first need, so that a user with no extensions does not wait for it. */
  registry(): Promise<ExtensionRegistry> {
    this.#registry ??= import("./extensions/registry.ts").then(
      ({ ExtensionRegistry }) => new ExtensionRegistry(this.runtime, this.#given, this.signal),
    );
    return this.#registry;
  }

  scheduler(): Promise<Scheduler> {
    this.#scheduler ??= import("../runs/scheduler.ts").then(({ Scheduler }) => {
      const scheduler = new Scheduler(this.runtime, this.#duty);
      if (this.#closed) void scheduler.stop();
      return scheduler;
    });
    return this.#scheduler;
  }

  async #extensionsOf(target: ExtensionTarget): Promise<Extensions> {
    const folders = Object.values(extensionFolders(this.runtime.home, target.repository));
    const mayHaveAny =
      this.#registry ||
      this.#given.extensions.length > 0 ||
      target.settings.extensions?.length ||
      folders.some((folder) => folder && existsSync(folder));
    return mayHaveAny ? (await this.registry()).of(target) : noExtensions;
  }

  async #givenExtensions(sessionId: string | undefined): Promise<string[]> {
    const hosted = sessionId === undefined ? undefined : (await this.#registry)?.givenTo(sessionId);
    return capabilitiesOf([...this.#given.extensions, ...(hosted?.extensions ?? [])]);
  }

  /** Aborted when closing starts. */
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

  /** Makes closing wait for work that has been admitted already. */
  track<Result>(work: Promise<Result>): Promise<Result> {
    this.#pending.add(work);
    return this.withOurErrors(work).finally(() => this.#pending.delete(work));
  }

  /** Whatever goes wrong in `work` comes out as an `OffshootError`, in the words of the surface that opened the scope. */
  async withOurErrors<Result>(work: Promise<Result>): Promise<Result> {
    try {
      return await work;
    } catch (cause) {
      const error = cause instanceof OffshootError ? cause : errorOf(toFailure(cause), { cause });
      // The error is changed in place, because a copy would lose its subclass and its stack.
      throw error.parts ? Object.assign(error, failureFor(this.runtime.caller, error)) : error;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Stops the runs. If closing has started already, in either way, it only waits for that. */
  close(): Promise<void> {
    this.#closed ??= this.#drain();
    return this.#closed;
  }

  /** Closes, and leaves the runs for the next process. */
  suspend(graceMs: number): Promise<void> {
    this.#closed ??= this.#drain(graceMs);
    return this.#closed;
  }

  async #drain(graceMs?: number): Promise<void> {
    const unscheduling = this.#scheduler?.then((scheduler) => scheduler.stop());
    // Work is admitted until the steps have finished, since their tools may use the library too.
    if (graceMs !== undefined) await this.runtime.runs.suspend(graceMs);
    this.#closing.abort();
    await Promise.all([this.#untilIdle(), unscheduling]);
    for (const host of this.hosts) await host[Symbol.asyncDispose]();
    await (await this.#registry)?.[Symbol.asyncDispose]();
    await this.#untilIdle();
    await this.runtime[Symbol.asyncDispose]();
  }

  async #untilIdle(): Promise<void> {
    do await Promise.allSettled([this.runtime.runs.close(), ...this.#pending]);
    while (this.#pending.size > 0);
    await this.runtime.runs.close(); // The last of that work may have started a run.
  }
}

const scopes = new WeakMap<object, Scope>();

/** Lets our other entry points reach what is behind a public object, without making that public. */
export const scopeOf = (offshoot: object): Scope | undefined => scopes.get(offshoot);
export const bindScope = (offshoot: object, scope: Scope): void => void scopes.set(offshoot, scope);
