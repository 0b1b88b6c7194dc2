import { sql } from "kysely";
import type { Store } from "../store.ts";

/** With the pages that point to them, these must fit in the room of the reserve. */
const pagesPerStep = 256;

/**
 * Gives the room of deleted rows back to the disk. Each page that moves passes through the log, so one long vacuum could
 * need as much room as it frees. Short steps, each folded into the database, work on a disk that is nearly full.
 */
export async function shrinkDatabase({ db, dialect }: Pick<Store, "db" | "dialect">): Promise<void> {
  if (dialect !== "sqlite") return;
  const freePages = async () =>
    (await sql<{ freelist_count: number }>`pragma freelist_count`.execute(db)).rows[0]?.freelist_count ?? 0;
  // The count is taken once, so that this ends even while others delete more, or where the file cannot shrink.
  for (let left = await freePages(); left > 0; left -= pagesPerStep) {
    await sql`pragma incremental_vacuum(${sql.lit(pagesPerStep)})`.execute(db);
    await sql`pragma wal_checkpoint(passive)`.execute(db);
  }
  await sql`pragma wal_checkpoint(truncate)`.execute(db);
}
