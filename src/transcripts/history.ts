import type { Entry } from "../core/entries.ts";
import { chainOf, entryAt, readEntries } from "../store/conversation/threads.ts";
import type { Db } from "../store/db/schema.ts";

const pageSize = 200;

/** A thread's entries from after one `seq` up to another. Only a page of them is in memory at a time. */
export async function* pagedEntries(db: Db, threadId: string, after: number, upTo: number): AsyncGenerator<Entry> {
  for (let from = after; from < upTo; from += pageSize)
    yield* await readEntries(db, threadId, { after: from, upTo: Math.min(from + pageSize, upTo) });
}

/** Each entry that leads to one of `tips`, once, after its parent and with that parent's id. */
export async function* entriesUpTo(db: Db, tips: readonly Entry[]): AsyncGenerator<[Entry, parent: string | null]> {
  /** For each thread, the last of its entries that has been given. */
  const given = new Map<string, number>();
  for (const tip of tips) {
    let start = 0;
    for (const { id, lastSeq } of await chainOf(db, tip.threadId))
      start = Math.max(start, Math.min(given.get(id) ?? 0, lastSeq, tip.seq));
    let parent = (await entryAt(db, tip.threadId, start))?.id ?? null;
    for await (const entry of pagedEntries(db, tip.threadId, start, tip.seq)) {
      yield [entry, parent];
      given.set(entry.threadId, entry.seq);
      parent = entry.id;
    }
  }
}
