// The threads of removed sessions, which stay among the others until they are erased.
import { sql } from "kysely";
import { newId } from "../../core/ids.ts";
import { addRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";
import { listRemoved, putRemoved } from "./removed.ts";

/** A query for the threads from which sessions that are not removed inherit, each with a `seq` up to which one does. */
export const inheritedThreads = sql`with recursive inherited(id, seq) as (
    select threads.parent_id, threads.fork_seq from threads join sessions on sessions.id = threads.session_id
    union select threads.parent_id, threads.fork_seq from threads join inherited on inherited.id = threads.id)
  select id, seq from inherited`;

/**
 * A program can choose a thread's id, and use it again once it has removed the session. The removed thread then gets
 * another, unless a fork continues from it.
 */
export async function freeThreadId(store: Store, threadId: string): Promise<void> {
  if (await removedThread(store.db, threadId)) await store.transaction((tx) => moveThread(tx, threadId));
}

const removedThread = (db: Db, id: string) =>
  db
    .selectFrom("threads")
    .innerJoin("removed", "removed.id", "threads.session_id")
    .selectAll("threads")
    .where("threads.id", "=", id)
    .executeTakeFirst();

async function moveThread(tx: Db, threadId: string): Promise<void> {
  const thread = await removedThread(tx, threadId);
  const [removed] = thread ? await listRemoved(tx, { kind: "session", called: thread.session_id }) : [];
  if (!thread || !removed) return;
  const { rows: heirs } = await sql`select 1 from (${inheritedThreads}) inherited where id = ${threadId}`.execute(tx);
  if (heirs.length > 0) return;

  const id = newId();
  await addRow(tx, "threads", { ...thread, id });
  await updateRows(tx, "entries", { thread_id: threadId }, { thread_id: id });
  await updateRows(tx, "threads", { parent_id: threadId }, { parent_id: id });
  await tx.deleteFrom("threads").where("id", "=", threadId).execute();
  const sessions = removed.rows.sessions?.map((row) => ({
    ...row,
    thread_id: row.thread_id === threadId ? id : row.thread_id,
    previous_thread_id: row.previous_thread_id === threadId ? id : row.previous_thread_id,
  }));
  await putRemoved(tx, { ...removed, rows: { ...removed.rows, sessions } });
}
