import { callsOf, type Entry, originOf } from "../../core/entries.ts";
import { entryAt } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";

/** Returns a warning unless the files of `entry` are exactly those of its moment. */
export async function approximateWarnings(db: Db, entry: Entry | undefined): Promise<string[]> {
  let source = entry;
  while (source && inheritsFiles(source)) {
    const earlier = await entryAt(db, source.threadId, source.seq - 1);
    source = earlier?.checkpointId === source.checkpointId ? earlier : undefined;
  }
  return source && "approximate" in source
    ? ["The outside agent did not wait for that entry's checkpoint, so the files may hold some of what it did next."]
    : [];
}

/** An outside agent's calls, and the results of those that only read, have the checkpoint of the entry before. */
function inheritsFiles(entry: Entry): boolean {
  if (entry.kind === "assistant") return originOf(entry) === "recorded" && callsOf(entry).length > 0;
  return entry.kind === "tool_result" && !entry.approximate && entry.status !== "interrupted";
}
