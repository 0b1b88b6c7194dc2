import { sql } from "kysely";
import type { Db } from "./schema.ts";
import { isStaged } from "./staging.ts";

/** Deletes what only removed sessions needed: their threads, and the entries of theirs that no fork inherits. */
export async function pruneThreads(tx: Db): Promise<void> {
  const isOrphan = sql<boolean>`not exists (select 1 from sessions where sessions.id = threads.session_id)
    and not ${isStaged}`;
  for (let again = true; again; ) {
    again = false;
    for (const { id } of await tx.selectFrom("threads").select("id").where(isOrphan).execute()) {
      const children = await tx.selectFrom("threads").select("fork_seq").where("parent_id", "=", id).execute();
      const inherited = children.reduce((most, child) => Math.max(most, child.fork_seq), 0);
      await tx.deleteFrom("entries").where("thread_id", "=", id).where("seq", ">", inherited).execute();
      if (children.length > 0) continue;
      await tx.deleteFrom("threads").where("id", "=", id).execute();
      again = true; // Its parent may now have no child either.
    }
  }
}
