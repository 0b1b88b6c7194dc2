import { addUsage, noUsage, type Usage } from "../core/usage.ts";
import type { RunEvent } from "./events.ts";

/**
 * What is left of the replies that were stopped or failed, and so became no entry: what they cost, and the words that
 * were shown. The run's next reply, or its end, stores that.
 */
export class UnfinishedReplies {
  #usage: Usage | undefined;
  #shown = "";

  addUsage(usage: Usage): void {
    this.#usage = addUsage(this.#usage ?? noUsage, usage);
  }

  /** Follows what the run's watchers are shown. */
  observe(event: RunEvent): void {
    const kind = event.type === "entry" ? event.entry.kind : event.type;
    if (event.type === "text") this.#shown += event.delta;
    else if (kind === "retry" || kind === "assistant" || kind === "compaction") this.#shown = "";
  }

  /** Gives each only once. */
  take(): { usage?: Usage; partialReply?: string } {
    const left = {
      ...(this.#usage && { usage: this.#usage }),
      ...(this.#shown.trim() && { partialReply: this.#shown }),
    };
    [this.#usage, this.#shown] = [undefined, ""];
    return left;
  }
}
