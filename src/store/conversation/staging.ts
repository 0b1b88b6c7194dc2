// An import is too long for one transaction, so it writes its entries in many, to threads that no session owns yet.
// The last transaction hands them over. Until then nothing shows them, and only their importer's death frees them.
import { columnHasKind, type Resource } from "../coordination/resources.ts";
import { updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";

const entriesPerDelete = 500;

/** A condition on `threads`. In place of a session's id, a staged thread has the name of its importer's lease. */
export const isStaged = columnHasKind("threads.session_id", "import");

export async function handOverStaged(tx: Db, owner: Resource, sessionId: string): Promise<void> {
  await updateRows(tx, "threads", { session_id: owner }, { session_id: sessionId });
}

/** Deletes what `owner` has staged, a little at a time. The caller holds the lease of that name. */
export async function dropStaged(db: Db, owner: Resource): Promise<void> {
  const threads = db.selectFrom("threads").select("id").where("session_id", "=", owner);
  const some = db.selectFrom("entries").select("number").where("thread_id", "in", threads).limit(entriesPerDelete);
  while ((await db.deleteFrom("entries").where("number", "in", some).executeTakeFirst()).numDeletedRows > 0n);
  await db.deleteFrom("threads").where("session_id", "=", owner).execute();
}

/** Deletes what imports that were killed have left. */
export async function dropAbandonedImports({ db, leases }: Store): Promise<void> {
  const staged = db.selectFrom("threads").select("session_id").distinct().where(isStaged);
  for (const { session_id: owner } of await staged.$narrowType<{ session_id: Resource }>().execute()) {
    await using lease = await leases.tryAcquire(owner);
    if (lease) await dropStaged(db, owner);
  }
}
