import { type Insertable, type Selectable, sql, type Updateable } from "kysely";
import { notFound, type OffshootError } from "../../core/errors.ts";
import type { Summary } from "../../core/fold.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { Settings } from "../../core/settings.ts";
import { markChanged, sessionTopic } from "../coordination/changes.ts";
import { prepared } from "../db/prepared.ts";
import { fromJson, putRow } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";
import { indexMetadata } from "./session-metadata.ts";
import { leaveThread } from "./threads.ts";

export interface SessionRecord {
  readonly id: string;
  readonly name: string;
  readonly title: string;
  readonly repositoryId: string | null;
  readonly sandboxId: string | null;
  readonly threadId: string;
  /** Where undoing a rewind returns to. */
  readonly previousThreadId: string | null;
  readonly forkedFrom: { readonly sessionId: string; readonly seq: number } | null;
  /** For a subagent, the call that started it. */
  readonly parent: { readonly sessionId: string; readonly callKey: string } | null;
  /** A run has started, and the closing step that follows its end is still pending. */
  readonly closing: boolean;
  readonly settings: Settings;
  readonly summary: Summary;
  /** The step at which a holder last died, and how many in a row have died there. */
  readonly crashes: { readonly step: string; readonly count: number } | null;
  readonly createdAt: number;
  readonly updatedAt: number;
}

export const toSessionRecord = (row: Selectable<Schema["sessions"]>): SessionRecord => ({
  id: row.id,
  name: row.name,
  title: row.title,
  repositoryId: row.repository_id,
  sandboxId: row.sandbox_id,
  threadId: row.thread_id,
  previousThreadId: row.previous_thread_id,
  forkedFrom: row.forked_from_id ? { sessionId: row.forked_from_id, seq: row.forked_from_seq ?? 0 } : null,
  parent: row.parent_id ? { sessionId: row.parent_id, callKey: row.parent_call_key ?? "" } : null,
  closing: Boolean(row.closing),
  settings: JSON.parse(row.settings),
  summary: JSON.parse(row.summary),
  crashes: fromJson(row.crashes),
  createdAt: row.created_at,
  updatedAt: row.updated_at,
});

const insertRow = prepared((db, row: Insertable<Schema["sessions"]>) =>
  db
    .insertInto("sessions")
    .values(row)
    .onConflict((conflict) => conflict.column("name").doNothing())
    .returning("id"),
);

/** Returns false, and inserts nothing, if the name is taken. */
export async function insertSession(db: Db, session: SessionRecord): Promise<boolean> {
  const inserted = await insertRow(db, {
    id: session.id,
    name: session.name,
    title: session.title,
    repository_id: session.repositoryId,
    sandbox_id: session.sandboxId,
    thread_id: session.threadId,
    previous_thread_id: session.previousThreadId,
    forked_from_id: session.forkedFrom?.sessionId,
    forked_from_seq: session.forkedFrom?.seq,
    parent_id: session.parent?.sessionId,
    parent_call_key: session.parent?.callKey,
    closing: Number(session.closing),
    settings: JSON.stringify(session.settings),
    summary: JSON.stringify(session.summary),
    phase: session.summary.phase,
    created_at: session.createdAt,
    updated_at: session.updatedAt,
  });
  if (inserted.length > 0) await indexMetadata(db, session);
  markChanged(db, sessionTopic(session.id));
  return inserted.length > 0;
}

export type SessionChanges = Partial<
  Pick<
    SessionRecord,
    "name" | "title" | "threadId" | "previousThreadId" | "settings" | "summary" | "crashes" | "closing" | "updatedAt"
  >
>;

const updateRow = prepared((db, { id, ...columns }: Updateable<Schema["sessions"]> & { id: string }) =>
  db.updateTable("sessions").set(columns).where("id", "=", id).returningAll(),
);

/** Also locks the session's row until the transaction ends, even with no changes. Undefined if it is gone. */
export async function updateSession(db: Db, id: string, changes: SessionChanges): Promise<SessionRecord | undefined> {
  const [row] = await updateRow(db, {
    id,
    name: changes.name,
    title: changes.title,
    thread_id: changes.threadId,
    previous_thread_id: changes.previousThreadId,
    settings: changes.settings && JSON.stringify(changes.settings),
    summary: changes.summary && JSON.stringify(changes.summary),
    phase: changes.summary?.phase,
    crashes: changes.crashes && JSON.stringify(changes.crashes),
    closing: changes.closing === undefined ? undefined : Number(changes.closing),
    updated_at: changes.updatedAt ?? Date.now(),
  });
  // Entries commit with their session's summary, so this announces them too.
  markChanged(db, sessionTopic(id));
  return row && toSessionRecord(row);
}

/** Moves a session to another thread. An undo returns to the one that it leaves, and to the checkpoint `leftAt`. */
export async function switchThread(
  db: Db,
  session: SessionRecord,
  { threadId, summary, leftAt }: { threadId: string; summary: Summary; leftAt: string | null },
): Promise<void> {
  await leaveThread(db, session.threadId, leftAt);
  await updateSession(db, session.id, { threadId, previousThreadId: session.threadId, summary });
}

export async function deleteSession(db: Db, id: string): Promise<void> {
  await db.deleteFrom("sessions").where("id", "=", id).execute();
  markChanged(db, sessionTopic(id));
}

const selectSession = prepared((db, by: { id: string } | { name: string }) => {
  const query = db.selectFrom("sessions").selectAll();
  return "id" in by ? query.where("id", "=", by.id) : query.where("name", "=", by.name);
});

export async function getSession(db: Db, by: { id: string } | { name: string }): Promise<SessionRecord | undefined> {
  const [row] = await selectSession(db, by);
  return row && toSessionRecord(row);
}

export const sessionGone = (): OffshootError =>
  notFound("The session has been removed.", phrase`See what is left with ${action("list")}.`);

/** The session as it is now. Throws if it has been removed. */
export async function readSession(db: Db, id: string): Promise<SessionRecord> {
  return (await getSession(db, { id })) ?? Promise.reject(sessionGone());
}

/** Like `updateSession`, but throws if the session has been removed. */
export async function lockSession(tx: Db, id: string, changes: SessionChanges = {}): Promise<SessionRecord> {
  return (await updateSession(tx, id, changes)) ?? Promise.reject(sessionGone());
}

/** The sessions whose name or id starts with `prefix`, taken literally. */
export async function sessionsByPrefix(db: Db, prefix: string): Promise<SessionRecord[]> {
  const starts = (column: "id" | "name") =>
    sql<boolean>`substr(${sql.ref(column)}, 1, ${[...prefix].length}) = ${prefix}`;
  const query = db
    .selectFrom("sessions")
    .selectAll()
    .where((where) => where.or([starts("id"), starts("name")]));
  return (await query.orderBy("name").execute()).map(toSessionRecord);
}

/** Lists sessions, the newest first. */
export async function listSessions(
  db: Db,
  filter: { repositoryId?: string; sandboxId?: string; closing?: true; task?: string | true } = {},
): Promise<SessionRecord[]> {
  let query = db.selectFrom("sessions").selectAll().orderBy("created_at", "desc").orderBy("id");
  if (filter.repositoryId) query = query.where("repository_id", "=", filter.repositoryId);
  if (filter.sandboxId) query = query.where("sandbox_id", "=", filter.sandboxId);
  if (filter.task) {
    const ofAnyTask = db.selectFrom("task_sessions").select("session_id");
    query = query.where("id", "in", filter.task === true ? ofAnyTask : ofAnyTask.where("task_id", "=", filter.task));
  }
  if (filter.closing) query = query.where("closing", "=", sql.lit(1));
  return (await query.execute()).map(toSessionRecord);
}

/** Lists a session's subagents, oldest first. */
export async function childrenOf(db: Db, id: string): Promise<SessionRecord[]> {
  const query = db.selectFrom("sessions").selectAll().where("parent_id", "=", id);
  return (await query.orderBy("created_at").orderBy("parent_call_key").execute()).map(toSessionRecord);
}

/** Points a label at an entry, moving it if the session has one of that name. */
export async function setLabel(db: Db, sessionId: string, name: string, entryId: string): Promise<void> {
  await putRow(db, "labels", { session_id: sessionId, name }, { entry_id: entryId });
  markChanged(db, sessionTopic(sessionId));
}

const selectLabels = prepared((db, { sessionId }: { sessionId: string }) =>
  db.selectFrom("labels").selectAll().where("session_id", "=", sessionId).orderBy("name"),
);

/** Maps each label to its entry's id. */
export async function labelsOf(db: Db, sessionId: string): Promise<Map<string, string>> {
  const rows = await selectLabels(db, { sessionId });
  return new Map(rows.map((row) => [row.name, row.entry_id]));
}
