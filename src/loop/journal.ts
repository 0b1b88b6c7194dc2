import { Serial } from "../core/async/serial.ts";
import type { Entry, EntryBody, EntryHead } from "../core/entries.ts";
import { noChanges } from "../core/file-changes.ts";
import { foldEntry, foldThread, summaryOf, type ThreadState, usageOf } from "../core/fold.ts";
import { newId } from "../core/ids.ts";
import type { InboxRow } from "../core/inbox.ts";
import { noteForTask } from "../store/board/task-sessions.ts";
import { readInbox, takeFromInbox } from "../store/conversation/inbox.ts";
import { indexEntry } from "../store/conversation/search-index.ts";
import { lockSession, readSession, type SessionChanges, type SessionRecord } from "../store/conversation/sessions.ts";
import { insertEntry, readEntries } from "../store/conversation/threads.ts";
import type { Lease } from "../store/coordination/leases.ts";
import type { Db } from "../store/db/schema.ts";
import { currentCheckpointId } from "../store/files/sandboxes.ts";
import type { Store } from "../store/store.ts";

/** An entry to append. Without a `runId` it belongs to the latest run, and without a `checkpointId` it gets the latest. */
export type NewEntry = EntryBody &
  Partial<Pick<EntryHead, "id" | "runId" | "checkpointId" | "changed" | "changedLocal">>;

/** What commits together with entries. */
interface AppendOptions {
  /** The input that the entries come from. If it has been withdrawn, nothing is appended. */
  readonly taking?: InboxRow;
  readonly session?: SessionChanges;
  /** This write runs first, so the entries get the checkpoint that it commits. */
  readonly write?: (tx: Db) => Promise<unknown>;
  /** This write runs last, so it can refer to the entries. */
  readonly writeAfter?: (tx: Db, entries: readonly Entry[]) => Promise<unknown>;
}

type OnEntry = (entry: Entry) => void;

/** A session's thread as its lease holder sees it: read once, and then updated with each append. */
export class Journal {
  readonly #store: Store;
  readonly #lease: Lease;
  readonly #entries: Entry[];
  readonly #onEntry: OnEntry;
  #session: SessionRecord;
  #state: ThreadState;
  readonly #appends = new Serial();

  private constructor(store: Store, lease: Lease, session: SessionRecord, entries: Entry[], onEntry: OnEntry) {
    this.#store = store;
    this.#lease = lease;
    this.#session = session;
    this.#entries = entries;
    this.#onEntry = onEntry;
    this.#state = foldThread(session.threadId, entries);
  }

  static async open(
    store: Store,
    sessionId: string,
    lease: Lease,
    onEntry = (_: Entry) => {},
    earlier?: Journal,
  ): Promise<Journal> {
    const session = await readSession(store.db, sessionId);
    const known = earlier?.session.threadId === session.threadId ? earlier.entries : [];
    const entries = known.concat(await readEntries(store.db, session.threadId, { after: known.at(-1)?.seq }));
    return new Journal(store, lease, session, entries, onEntry);
  }

  get session(): SessionRecord {
    return this.#session;
  }

  get state(): ThreadState {
    return this.#state;
  }

  /** This is always the same array, which only grows. */
  get entries(): readonly Entry[] {
    return this.#entries;
  }

  /** A transaction that fails if the lease has been lost. Every write of the holder's goes through here. */
  transaction<Result>(work: (tx: Db) => Promise<Result>): Promise<Result> {
    return this.#store.transaction(async (tx) => {
      await this.#lease.fence(tx);
      return work(tx);
    });
  }

  /** Appends are queued, since calls that run in parallel finish in any order. */
  append(entries: readonly NewEntry[], options: AppendOptions = {}): Promise<void> {
    return this.#appends.run(() => this.#append(entries, options));
  }

  async #append(bodies: readonly NewEntry[], options: AppendOptions): Promise<void> {
    const { id: sessionId, threadId, sandboxId } = this.#session;
    const committed = await this.transaction(async (tx) => {
      if (options.taking && !(await takeFromInbox(tx, options.taking))) return undefined;
      await options.write?.(tx);
      const checkpointId = sandboxId && (await currentCheckpointId(tx, sandboxId));
      const createdAt = Date.now();
      const entries: Entry[] = [];
      let state = this.#state;
      for (const body of bodies) {
        const defaults = { id: newId(), runId: state.run?.id ?? null, checkpointId, ...noChanges };
        const entry = { ...defaults, ...body, threadId, createdAt, seq: state.seq + 1 };
        await indexEntry(tx, this.#store.dialect, await insertEntry(tx, entry), entry);
        entries.push(entry);
        state = foldEntry(state, entry);
      }
      await options.writeAfter?.(tx, entries);
      await noteForTask(tx, sessionId, entries, { before: this.#state.run, after: state.run });
      const summary = summaryOf(state, usageOf(entries, this.#session.summary.usage));
      const session = await lockSession(tx, sessionId, { ...options.session, summary });
      return { entries, state, session };
    });
    if (!committed) return;
    [this.#state, this.#session] = [committed.state, committed.session];
    this.#entries.push(...committed.entries);
    for (const entry of committed.entries) this.#onEntry(entry);
  }

  /** Releases the lease, in the transaction that finds no input but `seen`. Returns false if more has arrived. */
  releaseUnlessNewInput(seen: readonly InboxRow[]): Promise<boolean> {
    return this.transaction(async (tx) => {
      const known = new Set(seen.map((row) => row.entryId));
      if ((await readInbox(tx, this.#session.id)).some((row) => !known.has(row.entryId))) return false;
      await this.#lease.release(tx);
      return true;
    });
  }
}
