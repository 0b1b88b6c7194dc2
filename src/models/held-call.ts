import { onAbort } from "../core/async/abort.ts";
import type { AssistantBody } from "../core/entries.ts";
import type { Usage } from "../core/usage.ts";
import { callModel } from "./call.ts";
import type { Model, ModelEvent, ModelRequest } from "./model.ts";

type Receiver = Pick<ModelRequest, "signal" | "onEvent">;

/** A model call that starts at once, but holds back its events and its outcome until it is released. */
export class HeldCall {
  readonly #abort = new AbortController();
  readonly #held: ModelEvent[] = [];
  readonly #reply: Promise<AssistantBody>;
  #onEvent: Receiver["onEvent"] = (event) => void this.#held.push(event);
  #usage: Usage | undefined;

  /** `request.signal` aborts the call at any time. */
  constructor(model: Model, request: Omit<ModelRequest, "onEvent">) {
    const signal = AbortSignal.any([request.signal, this.#abort.signal]);
    this.#reply = callModel(model, { ...request, signal, onEvent: (event) => this.#onEvent(event) });
    this.#reply.then(
      ({ usage }) => {
        this.#usage = usage;
      },
      () => {}, // `release` rejects with it.
    );
  }

  /** Replays the events so far. From here on it is as if the caller had called `callModel` itself. */
  async release({ signal, onEvent }: Receiver): Promise<AssistantBody> {
    using _ = onAbort(signal, () => this.#abort.abort(signal.reason));
    try {
      for (const event of this.#held.splice(0)) onEvent(event);
      this.#onEvent = onEvent;
      return await this.#reply;
    } finally {
      this.#abort.abort(); // `onEvent` may have thrown, with the reply still streaming.
    }
  }

  /** Aborts the call, and returns its usage if it had finished. Notices are passed on: no later call repeats them. */
  cancel(onNotice?: Receiver["onEvent"]): Usage | undefined {
    this.#abort.abort();
    for (const event of this.#held.splice(0)) if (event.type === "notice") onNotice?.(event);
    return this.#usage;
  }
}
