import type { Entry } from "../../core/entries.ts";
import { emptySummary } from "../../core/fold.ts";
import { isSendable } from "../../core/repair/reply.ts";
import { Journal, type NewEntry } from "../../loop/journal.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { EntryPlace } from "../../store/conversation/agent-rows.ts";
import { putRecording, type Recording } from "../../store/conversation/recordings.ts";
import { type SessionChanges, updateSession } from "../../store/conversation/sessions.ts";
import { createThread, leaveThread, readEntries } from "../../store/conversation/threads.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import type { Db } from "../../store/db/schema.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";
import type { CallTracker } from "../hooks/call-tracker.ts";

interface Along {
  readonly session?: SessionChanges;
  write?(tx: Db, entries: readonly Entry[]): Promise<unknown>;
}

/** Whether the agent has this entry in its transcript, or would have to be given it. */
export const isSpoken = (entry: Entry): boolean =>
  entry.kind === "user" || entry.kind === "compaction" || (entry.kind === "assistant" && isSendable(entry));

/** A session's thread and its recording, which always commit together. It can be written only while `hold` has a lease. */
export class RecordedThread {
  readonly sandbox: Sandbox;
  readonly recording: Recording;
  readonly #calls: CallTracker;
  #journal: Journal;
  #lease: Lease;

  constructor(sandbox: Sandbox, recording: Recording, calls: CallTracker, journal: Journal, lease: Lease) {
    [this.sandbox, this.recording, this.#calls] = [sandbox, recording, calls];
    [this.#journal, this.#lease] = [journal, lease];
  }

  get journal(): Journal {
    return this.#journal;
  }

  /** Whether a rewind has taken the session off the thread that is being recorded. */
  get wasRewound(): boolean {
    return this.#journal.session.threadId !== this.recording.end.threadId;
  }

  /** Reads what others have added since the last lease. */
  async hold(lease: Lease): Promise<void> {
    const { store } = this.sandbox.runtime;
    this.#journal = await Journal.open(store, this.#journal.session.id, lease, undefined, this.#journal);
    this.#lease = lease;
  }

  save(): Promise<void> {
    return this.#journal.transaction((tx) => putRecording(tx, this.#journal.session.id, this.recording));
  }

  /** The sandbox's latest checkpoint may be ahead of the transcript, so an entry keeps the last one's unless it has its own. */
  append(entries: readonly NewEntry[], { session, write }: Along = {}): Promise<void> {
    const { id, threadId } = this.#journal.session;
    let { checkpointId } = this.#journal.state;
    const placed = entries.map((entry) => {
      checkpointId = entry.checkpointId ?? checkpointId ?? this.sandbox.record.checkpointId;
      if (entry.checkpointId) this.#calls.markNamed(entry.checkpointId);
      return { ...entry, checkpointId };
    });
    this.recording.end = { threadId, seq: this.#journal.state.seq + entries.length };
    return this.#journal.append(placed, {
      session,
      writeAfter: async (tx, stored) => {
        await write?.(tx, stored);
        await putRecording(tx, id, this.recording);
      },
    });
  }

  /** Notes for the versions of the files that lie between the last entry and a checkpoint, that one included. */
  async editsUpTo(checkpointId: string | undefined): Promise<NewEntry[]> {
    if (!this.#calls.isUnnamed(checkpointId)) return [];
    const { runtime, record } = this.sandbox;
    return editNotes(this.#journal, new Sandbox(runtime, { ...record, checkpointId }));
  }

  /**
   * Follows the agent back to an entry, or to an attempt that was left, as a rewind of the conversation alone. What came
   * of that entry stays with it, up to the next thing that was said.
   */
  async goTo(
    place: Pick<EntryPlace, "threadId" | "seq"> & { readonly id?: string },
    { beforeLeaving }: { beforeLeaving(): Promise<void> },
  ): Promise<void> {
    const { entries } = this.#journal;
    const { db } = this.sandbox.runtime.store;
    const isInThread = place.id === undefined || entries[place.seq - 1]?.id === place.id;
    const thread = isInThread ? entries : await readEntries(db, place.threadId);
    const next = thread.findIndex((entry) => entry.seq > place.seq && isSpoken(entry));
    if (isInThread && next < 0) return;
    const last = next < 0 ? thread.at(-1) : thread[next - 1];
    await beforeLeaving();
    const { session } = this.#journal;
    await this.#journal.transaction(async (tx) => {
      const threadId = await createThread(tx, session.id, last);
      await leaveThread(tx, session.threadId, await currentCheckpointId(tx, this.sandbox.record.id));
      const summary = { ...emptySummary, usage: session.summary.usage };
      await updateSession(tx, session.id, { threadId, previousThreadId: session.threadId, summary });
      this.recording.end = { threadId, seq: last?.seq ?? 0 };
      await putRecording(tx, session.id, this.recording);
    });
    await this.hold(this.#lease);
  }
}
