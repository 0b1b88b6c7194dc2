import type { CompactionBody, Entry, UserBody } from "../entries.ts";
import { cutHere } from "../repair/wording.ts";

/** The part of a thread that a model is sent. */
export interface ModelContext {
  /** The latest compaction, whose summary stands for everything before `start`. */
  readonly compaction: Entry<CompactionBody> | undefined;
  /** What the user sent in that compaction's run, before `start`. These prompts are still sent word for word. */
  readonly prompts: readonly Entry<UserBody>[];
  /** The index of the first entry that is sent as it is. */
  readonly start: number;
}

export function contextOf(entries: readonly Entry[]): ModelContext {
  const compaction = entries.findLast((entry) => entry.kind === "compaction");
  if (!compaction) return { compaction, prompts: [], start: 0 };
  const keptFrom = Math.min(compaction.keptFrom, compaction.seq);
  const start = entries.findIndex((entry) => entry.seq >= keptFrom);
  return { compaction, prompts: promptsOf(entries.slice(0, start), compaction.runId), start };
}

/** A run's prompt, and any message that was steered into it. */
export function promptsOf(entries: readonly Entry[], runId: string | null): Entry<UserBody>[] {
  if (runId === null) return [];
  return entries.filter((entry) => entry.kind === "user").filter((entry) => entry.runId === runId);
}

/** How far a thread had been read, so that a fold over it can continue from there. */
export interface Bookmark {
  readonly count: number;
  readonly lastId: string | undefined;
}

export const bookmarkOf = (entries: readonly Entry[]): Bookmark => ({
  count: entries.length,
  lastId: entries.at(-1)?.id,
});

/** Whether the context at `bookmark` is still the start of this one: the thread grew, and was not compacted. */
export const hasOnlyGrown = (entries: readonly Entry[], bookmark: Bookmark): boolean =>
  entries[bookmark.count - 1]?.id === bookmark.lastId &&
  entries.slice(bookmark.count).every((entry) => entry.kind !== "compaction");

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
