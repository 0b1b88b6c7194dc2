import { callsOf, type Entry, isFinalReply } from "../../core/entries.ts";
import type { Reading } from "../../formats/format.ts";

/**
 * ACP groups a turn's calls in its own way. So rows and entries are paired only where both have had the results of all
 * the same calls, and at the end of a turn that has finished.
 */
export function* spansOf(
  readings: readonly Reading[],
  entries: readonly Entry[],
): Generator<{ last: Entry; span: Reading[] }> {
  /** For each call, the entry at which it and the others of its reply had all had their results. */
  const settledAt = new Map<string, Entry>();
  const callsAt = new Map<Entry, string[]>();
  let [ids, open]: [string[], number] = [[], 0];
  for (const entry of entries) {
    if (entry.kind === "assistant") [ids, open] = [callsOf(entry).map(({ id }) => id), callsOf(entry).length];
    if (entry.kind !== "tool_result" || --open !== 0) continue;
    callsAt.set(entry, ids);
    for (const id of ids) settledAt.set(id, entry);
  }

  let [span, called, unanswered]: [Reading[], string[], number] = [[], [], 0];
  let lastSeq = 0;
  for (const reading of readings) {
    const { item } = reading;
    span.push(reading);
    const calls = item.kind === "assistant" ? callsOf(item).map(({ id }) => id) : [];
    called.push(...calls);
    unanswered += calls.length - Number(item.kind === "result");
    const ends = item.kind === "result" && unanswered === 0 ? called.map((id) => settledAt.get(id)) : [];
    const [last] = ends.toSorted((a, b) => (b?.seq ?? 0) - (a?.seq ?? 0));
    if (!last || last.seq <= lastSeq || ends.includes(undefined)) continue;
    // An entry that also holds a later call would lose that call to these rows.
    if (!callsAt.get(last)?.every((id) => called.includes(id))) continue;
    yield { last, span };
    [span, called, lastSeq] = [[], [], last.seq];
  }
  const last = entries.findLast(({ kind }) => kind === "assistant");
  const isFinished = last?.kind === "assistant" && isFinalReply(last) && span.at(-1)?.item.kind === "assistant";
  if (isFinished && unanswered === 0) yield { last, span };
}
