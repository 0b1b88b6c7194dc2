// What a transcript holds from before it was recorded, as when the user resumes an old conversation. No files were kept then.
import { callsOf } from "../../core/entries.ts";
import { newId } from "../../core/ids.ts";
import { titleOf } from "../../core/text/text.ts";
import { entriesOf } from "../../formats/entries.ts";
import type { Item, Reading } from "../../formats/format.ts";
import type { Update } from "../../formats/native.ts";
import type { RecordedEntry, RecordedThread } from "./thread.ts";

/**
 * Splits updates into the turns that are over and the rest. What the agent went back over is left out, and a jump to
 * something earlier than all of them comes `first`.
 */
export function splitPast(updates: readonly Update[]): { first: Update[]; past: Reading[]; rest: Reading[] } {
  let first: Update[] = [];
  const readings: Reading[] = [];
  for (const update of updates) {
    if (!("backTo" in update)) {
      readings.push(update);
      continue;
    }
    const above = new Set(update.backTo);
    readings.length = readings.findLastIndex(({ key }) => above.has(key)) + 1;
    if (readings.length === 0) first = [update];
  }
  const endsTurn = ({ item }: Reading) =>
    item.kind === "end" || (item.kind === "assistant" && callsOf(item).length === 0);
  const length = readings.findLastIndex(endsTurn) + 1;
  return { first, past: readings.slice(0, length), rest: readings.slice(length) };
}

/** Writes them in one transaction, since the agent waits. */
export async function writePast(thread: RecordedThread, past: readonly Reading[]): Promise<void> {
  const byKey = new Map(past.map(({ key, rows }) => [key, { key, rows }]));
  const items = past.flatMap(({ item, key }): Item[] => [
    { kind: "mark", name: key },
    { ...item, key },
  ]);
  const { session, state } = thread.journal;
  const entries: RecordedEntry[] = [];
  let runId: string | null = null;
  for await (const { body, key = "" } of entriesOf(items, thread.conversion)) {
    if (body.kind === "user") runId = newId();
    const head = { checkpointId: null, runId, source: byKey.get(key) };
    if (body.kind === "compaction")
      entries.push({ ...body, ...head, runId: null, keptFrom: state.seq + body.keptFrom });
    else if (body.kind !== "assistant") entries.push({ ...body, ...head });
    else entries.push({ ...body, ...head, outside: callsOf(body).length > 0 ? "unfinished" : "finished" });
  }
  const prompt = entries.find((entry) => entry.kind === "user")?.text ?? "";
  await thread.append(entries, { session: { title: session.title || titleOf(await thread.masked(prompt)) } });
}
