import assert from "node:assert";
import type { Insertable, Selectable } from "kysely";
import type { Entry, EntryBody } from "../../core/entries.ts";
import type { FileChanges } from "../../core/file-changes.ts";
import { newId } from "../../core/ids.ts";
import { prepared } from "../db/prepared.ts";
import { camelCased, findRow, updateRows } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";

export interface Thread {
  readonly id: string;
  readonly parentId: string | null;
  /** The thread inherits its parent's entries up to and including this one. */
  readonly forkSeq: number;
  readonly sessionId: string;
  /** The files as they were when a rewind took the session off this thread. */
  readonly leftCheckpointId: string | null;
  readonly createdAt: number;
}

const insertThread = prepared((db, row: Insertable<Schema["threads"]>) => db.insertInto("threads").values(row));

/** Creates a thread that is empty, or continues from `after`. A fork is this one row, however long the history. */
export async function createThread(db: Db, sessionId: string, after?: Entry, id = newId()): Promise<string> {
  const fork = { parent_id: after?.threadId ?? null, fork_seq: after?.seq ?? 0 };
  await insertThread(db, { id, ...fork, session_id: sessionId, created_at: Date.now() });
  return id;
}

export async function getThread(db: Db, id: string): Promise<Thread> {
  return (await findThread(db, id)) ?? assert.fail(`The store has no thread ${id}.`);
}

const selectThread = prepared((db, { id }: { id: string }) =>
  db.selectFrom("threads").selectAll().where("id", "=", id),
);

export async function findThread(db: Db, id: string): Promise<Thread | undefined> {
  const [row] = await selectThread(db, { id });
  return row && camelCased(row);
}

export async function giveThread(db: Db, id: string, sessionId: string): Promise<void> {
  await updateRows(db, "threads", { id }, { session_id: sessionId });
}

/** A session's own threads, oldest first: one, and another for each rewind. */
export async function threadsOf(db: Db, sessionId: string): Promise<Thread[]> {
  const query = db.selectFrom("threads").selectAll().where("session_id", "=", sessionId).orderBy("created_at");
  return (await query.execute()).map(camelCased);
}

export async function leaveThread(db: Db, id: string, checkpointId: string | null): Promise<void> {
  await updateRows(db, "threads", { id }, { left_checkpoint_id: checkpointId });
}

export const maxSeq = 2 ** 31 - 1;

/** A thread and its ancestors, nearest first, each with the last of its entries that the thread inherits. */
export async function chainOf(db: Db, threadId: string): Promise<(Thread & { lastSeq: number })[]> {
  const chain = [];
  for (let id: string | null = threadId, lastSeq = maxSeq; id; ) {
    const thread: Thread = await getThread(db, id);
    chain.push({ ...thread, lastSeq });
    [id, lastSeq] = [thread.parentId, Math.min(lastSeq, thread.forkSeq)];
  }
  return chain;
}

type Row = Selectable<Schema["entries"]>;

export const toEntry = (row: Row): Entry => entryIn(row.thread_id, row);

function entryIn(threadId: string, row: Omit<Row, "number" | "thread_id">): Entry {
  const payload: EntryBody & Partial<FileChanges> = JSON.parse(row.payload);
  return Object.assign(payload, {
    id: row.id,
    seq: row.seq,
    threadId,
    runId: row.run_id,
    checkpointId: row.checkpoint_id,
    changed: payload.changed ?? [],
    changedLocal: payload.changedLocal ?? [],
    createdAt: row.created_at,
  });
}

export interface EntryRange {
  /** Only entries after this `seq`. */
  readonly after?: number;
  /** Only entries up to and including this `seq`. */
  readonly upTo?: number;
  /** Only the last so many of those. */
  readonly last?: number;
}

/** A page's text is freed before the next is read, so a long thread is never in memory twice. */
export const pageSize = 500;

const selectNewestFirst = prepared((db, { threadId, after, upTo, last }: Required<EntryRange> & { threadId: string }) =>
  db
    .selectFrom("entries")
    .select(["id", "seq", "run_id", "checkpoint_id", "created_at", "payload"])
    .where("thread_id", "=", threadId)
    .where("seq", ">", after)
    .where("seq", "<=", upTo)
    .orderBy("seq", "desc")
    .limit(last),
);

/** A thread's entries in order, the inherited ones first. */
export async function readEntries(db: Db, threadId: string, range: EntryRange = {}): Promise<Entry[]> {
  const { after = 0, upTo = maxSeq, last = maxSeq } = range;
  const newestFirst: Entry[] = [];
  for (const thread of await chainOf(db, threadId)) {
    const first = Math.max(after, thread.forkSeq) + 1;
    for (let next = Math.min(upTo, thread.lastSeq); next >= first && newestFirst.length < last; ) {
      const page = { after, upTo: next, last: Math.min(pageSize, last - newestFirst.length) };
      const rows = await selectNewestFirst(db, { threadId: thread.id, ...page });
      for (const row of rows) newestFirst.push(entryIn(thread.id, row));
      next = (rows[pageSize - 1]?.seq ?? 0) - 1;
    }
  }
  return newestFirst.reverse();
}

export async function entryAt(db: Db, threadId: string, seq: number): Promise<Entry | undefined> {
  if (seq < 1 || seq > maxSeq) return undefined;
  return (await readEntries(db, threadId, { after: seq - 1, upTo: seq }))[0];
}

export const lastEntry = async (db: Db, threadId: string): Promise<Entry | undefined> =>
  (await readEntries(db, threadId, { last: 1 }))[0];

/** A session's thread and the `seq` of its last entry, in one query: nothing can be appended half way through. */
export async function endOfSession(db: Db, sessionId: string): Promise<{ threadId: string; seq: number } | undefined> {
  const row = await db
    .selectFrom("sessions")
    .innerJoin("threads", "threads.id", "sessions.thread_id")
    .select((select) => [
      "threads.id",
      "threads.fork_seq",
      select
        .selectFrom("entries")
        .select(({ fn }) => fn.max("seq").as("seq"))
        .whereRef("thread_id", "=", "threads.id")
        .as("seq"),
    ])
    .where("sessions.id", "=", sessionId)
    .executeTakeFirst();
  return row && { threadId: row.id, seq: row.seq ?? row.fork_seq };
}

export async function getEntry(db: Db, id: string): Promise<Entry | undefined> {
  const row = await findRow(db, "entries", { id });
  return row && toEntry(row);
}

const insertRow = prepared((db, row: Insertable<Schema["entries"]>) =>
  db.insertInto("entries").values(row).returning("number"),
);

/** Fails if its `seq` is taken. Returns the row's number, by which the search index knows it. */
export async function insertEntry(db: Db, entry: Entry): Promise<number> {
  const { id, seq, threadId, runId, checkpointId, createdAt, changed, changedLocal, ...body } = entry;
  const payload = JSON.stringify({
    ...body,
    ...(changed.length > 0 && { changed }),
    ...(changedLocal.length > 0 && { changedLocal }),
  });
  const [row] = await insertRow(db, {
    id,
    seq,
    thread_id: threadId,
    run_id: runId,
    checkpoint_id: checkpointId,
    created_at: createdAt,
    payload,
  });
  return row?.number ?? assert.fail("An insert returned no row.");
}

/** Where a reader continues after a rewind: the last entry that it has had, and that `threadId` has too. */
export async function lastShared(
  db: Db,
  had: Pick<Entry, "threadId" | "seq">,
  threadId: string,
): Promise<Entry | undefined> {
  const ours = new Map((await chainOf(db, threadId)).map(({ id, lastSeq }) => [id, lastSeq]));
  const common = (await chainOf(db, had.threadId)).find(({ id }) => ours.has(id));
  const upTo = common ? Math.min(had.seq, common.lastSeq, ours.get(common.id) ?? 0) : 0;
  return (await readEntries(db, threadId, { upTo, last: 1 }))[0];
}
