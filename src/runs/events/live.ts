// What is happening in sessions right now, as one process knows it. `sessionEvents` orders that against the store.
import type { OnEvent, RunEvent } from "../../loop/events.ts";
import { endOfSession } from "../../store/conversation/threads.ts";
import type { Store } from "../../store/store.ts";
import type { RunResult } from "../../views/result.ts";
import { Broadcast, type Position, receive } from "./broadcast.ts";
import { type Delta, InProgress, isOfReply, type Replaces, replacedBy } from "./in-progress.ts";

/** `result` ends each run that this process waits for. */
export type LiveEvent = RunEvent | { readonly type: "result"; readonly result: RunResult };

/** An event, and the position that it comes after. Without an event, it says only that the holder has come that far. */
export interface LiveItem extends Position {
  readonly event?: LiveEvent;
}

export interface Subscription extends Disposable {
  /** How far the session's holder has come, if one has been heard from. All deltas before that have been given. */
  readonly holder: (Position & { readonly isHere: boolean }) | undefined;
}

const takenOver = {
  type: "retry",
  attempt: 1,
  maxAttempts: 2,
  delayMs: 0,
  reason: "Another process has taken the run over.",
} as const;

/** One session's events. It exists while this process advances the session, or has a listener for it. */
class Channel {
  readonly listeners = new Set<(item: LiveItem) => void>();
  readonly inProgress = new InProgress();
  position: Position | undefined;
  isHeldHere = false;
  receiving: Disposable | undefined;

  moveTo(position: Position, replaces?: Replaces): void {
    this.position = position;
    // A new holder asks the model again, so readers must drop the part of a reply that they have.
    const begun = replaces === undefined && this.inProgress.deltas.find(isOfReply);
    if (begun) this.add({ ...takenOver, runId: begun.runId });
    this.inProgress.drop(replaces ?? "all");
    this.emit(position);
  }

  add(delta: Delta): void {
    this.inProgress.add(delta);
    if (this.position) this.emit({ ...this.position, event: delta });
  }

  emit(item: LiveItem): void {
    for (const listener of this.listeners) listener(item);
  }
}

export class LiveEvents {
  readonly #store: Store;
  readonly #isShared: boolean;
  readonly #channels = new Map<string, Channel>();

  /** With `isShared`, deltas go to other processes and come from them. Otherwise only entries do, through the store. */
  constructor(store: Store, { isShared }: { readonly isShared: boolean }) {
    this.#store = store;
    this.#isShared = isShared;
  }

  /** For the session's lease holder, which gives `emit` all that it does. */
  async publish(sessionId: string): Promise<{ readonly emit: OnEvent } & Disposable> {
    let position = (await endOfSession(this.#store.db, sessionId)) ?? { threadId: "", seq: 0 };
    const channel = this.#open(sessionId);
    const broadcast = this.#isShared ? new Broadcast(this.#store, sessionId) : undefined;
    channel.isHeldHere = true;
    channel.moveTo(position);
    broadcast?.mark(position);
    return {
      emit(event) {
        if (event.type === "entry") {
          const replaces = replacedBy(event.entry);
          channel.emit({ ...position, event });
          position = { ...position, seq: event.entry.seq };
          channel.moveTo(position, replaces);
          broadcast?.mark({ ...position, replaces });
        } else {
          channel.add(event);
          broadcast?.add(position, event);
        }
      },
      [Symbol.dispose]: () => {
        broadcast?.[Symbol.dispose]();
        channel.isHeldHere = false;
        channel.position = undefined;
        this.#closeIfUnused(sessionId, channel);
      },
    };
  }

  /** Whether anyone in this process listens to the session. */
  isWatched(sessionId: string): boolean {
    return Boolean(this.#channels.get(sessionId)?.listeners.size);
  }

  /** For what does not come from the holder. Readers in this process get it after all that is stored by now. */
  async announce(sessionId: string, event: LiveEvent): Promise<void> {
    const end = this.isWatched(sessionId) && (await endOfSession(this.#store.db, sessionId));
    if (end) this.#channels.get(sessionId)?.emit({ ...end, event });
  }

  /** The deltas that no entry has replaced yet. */
  inProgress(sessionId: string): LiveItem[] {
    const { position, inProgress } = this.#channels.get(sessionId) ?? {};
    return position && inProgress ? inProgress.deltas.map((event) => ({ ...position, event })) : [];
  }

  subscribe(sessionId: string, listener: (item: LiveItem) => void): Subscription {
    const channel = this.#open(sessionId);
    channel.listeners.add(listener);
    if (this.#isShared) channel.receiving ??= receive(this.#store, sessionId, channel);
    return {
      get holder() {
        return channel.position && { ...channel.position, isHere: channel.isHeldHere };
      },
      [Symbol.dispose]: () => {
        if (channel.listeners.delete(listener)) this.#closeIfUnused(sessionId, channel);
      },
    };
  }

  #open(sessionId: string): Channel {
    const channel = this.#channels.get(sessionId) ?? new Channel();
    this.#channels.set(sessionId, channel);
    return channel;
  }

  #closeIfUnused(sessionId: string, channel: Channel): void {
    if (channel.isHeldHere || channel.listeners.size > 0) return;
    channel.receiving?.[Symbol.dispose]();
    this.#channels.delete(sessionId);
  }
}
