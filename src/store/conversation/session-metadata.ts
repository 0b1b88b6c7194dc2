// The index by which sessions are found from their metadata. It has a row for each key, with a digest of the key and its
// value, so any JSON of any size compares alike on both databases, and none of it goes into a query.
import { hash } from "node:crypto";
import { groupsOf } from "../../core/groups.ts";
import type { Settings } from "../../core/settings.ts";
import { isObject } from "../../core/text/json.ts";
import type { Db } from "../db/schema.ts";

const withSortedKeys = (_: string, value: unknown) =>
  isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

/** One digest for each key. This is a stored format. */
export const digestsOf = (metadata: Settings["metadata"]): string[] =>
  Object.entries(metadata ?? {}).map((pair) => hash("sha256", JSON.stringify(pair, withSortedKeys)).slice(0, 32));

interface Indexed {
  readonly id: string;
  readonly createdAt: number;
  readonly settings: Settings;
}

/** For a session whose row has just been inserted. */
export async function indexMetadata(tx: Db, { id, createdAt, settings }: Indexed): Promise<void> {
  const rows = digestsOf(settings.metadata).map((digest) => ({ digest, created_at: createdAt, session_id: id }));
  for (const group of groupsOf(rows, 500)) await tx.insertInto("session_metadata").values(group).execute();
}

export async function reindexMetadata(tx: Db, session: Indexed): Promise<void> {
  await tx.deleteFrom("session_metadata").where("session_id", "=", session.id).execute();
  await indexMetadata(tx, session);
}

/** Indexes the sessions of a store from before this index. */
export async function indexAllMetadata(tx: Db): Promise<void> {
  const query = tx.selectFrom("sessions").select(["id", "created_at", "settings"]).orderBy("id").limit(500);
  for (let after: string | undefined = ""; after !== undefined; ) {
    const rows = await query.where("id", ">", after).execute();
    for (const { id, created_at, settings } of rows)
      await indexMetadata(tx, { id, createdAt: created_at, settings: JSON.parse(settings) });
    after = rows.at(-1)?.id;
  }
}
