import type { CompactionBody, Entry, UserBody } from "../entries.ts";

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
