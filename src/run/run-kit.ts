import type { RunHost } from "./host.ts";
import type { Journal } from "./journal.ts";
import type { Outfit } from "./outfit.ts";

/** The little that a holder keeps from one step to the next, beside its journal. All of it can be made again. */
export class RunKit implements AsyncDisposable {
  readonly #host: RunHost;
  readonly #journal: Journal;
  #loaded: { key: string; outfit: Outfit } | undefined;
  #startedRunId: string | undefined;

  constructor(host: RunHost, journal: Journal) {
    this.#host = host;
    this.#journal = journal;
  }

  async outfit(signal: AbortSignal): Promise<Outfit> {
    const key = JSON.stringify([this.#journal.state.run?.id, this.#journal.session.settings]);
    if (this.#loaded?.key === key) return this.#loaded.outfit;
    await this.putAway();
    const outfit = await (await import("./outfit.ts")).loadOutfit(this.#host, this.#journal, signal);
    this.#loaded = { key, outfit };
    signal.throwIfAborted(); // A stop may have cut the loading short.
    return outfit;
  }

  /** True once for a run that has had no reply yet; and again after a crash at that point, so that it is never missed. */
  isStarting(): boolean {
    const { run } = this.#journal.state;
    if (run?.turns !== 0 || run.id === this.#startedRunId) return false;
    this.#startedRunId = run.id;
    return true;
  }

  async putAway(): Promise<void> {
    const outfit = this.#loaded?.outfit;
    this.#loaded = undefined;
    await outfit?.[Symbol.asyncDispose]();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.putAway();
  }
}
