// Finds entries by the checkpoints that they made.
import { sql } from "kysely";
import type { Entry } from "../../core/entries.ts";
import { groupsOf } from "../../core/groups.ts";
import type { Db } from "../db/schema.ts";
import { toEntry } from "./threads.ts";

export interface ChangingEntry {
  readonly entry: Entry;
  /** The checkpoint of the entry before it. Null for the first of a thread. */
  readonly since: string | null;
}

/** This is word for word the condition of the index `entries_with_changes`, which is otherwise not used. */
const hasChanges = sql<boolean>`entries.payload like '%"changed":%'`;

/** The entries of any thread that changed work files and name one of these checkpoints, in the order of their writing. */
export async function changingEntries(db: Db, checkpointIds: readonly string[]): Promise<ChangingEntry[]> {
  const query = db
    .selectFrom("entries")
    .leftJoin("entries as previous", (join) =>
      join.onRef("previous.thread_id", "=", "entries.thread_id").on("previous.seq", "=", sql<number>`entries.seq - 1`),
    )
    .selectAll("entries")
    .select("previous.checkpoint_id as since")
    .where(hasChanges);
  const rows = [];
  for (const ids of groupsOf(checkpointIds, 500))
    rows.push(...(await query.where("entries.checkpoint_id", "in", ids).execute()));
  return rows.sort((a, b) => a.number - b.number).map((row) => ({ entry: toEntry(row), since: row.since }));
}

/** Those of the entries that their session's conversation still has, because no rewind has undone them. */
export async function keptEntries(db: Db, entryIds: readonly string[]): Promise<Set<string>> {
  const kept = new Set<string>();
  for (const ids of groupsOf(entryIds, 500)) {
    const { rows } = await sql<{ id: string }>`
      with recursive chain(id, seq, home_id, thread_id) as (
        select entries.id, entries.seq, entries.thread_id, sessions.thread_id from entries
        join threads on threads.id = entries.thread_id join sessions on sessions.id = threads.session_id
        where entries.id in (${sql.join(ids)})
        union all select chain.id, seq, home_id, threads.parent_id from chain
        join threads on threads.id = chain.thread_id where thread_id <> home_id and threads.fork_seq >= seq)
      select id from chain where thread_id = home_id`.execute(db);
    for (const { id } of rows) kept.add(id);
  }
  return kept;
}
