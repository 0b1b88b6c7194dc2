import type { Entry } from "../entries.ts";
import { cutHere } from "../repair/wording.ts";
import { contextOf } from "./context.ts";

/** The entries that the latest summary does not stand for, as they are sent. */
export function keptEntries(entries: readonly Entry[]): Entry[] {
  const { compaction, start } = contextOf(entries);
  const kept = entries.slice(start);
  if (compaction?.resultBytes === undefined) return kept;
  const { seq, resultBytes } = compaction;
  return kept.map((entry) => (entry.seq < seq ? cutResult(entry, resultBytes) : entry));
}

/** A copy of a long result with only its start and its end. Any other entry is returned unchanged. */
export function cutResult(entry: Entry, mostBytes: number): Entry {
  if (entry.kind !== "tool_result" || Buffer.byteLength(entry.text) <= mostBytes) return entry;
  const bytes = Buffer.from(entry.text);
  const half = Math.max(0, Math.floor((mostBytes - Buffer.byteLength(cutHere(bytes.length))) / 2));
  const isInsideCharacter = (index: number) => ((bytes[index] ?? 0) & 0xc0) === 0x80;
  let [from, to] = [half, bytes.length - half];
  while (isInsideCharacter(from)) from--;
  while (isInsideCharacter(to)) to++;
  return { ...entry, text: bytes.toString("utf8", 0, from) + cutHere(to - from) + bytes.toString("utf8", to) };
}
