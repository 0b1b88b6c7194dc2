import type { Entry } from "../../core/entries.ts";
import { chainOf, readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";

/** Where a reader goes on from after a rewind: the last entry that it has had, and that `threadId` has too. */
export async function lastShared(
  db: Db,
  had: Pick<Entry, "threadId" | "seq">,
  threadId: string,
): Promise<Entry | undefined> {
  const ours = new Map((await chainOf(db, threadId)).map(({ id, lastSeq }) => [id, lastSeq]));
  const common = (await chainOf(db, had.threadId)).find(({ id }) => ours.has(id));
  const upTo = common ? Math.min(had.seq, common.lastSeq, ours.get(common.id) ?? 0) : 0;
  return (await readEntries(db, threadId, { upTo, last: 1 }))[0];
}
