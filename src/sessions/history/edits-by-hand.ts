// Records edits by hand as entries when no run is under way to do it.
import type { Entry } from "../../core/entries.ts";
import { allChanged, combineChanges, type FileChanges, hasChanges, noChanges } from "../../core/file-changes.ts";
import { foldThread, questionOf } from "../../core/fold.ts";
import { action, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { listSome } from "../../core/text/text.ts";
import { Journal } from "../../loop/journal.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { indexEntry } from "../../store/conversation/search-index.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { createThread, insertEntry, readEntries } from "../../store/conversation/threads.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import type { Db } from "../../store/db/schema.ts";

interface RecordOptions {
  /** Defaults to the sandbox's most recently used session. */
  readonly session?: { readonly id: string };
  /** The session's lease, if the caller holds it. */
  readonly lease?: Lease;
  /** For an idle session: it keeps its place among the recent ones, and only edits by hand get an entry. */
  readonly isUpkeep?: boolean;
}

/** Appends an entry for each checkpointed version of the files that has none. It takes no checkpoint itself. */
export async function recordEditsByHand({ sandbox }: SandboxLock, options: RecordOptions = {}): Promise<void> {
  const { store } = sandbox.runtime;
  const session =
    options.session ??
    (await listSessions(store.db, { sandboxId: sandbox.record.id })).sort((a, b) => b.updatedAt - a.updatedAt)[0];
  if (!session) return;
  await using borrowed = options.lease
    ? undefined
    : await store.leases.tryAcquire(sessionResource(session.id), { borrow: true });
  const lease = options.lease ?? borrowed;
  if (!lease) return;

  const journal = await Journal.open(store, session.id, lease);
  const { state } = journal;
  // A session that is running or interrupted is left alone, since its run records what it finds.
  if (state.run?.phase === "open" && !questionOf(state)) return;
  const notes = await editNotes(journal, sandbox);
  if (!notes.some((note) => !options.isUpkeep || (note.kind === "note" && note.byHand))) return;
  const along = options.isUpkeep ? { session: { updatedAt: journal.session.updatedAt } } : {};
  const entries = notes.map((note) => ({ ...note, runId: null }));
  await journal.append(entries, along);
}

/**
 * Makes the same entries for a rewind, which is about to replace the files. They get a thread of their own, so that an
 * undo returns to the very conversation that was left. `write` must commit together with the rewind.
 */
export async function setEditsAside({ sandbox }: SandboxLock, session: SessionRecord) {
  const { db, dialect } = sandbox.runtime.store;
  const entries = await readEntries(db, session.threadId);
  const state = foldThread(session.threadId, entries);
  const notes = await editNotes({ session, state, entries }, sandbox, { isLeaving: true });
  const head = { threadId: newId(), runId: null, checkpointId: sandbox.record.checkpointId, createdAt: Date.now() };
  const edits = notes.map(
    (note, index): Entry => ({ ...noChanges, ...head, ...note, id: newId(), seq: state.seq + index + 1 }),
  );
  async function write(tx: Db): Promise<void> {
    if (edits.length > 0) await createThread(tx, session.id, entries.at(-1), head.threadId);
    for (const entry of edits) await indexEntry(tx, dialect, await insertEntry(tx, entry), entry);
  }
  return { edits: [...entries, ...edits].filter((entry) => entry.kind === "note" && entry.byHand), write };
}

/** Names the edits by hand that a rewind to `last` removes from the folder, and the entry that has the latest of them. */
export async function editWarnings(
  db: Db,
  { name }: SessionRecord,
  { edits, last, rewound }: { edits: readonly Entry[]; last: Entry | undefined; rewound: FileChanges },
): Promise<Phrase[]> {
  if (edits.length === 0) return [];
  const kept = new Set(last ? (await readEntries(db, last.threadId, { upTo: last.seq })).map(({ id }) => id) : []);
  const undone = new Set(allChanged(rewound));
  const pathsOf = (changes: FileChanges) => allChanged(changes).filter((path) => undone.has(path));
  const left = edits.filter((edit) => !kept.has(edit.id) && (!hasChanges(edit) || pathsOf(edit).length > 0));
  const latest = left.at(-1);
  if (!latest) return [];
  const paths = listSome(pathsOf(combineChanges(left)));
  const what = paths ? `edits by hand to ${paths}` : "changes by hand to git's state";
  return [phrase`This takes back ${what}. They are kept: ${action("fork", name, latest.id)}`];
}
