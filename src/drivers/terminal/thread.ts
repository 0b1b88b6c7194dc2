import { type Entry, textOf } from "../../core/entries.ts";
import { emptySummary } from "../../core/fold.ts";
import { isSendable } from "../../core/repair/reply.ts";
import { mapStrings } from "../../core/text/json.ts";
import { wellFormed } from "../../core/text/text.ts";
import { userCommandIn } from "../../core/user-command.ts";
import type { Conversion } from "../../formats/entries.ts";
import type { Reading } from "../../formats/format.ts";
import { Journal, type NewEntry } from "../../loop/journal.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import { type EntryPlace, entriesByKey, putAgentRows } from "../../store/conversation/agent-rows.ts";
import { putRecording, type Recording } from "../../store/conversation/recordings.ts";
import { type SessionChanges, switchThread } from "../../store/conversation/sessions.ts";
import { createThread, readEntries } from "../../store/conversation/threads.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import type { Db } from "../../store/db/schema.ts";
import { packBlob, putBlobs } from "../../store/files/blobs.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";
import type { CallTracker } from "../hooks/call-tracker.ts";

/** An entry, with the rows of the agent's that it was made from. */
export type RecordedEntry = NewEntry & { readonly source?: Pick<Reading, "key" | "rows"> };

/** An entry of any of the session's threads. With no `id`, a point in the current one. */
export type Place = Pick<EntryPlace, "threadId" | "seq"> & { readonly id?: string };

interface Along {
  readonly session?: SessionChanges;
  write?(tx: Db): Promise<unknown>;
}

/** Whether the agent has this entry in its transcript, or would have to be given it. */
export const isSpoken = (entry: Entry): boolean =>
  entry.kind === "user" || entry.kind === "compaction" || (entry.kind === "assistant" && isSendable(entry));

/** Whether the entry tells the agent something that it cannot see for itself, such as that a branch was merged in. */
export const isNews = (entry: Entry): boolean =>
  entry.kind === "note" && (!entry.byHand || userCommandIn(entry) !== undefined) && !entry.repeated;

/** A session's thread and its recording, which always commit together. It can be written only while `hold` has a lease. */
export class RecordedThread {
  readonly sandbox: Sandbox;
  readonly recording: Recording;
  /** What others have noted in the thread, and the agent has not been told. */
  readonly news: string[] = [];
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

  /** Whether the agent is in the middle of a turn, as far as the entries say. */
  get isInTurn(): boolean {
    const { run, openCalls } = this.#journal.state;
    return run?.phase === "open" || openCalls.length > 0;
  }

  /** Whether a rewind has taken the session off the thread that is being recorded. */
  get wasRewound(): boolean {
    return this.#journal.session.threadId !== this.recording.end.threadId;
  }

  /** Reads what others have added since the last lease. */
  async hold(lease: Lease): Promise<void> {
    const { store } = this.sandbox.runtime;
    const { session, state } = this.#journal;
    this.#journal = await Journal.open(store, session.id, lease, undefined, this.#journal);
    this.#lease = lease;
    if (this.#journal.session.threadId === session.threadId)
      this.news.push(...this.#journal.entries.slice(state.seq).filter(isNews).map(textOf));
  }

  save(): Promise<void> {
    return this.#journal.transaction((tx) => putRecording(tx, this.#journal.session.id, this.recording));
  }

  async masked<Value>(value: Value): Promise<Value> {
    return (await SecretTracker.of(this.sandbox)).current().maskJson(value);
  }

  /** How a transcript's attachments are stored. */
  get conversion(): Conversion {
    const { store, caller } = this.sandbox.runtime;
    const putBlob = async (bytes: Uint8Array) => {
      const blob = await packBlob(bytes);
      await putBlobs(store.db, [blob]);
      return blob.hash;
    };
    return { putBlob, notify: caller.notify };
  }

  /**
   * Stores the entries with their secrets masked. The sandbox's latest checkpoint may be ahead of the transcript, so an
   * entry keeps the last one's unless it has its own.
   */
  async append(given: readonly RecordedEntry[], { session, write }: Along = {}): Promise<void> {
    const { id, threadId } = this.#journal.session;
    const entries = await this.masked(given);
    let { checkpointId } = this.#journal.state;
    const placed = entries.map(({ source: _, ...entry }) => {
      const isKept = entry.checkpointId === undefined;
      checkpointId = isKept ? (checkpointId ?? this.sandbox.record.checkpointId) : (entry.checkpointId ?? null);
      if (entry.checkpointId) this.#calls.markNamed(entry.checkpointId);
      return { ...mapStrings(entry, wellFormed), checkpointId };
    });
    const { agent } = this.recording;
    this.recording.end = { threadId, seq: this.#journal.state.seq + entries.length };
    await this.#journal.append(placed, {
      session,
      writeAfter: async (tx, stored) => {
        await write?.(tx);
        for (const [index, { id: entryId, seq }] of stored.entries()) {
          const { key, rows = [] } = entries[index]?.source ?? {};
          if (key) await putAgentRows(tx, entryId, { agent, firstSeq: seq, keys: [key], rows });
        }
        await putRecording(tx, id, this.recording);
      },
    });
  }

  /** The entries that this session has or has left behind, by the keys of their rows. */
  known(): Promise<Map<string, EntryPlace>> {
    return entriesByKey(this.sandbox.runtime.store.db, this.#journal.session);
  }

  /** Notes for the versions of the files that lie between the last entry and a checkpoint, that one included. */
  async editsUpTo(given: string | undefined): Promise<NewEntry[]> {
    const checkpointId = this.#calls.ifUnnamed(given);
    if (!checkpointId) return [];
    const { runtime, record } = this.sandbox;
    return editNotes(this.#journal, new Sandbox(runtime, { ...record, checkpointId }));
  }

  /**
   * Follows the agent back to an entry, or to an attempt that was left, as a rewind of the conversation alone. What came
   * of that entry stays with it, up to the next thing that was said.
   */
  async goTo(place: Place, { beforeLeaving }: { beforeLeaving(): Promise<void> }): Promise<void> {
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
      const leftAt = await currentCheckpointId(tx, this.sandbox.record.id);
      const summary = { ...emptySummary, usage: session.summary.usage };
      await switchThread(tx, session, { threadId, summary, leftAt });
      this.recording.end = { threadId, seq: last?.seq ?? 0 };
      await putRecording(tx, session.id, this.recording);
    });
    await this.hold(this.#lease);
  }
}
