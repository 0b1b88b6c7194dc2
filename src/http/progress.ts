import type { SessionEvent } from "../library/events.ts";
import type { EntryView } from "../views/entry.ts";

export type LiveEvent = Exclude<SessionEvent, { type: "entry" | "result" }>;

const maxToolOutputChars = 64 * 1024;

/** What a run has shown and not yet stored, for a reader who comes in the middle of a reply or a call. */
export class Progress {
  readonly #events = new Map<string, LiveEvent>();
  #seq = 0;

  get events(): LiveEvent[] {
    return [...this.#events.values()];
  }

  add(event: SessionEvent): void {
    if (event.type === "retry") this.#events.clear();
    else if (event.type === "entry") this.#drop(event.entry);
    else if (event.type === "tool_start") this.#events.set(`tool_start ${event.callIndex}`, event);
    else if ("delta" in event) {
      const isOutput = event.type === "tool_output";
      const key = isOutput ? `tool_output ${event.callIndex}` : event.type;
      const before = this.#events.get(key);
      const delta = (before && "delta" in before ? before.delta : "") + event.delta;
      const isLong = isOutput && delta.length > 2 * maxToolOutputChars;
      this.#events.set(key, { ...event, delta: isLong ? delta.slice(-maxToolOutputChars) : delta });
    }
  }

  #drop({ kind, seq, callIndex }: EntryView): void {
    if (seq <= this.#seq) return; // Another watcher has told of it already.
    this.#seq = seq;
    if (callIndex !== undefined)
      for (const type of ["tool_start", "tool_output"]) this.#events.delete(`${type} ${callIndex}`);
    else if (kind !== "custom") this.#events.clear();
  }
}
