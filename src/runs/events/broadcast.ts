// How a run's deltas reach other processes. Messages may be lost, and entries are not sent: readers have the store.
import type { Store } from "../../store/store.ts";
import { type Delta, isOfReply, type Replaces, streamOf } from "./in-progress.ts";

/** A place in a session's history: just after entry `seq` of a thread. */
export interface Position {
  readonly threadId: string;
  readonly seq: number;
}

/** The holder has come to this position, and has sent all that came before it. Without `replaces`, it starts there. */
interface Marker extends Position {
  readonly replaces?: Replaces;
}

/** The `count`th delta after this position. */
interface Counted extends Position {
  readonly count: number;
  delta: Delta;
}

const liveTopic = (sessionId: string) => `live:${sessionId}`;

const batchMs = 25;
/** For each batch. A command can print far more than the database should carry, and its result holds what matters. */
const maxOutputChars = 8192;

export class Broadcast implements Disposable {
  readonly #send: (batch: object) => void;
  #unsent: (Marker | Counted)[] = [];
  #count = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor({ changes }: Store, sessionId: string) {
    this.#send = (batch) => changes.send(liveTopic(sessionId), batch);
  }

  mark(marker: Marker): void {
    this.#count = 0;
    this.#unsent.push(marker);
    this.#flush();
  }

  add(position: Position, delta: Delta): void {
    const last = this.#unsent.at(-1);
    const open = last && "delta" in last ? last : undefined;
    if (open && "delta" in open.delta && "delta" in delta && streamOf(open.delta) === streamOf(delta))
      open.delta = bounded({ ...delta, delta: open.delta.delta + delta.delta });
    else this.#unsent.push({ ...position, count: ++this.#count, delta: bounded(delta) });
    this.#timer ??= setTimeout(() => this.#flush(), batchMs);
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#unsent.length > 0) this.#send(this.#unsent);
    this.#unsent = [];
  }

  [Symbol.dispose](): void {
    this.#flush();
  }
}

const bounded = (delta: Delta): Delta =>
  delta.type === "tool_output" ? { ...delta, delta: delta.delta.slice(-maxOutputChars) } : delta;

interface Receiver {
  readonly isHeldHere: boolean;
  /** Without `replaces`, a holder starts at this position. */
  moveTo(position: Position, replaces?: Replaces): void;
  add(delta: Delta): void;
}

/** Passes on what holders in other processes broadcast, but no text after a gap, which would be taken for the whole. */
export function receive({ changes }: Store, sessionId: string, receiver: Receiver): Disposable {
  let last: Position | undefined;
  let count = 0;
  return changes.receive(liveTopic(sessionId), (batch) => {
    // What the last holder broadcast may arrive after this process has taken over.
    if (receiver.isHeldHere) return;
    for (const item of batch as (Marker | Counted)[]) {
      const { threadId, seq } = item;
      const isMarker = !("delta" in item);
      // A delta at a new position means that its marker was lost, or was sent before this process listened.
      if (isMarker || threadId !== last?.threadId || seq !== last.seq) {
        [last, count] = [{ threadId, seq }, 0];
        receiver.moveTo(last, isMarker ? item.replaces : "all");
      }
      if (isMarker) continue;
      if (item.count === count + 1) count = item.count;
      else if (isOfReply(item.delta)) continue;
      receiver.add(item.delta);
    }
  });
}
