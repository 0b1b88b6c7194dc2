// The threads that only erased sessions needed, and the entries of theirs that no fork inherits.
import { sql } from "kysely";
import { isStaged } from "../conversation/staging.ts";
import { updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

/**
 * Each thread that has no session, with the last of its entries that a fork inherits, or 0. The removed sessions in
 * `erasing` count as gone already.
 */
export async function orphanThreads(db: Db, erasing: ReadonlySet<string> = new Set()): Promise<Map<string, number>> {
  const hasOwner = sql<boolean>`${isStaged}
    or exists (select 1 from sessions where sessions.id = threads.session_id)
    or exists (select 1 from removed where removed.id = threads.session_id)`;
  const threads = await db
    .selectFrom("threads")
    .select(["id", "parent_id", "fork_seq", "session_id", hasOwner.as("has_owner")])
    .execute();
  const needed = new Set(threads.filter((thread) => thread.has_owner && !erasing.has(thread.session_id)));
  const orphans = new Map(threads.filter((thread) => !needed.has(thread)).map(({ id }) => [id, 0]));
  const byId = new Map<string | null, (typeof threads)[number]>(threads.map((thread) => [thread.id, thread]));
  // A set's loop also visits what is added to it.
  for (const { parent_id, fork_seq } of needed) {
    const parent = byId.get(parent_id);
    const inherited = parent && orphans.get(parent.id);
    if (!parent || inherited === undefined) continue;
    orphans.set(parent.id, Math.max(inherited, fork_seq));
    needed.add(parent);
  }
  return orphans;
}

export async function pruneThreads(tx: Db): Promise<void> {
  const orphans = await orphanThreads(tx);
  for (const [id, inherited] of orphans) {
    await tx.deleteFrom("entries").where("thread_id", "=", id).where("seq", ">", inherited).execute();
    // No fork inherits the files that a rewind left. A thread that goes must not hold its parent back.
    const unlinked = { left_checkpoint_id: null, parent_id: inherited > 0 ? undefined : null };
    await updateRows(tx, "threads", { id }, unlinked);
  }
  for (const [id, inherited] of orphans)
    if (inherited === 0) await tx.deleteFrom("threads").where("id", "=", id).execute();
}
