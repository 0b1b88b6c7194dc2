import type { Entry } from "../../core/entries.ts";
import type { RunEvent } from "../../loop/events.ts";

/** What a run shows and does not store. */
export type Delta = Exclude<RunEvent, { type: "entry" }>;

/** Whether the delta is a piece of the reply that the model is writing. */
export const isOfReply = ({ type }: Delta): boolean => type === "text" || type === "reasoning" || type === "tool_input";

/** Deltas with the same key continue one another. */
export const streamOf = (delta: Delta): string =>
  "callIndex" in delta ? `${delta.type} ${delta.callIndex}` : delta.type;

/** What a stored entry makes redundant: the deltas of one call, by its index; all deltas; or none. */
export type Replaces = number | "all" | "none";

export const replacedBy = (entry: Entry): Replaces =>
  "callIndex" in entry ? entry.callIndex : entry.kind === "custom" ? "none" : "all";

const maxOutputChars = 64 * 1024;

/** The deltas that no entry has replaced yet, joined, for a reader who arrives in the middle of a reply or a call. */
export class InProgress {
  readonly #deltas = new Map<string, Delta>();

  get deltas(): Delta[] {
    return [...this.#deltas.values()];
  }

  add(delta: Delta): void {
    const key = streamOf(delta);
    if (delta.type === "retry") this.#deltas.clear();
    else if (delta.type === "tool_start") this.#deltas.set(key, delta);
    else if ("delta" in delta) {
      const before = this.#deltas.get(key);
      const text = (before && "delta" in before ? before.delta : "") + delta.delta;
      // Cut at twice the limit, so that a flood of output is not copied for each piece.
      const isLong = delta.type === "tool_output" && text.length > 2 * maxOutputChars;
      this.#deltas.set(key, { ...delta, delta: isLong ? text.slice(-maxOutputChars) : text });
    }
  }

  drop(replaced: Replaces): void {
    if (replaced === "all") this.#deltas.clear();
    else for (const type of ["tool_start", "tool_output"]) this.#deltas.delete(`${type} ${replaced}`);
  }
}
