// An import is too long for one transaction, so it writes its entries in many, to threads that no session owns yet.
// The last transaction hands them over. Until then nothing shows them, and only their importer's death frees them.
import { sql } from "kysely";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";

const prefix = "import:";
const entriesPerDelete = 500;

/** What staged threads have in place of a session's id. It is also the name of the lease that their writer holds. */
export const stagingOwner = (repositoryId: string): string => prefix + repositoryId;

/** A condition on `threads`. */
export const isStaged = sql<boolean>`threads.session_id like ${sql.lit(`${prefix}%`)}`;

export async function handOverStaged(tx: Db, owner: string, sessionId: string): Promise<void> {
  await tx.updateTable("threads").set({ session_id: sessionId }).where("session_id", "=", owner).execute();
}

/** Deletes what `owner` has staged, a little at a time. The caller holds the lease of that name. */
export async function dropStaged(db: Db, owner: string): Promise<void> {
  const threads = db.selectFrom("threads").select("id").where("session_id", "=", owner);
  const some = db.selectFrom("entries").select("number").where("thread_id", "in", threads).limit(entriesPerDelete);
  while ((await db.deleteFrom("entries").where("number", "in", some).executeTakeFirst()).numDeletedRows > 0n);
  await db.deleteFrom("threads").where("session_id", "=", owner).execute();
}

/** Deletes what imports that were killed have left. */
export async function dropAbandonedImports({ db, leases }: Store): Promise<void> {
  const owners = await db.selectFrom("threads").select("session_id").distinct().where(isStaged).execute();
  for (const { session_id: owner } of owners) {
    await using lease = await leases.tryAcquire(owner);
    if (lease) await dropStaged(db, owner);
  }
}
