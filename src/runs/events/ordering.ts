import { type Entry, textOf } from "../../core/entries.ts";
import type { Position } from "./broadcast.ts";
import type { LiveEvent, LiveItem } from "./live.ts";

export const maxBacklogChars = 4 * 1024 * 1024;

/** Merges one reader's live items with stored entries: each entry once and in order, and each delta at its position. */
export class Ordering {
  /** The last entry that has been taken. */
  position: Position = { threadId: "", seq: 0 };
  /** The last `take` left items that come after entries which only the store has. */
  hasGap = false;
  #backlog: LiveItem[] = [];
  #backlogChars = 0;
  /** The text of the reply under way, as far as it has been taken. */
  #streamed = "";

  /** False if the item was dropped, because too much is waiting. */
  add(item: LiveItem): boolean {
    const { event } = item;
    const chars = this.#backlogChars + 64 + (event && "delta" in event ? event.delta.length : 0);
    if (chars > maxBacklogChars && event?.type !== "result") return false;
    this.#backlogChars = chars;
    this.#backlog.push(item);
    return true;
  }

  /** Starts at `end`, or before it if items have been added since that was read. */
  startAt(end: Position): void {
    const first = this.#backlog.find(({ threadId }) => threadId === end.threadId);
    this.position = { threadId: end.threadId, seq: Math.min(end.seq, first?.seq ?? end.seq) };
  }

  /** Drops what came on threads that a rewind has left. */
  dropOtherThreads(): void {
    this.#backlog = this.#backlog.filter(({ threadId }) => threadId === this.position.threadId);
  }

  /** All that can be given now. `stored` are the entries after `position`. */
  take(stored: readonly Entry[] = []): LiveEvent[] {
    const events: LiveEvent[] = [];
    this.#takeLive(events);
    for (const entry of stored) {
      this.#takeEntry(events, entry);
      this.#takeLive(events);
    }
    this.hasGap = this.#backlog.length > 0;
    if (!this.hasGap) this.#backlogChars = 0;
    return events;
  }

  #takeLive(events: LiveEvent[]): void {
    for (const item of this.#backlog.splice(0)) {
      const { threadId, seq, event } = item;
      if (threadId !== this.position.threadId || seq > this.position.seq) this.#backlog.push(item);
      else if (event?.type === "entry") this.#takeEntry(events, event.entry);
      else if (event?.type === "result" || event?.type === "notice") events.push(event);
      // A delta that comes late is dropped, since its entry has said it all.
      else if (event && seq === this.position.seq) {
        if (event.type === "text") this.#streamed += event.delta;
        if (event.type === "retry") this.#streamed = "";
        events.push(event);
      }
    }
  }

  #takeEntry(events: LiveEvent[], entry: Entry): void {
    if (entry.seq !== this.position.seq + 1) return;
    // A reader that has printed a reply's start does not print its entry, so any lost end is made up from the entry.
    const whole = this.#streamed && entry.kind === "assistant" ? textOf(entry) : "";
    const rest = whole.startsWith(this.#streamed) ? whole.slice(this.#streamed.length) : "";
    if (rest) events.push({ type: "text", delta: rest, runId: entry.runId });
    if (entry.kind !== "custom") this.#streamed = "";
    events.push({ type: "entry", entry });
    this.position = { threadId: this.position.threadId, seq: entry.seq };
  }
}
