// An outside agent's own transcript rows, kept beside the entries that were made of them. Written out again, they give
// that agent its reasoning and its prompt cache, which our provider-neutral entries cannot.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { Entry } from "../../core/entries.ts";
import { addRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { chainOf, threadsOf } from "./threads.ts";

/** The rows that stand for a span of entries. They are stored with the last of those. */
export interface AgentRows {
  readonly agent: string;
  readonly firstSeq: number;
  /** The names of the rows' items in the agent's transcript. */
  readonly keys: readonly string[];
  readonly rows: readonly Record<string, unknown>[];
}

export async function putAgentRows(db: Db, entryId: string, { agent, firstSeq, keys, rows }: AgentRows) {
  const data = deflateRawSync(JSON.stringify(rows), { level: 3 });
  await addRow(db, "agent_rows", { entry_id: entryId, agent, first_seq: firstSeq, keys: JSON.stringify(keys), data });
}

/** The rows that `agent` wrote for a thread's entries, by the id of each span's last entry. */
export async function readAgentRows(db: Db, threadId: string, agent: string) {
  const found = new Map<string, Pick<AgentRows, "firstSeq" | "rows">>();
  for (const { id, lastSeq } of await chainOf(db, threadId)) {
    const query = db
      .selectFrom("entries")
      .innerJoin("agent_rows", "agent_rows.entry_id", "entries.id")
      .select(["entry_id", "first_seq", "data"])
      .where("thread_id", "=", id)
      .where("seq", "<=", lastSeq)
      .where("agent", "=", agent);
    for (const { entry_id, first_seq, data } of await query.execute())
      found.set(entry_id, { firstSeq: first_seq, rows: JSON.parse(inflateRawSync(data).toString()) });
  }
  return found;
}

export type EntryPlace = Pick<Entry, "id" | "threadId" | "seq">;

/**
 * Every entry that a session has or has left behind, by its id and by the keys of its rows. Where two have one key, the
 * entry of the current thread wins.
 */
export async function entriesByKey(db: Db, session: { id: string; threadId: string }) {
  const places = new Map<string, EntryPlace>();
  const own = (await threadsOf(db, session.id)).map(({ id }) => ({ id, lastSeq: 2 ** 31 - 1 }));
  for (const { id: threadId, lastSeq } of [...own, ...(await chainOf(db, session.threadId))]) {
    const query = db
      .selectFrom("entries")
      .leftJoin("agent_rows", "agent_rows.entry_id", "entries.id")
      .select(["id", "seq", "keys"])
      .where("thread_id", "=", threadId)
      .where("seq", "<=", lastSeq);
    for (const { id, seq, keys } of await query.execute())
      for (const key of [id, ...JSON.parse(keys ?? "[]")]) places.set(key, { id, threadId, seq });
  }
  return places;
}
