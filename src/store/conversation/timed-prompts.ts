// Prompts that wait for their time. They are kept apart from the inbox, where any row means that a session has work.
import type { Selectable } from "kysely";
import type { InboxRow, PromptInput } from "../../core/inbox.ts";
import { prepared } from "../db/prepared.ts";
import { addRow, findRow, updateRows } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";

export type TimedRow = InboxRow<PromptInput & Required<Pick<PromptInput, "timing">>>;

const toRow = (row: Selectable<Schema["timed_prompts"]>): TimedRow => ({
  entryId: row.entry_id,
  runId: row.run_id,
  input: JSON.parse(row.payload),
});

export async function addTimedPrompt(db: Db, sessionId: string, row: TimedRow): Promise<TimedRow> {
  const { entryId, runId, input } = row;
  const ids = { session_id: sessionId, entry_id: entryId, run_id: runId };
  await addRow(db, "timed_prompts", { ...ids, due_at: input.timing.dueAt, payload: JSON.stringify(input) });
  return row;
}

/** Keeps the prompt's time. */
export async function replaceTimedPrompt(db: Db, { entryId, input }: InboxRow): Promise<void> {
  await updateRows(db, "timed_prompts", { entry_id: entryId }, { payload: JSON.stringify(input) });
}

export async function getTimedPrompt(db: Db, entryId: string): Promise<TimedRow | undefined> {
  const row = await findRow(db, "timed_prompts", { entry_id: entryId });
  return row && toRow(row);
}

/** The earliest first, and those of one time in the order of their acceptance. */
export async function readTimedPrompts(
  db: Db,
  sessionId: string,
  { dueBy, limit }: { dueBy?: number; limit?: number } = {},
): Promise<TimedRow[]> {
  let query = db.selectFrom("timed_prompts").selectAll().where("session_id", "=", sessionId);
  if (dueBy !== undefined) query = query.where("due_at", "<=", dueBy);
  if (limit !== undefined) query = query.limit(limit);
  return (await query.orderBy("due_at").orderBy("number").execute()).map(toRow);
}

/** Of several callers, only one gets the row. */
export async function takeTimedPrompt(db: Db, sessionId: string, entryId: string): Promise<TimedRow | undefined> {
  const query = db.deleteFrom("timed_prompts").where("session_id", "=", sessionId).where("entry_id", "=", entryId);
  const row = await query.returningAll().executeTakeFirst();
  return row && toRow(row);
}

const selectDue = prepared((db, { time }: { time: number }) =>
  db
    .selectFrom("timed_prompts")
    .select(["session_id as sessionId", "entry_id as entryId", "due_at as dueAt"])
    .where("due_at", "<=", time)
    .orderBy("due_at"),
);

/** The prompts that are due by `time`, the earliest first. The cost does not grow with those that are due later. */
export const dueBy = (db: Db, time: number) => selectDue(db, { time });
