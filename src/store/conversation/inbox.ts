import { newId } from "../../core/ids.ts";
import type { InboxRow, Input } from "../../core/inbox.ts";
import { inputTopic, markChanged, sessionTopic } from "../coordination/changes.ts";
import { prepared } from "../db/prepared.ts";
import { addRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

export async function addToInbox(
  db: Db,
  sessionId: string,
  runId: string,
  input: Input,
  entryId = newId(),
): Promise<InboxRow> {
  const payload = JSON.stringify(input);
  await addRow(db, "inbox", { session_id: sessionId, entry_id: entryId, run_id: runId, payload });
  markChanged(db, inputTopic(sessionId));
  markChanged(db, sessionTopic(sessionId));
  return { entryId, runId, input };
}

const selectInbox = prepared((db, { sessionId }: { sessionId: string }) =>
  db.selectFrom("inbox").selectAll().where("session_id", "=", sessionId).orderBy("number"),
);

/** In the order of acceptance. */
export async function readInbox(db: Db, sessionId: string): Promise<InboxRow[]> {
  const rows = await selectInbox(db, { sessionId });
  return rows.map((row) => ({ entryId: row.entry_id, runId: row.run_id, input: JSON.parse(row.payload) as Input }));
}

/** False if the row has been taken already. */
export async function takeFromInbox(db: Db, row: InboxRow): Promise<boolean> {
  const query = db.deleteFrom("inbox").where("entry_id", "=", row.entryId);
  const taken = await query.returning("session_id").executeTakeFirst();
  if (taken) markChanged(db, sessionTopic(taken.session_id));
  return Boolean(taken);
}

/** Keeps the row's place in the queue. Does nothing if the row has been taken. */
export async function replaceInInbox(db: Db, sessionId: string, { entryId, input }: InboxRow): Promise<void> {
  await updateRows(db, "inbox", { entry_id: entryId }, { payload: JSON.stringify(input) });
  markChanged(db, sessionTopic(sessionId));
}

/** Those of the sessions that have any. */
export async function sessionsWithInput(db: Db, ids: readonly string[]): Promise<Set<string>> {
  const rows = await db.selectFrom("inbox").select("session_id").distinct().where("session_id", "in", ids).execute();
  return new Set(rows.map((row) => row.session_id));
}
