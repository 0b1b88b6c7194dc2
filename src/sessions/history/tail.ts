import type { Entry, QuestionBody, ToolCall } from "../../core/entries.ts";
import { foldThread } from "../../core/fold.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";

/** The entries from the latest reply on, which hold every open call. The cost does not grow with the thread. */
export async function tailOf(db: Db, threadId: string, upTo?: number): Promise<Entry[]> {
  for (let last = 8; ; last *= 4) {
    const entries = await readEntries(db, threadId, { upTo, last });
    const start = entries.findLastIndex(({ kind }) => kind === "assistant");
    if (start >= 0 || entries.length < last) return entries.slice(Math.max(0, start));
  }
}

export interface OpenQuestion {
  readonly question: Entry<QuestionBody>;
  readonly call: ToolCall;
}

export const openQuestions = async (db: Db, threadId: string): Promise<OpenQuestion[]> =>
  foldThread(threadId, await tailOf(db, threadId)).openCalls.flatMap(({ question, call }) =>
    question ? { question, call } : [],
  );
