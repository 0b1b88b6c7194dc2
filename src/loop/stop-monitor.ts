import { setMaxListeners } from "node:events";
import { type InboxRow, isKind } from "../core/inbox.ts";
import type { Step } from "../core/next-step.ts";
import { readInbox } from "../store/conversation/inbox.ts";
import { inputTopic } from "../store/coordination/changes.ts";
import type { Store } from "../store/store.ts";
import { isReleased } from "./lease-released.ts";

/** Aborts the current step when a stop reaches the inbox. Every stop comes that way, even one from this process. */
export class StopMonitor implements Disposable {
  readonly #store: Store;
  readonly #sessionId: string;
  readonly #subscription: Disposable;
  #isStale = false;
  #step: AbortController | undefined;

  constructor(store: Store, sessionId: string) {
    this.#store = store;
    this.#sessionId = sessionId;
    this.#subscription = store.changes.subscribe(inputTopic(sessionId), () => {
      this.#isStale = true;
      this.#check();
    });
  }

  /** Reads the inbox for deciding the next step. Input that arrives from now on is checked during that step. */
  readInbox(): Promise<InboxRow[]> {
    this.#isStale = false;
    return readInbox(this.#store.db, this.#sessionId);
  }

  async isStopping(): Promise<boolean> {
    return (await readInbox(this.#store.db, this.#sessionId)).some(isKind("stop"));
  }

  /** Returns a signal for one step. A stop aborts it, and so does `releaseSignal`, with its own reason. */
  during(step: Step, releaseSignal?: AbortSignal): { signal: AbortSignal } & Disposable {
    const stop = new AbortController();
    setMaxListeners(0, stop.signal); // Calls that run side by side all listen, and past ten Node would print a warning.
    this.#step = step.kind === "stop" ? undefined : stop;
    if (this.#isStale) this.#check();
    const abandon = () => isReleased(releaseSignal) && stop.abort(releaseSignal?.reason);
    releaseSignal?.addEventListener("abort", abandon);
    return {
      signal: stop.signal,
      [Symbol.dispose]: () => {
        this.#step = undefined;
        releaseSignal?.removeEventListener("abort", abandon);
      },
    };
  }

  #check(): void {
    const step = this.#step;
    if (!step) return;
    // If the store fails, so will the step's own commit, which reports it.
    this.isStopping().then(
      (isStopping) => isStopping && step === this.#step && step.abort(),
      () => {},
    );
  }

  [Symbol.dispose](): void {
    this.#subscription[Symbol.dispose]();
  }
}
