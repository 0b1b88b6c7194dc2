// Notices report what a client's agent did not see happen. A model reads that in the thread, but a client only gets it
// along with a tool's result.
import { type Entry, isMessageForClient } from "../../core/entries.ts";
import { fromOffshoot } from "../../core/repair/wording.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";

/** How far to look back when no entry marks where the last notices ended. */
const recentEntries = 50;

/** This note exists only so that the session's first files have an entry. */
export const openingNote = "The session begins here.";

export class PendingNotices {
  readonly #db: Db;
  #pending: string[] = [];
  #threadId: string;
  #seq: number;
  #collectedAt = Date.now();

  private constructor(db: Db, threadId: string, seq: number) {
    this.#db = db;
    this.#threadId = threadId;
    this.#seq = seq;
  }

  /** Starts after the session's last reply or call, since an earlier server may not have passed on what followed it. */
  static async of(db: Db, { threadId }: SessionRecord): Promise<PendingNotices> {
    const entries = await readEntries(db, threadId, { last: recentEntries });
    const reply = entries.findLast(({ kind }) => kind === "assistant");
    const notices = new PendingNotices(db, threadId, reply?.seq ?? 0);
    const result = reply && entries.find(({ kind, seq }) => kind === "tool_result" && seq > reply.seq);
    if (result?.kind === "tool_result" && result.status === "interrupted")
      notices.add(`The last call on this branch, to ${result.tool}, was cut off. Its result was:\n${result.text}`);
    return notices;
  }

  add(text: string): void {
    this.#pending.push(fromOffshoot(text));
  }

  /** Reads the session's new entries. With `isByClient` the client caused them, so only a person's messages count. */
  async collect({ threadId }: SessionRecord, { isByClient = false } = {}): Promise<void> {
    const [since, wasRewound] = [this.#collectedAt, threadId !== this.#threadId];
    this.#collectedAt = Date.now();
    const entries = await readEntries(this.#db, threadId, wasRewound ? { last: recentEntries } : { after: this.#seq });
    this.#threadId = threadId;
    this.#seq = entries.at(-1)?.seq ?? (wasRewound ? 0 : this.#seq);
    if (wasRewound && !isByClient)
      this.add("The user has rewound this session, and its files with it. Read them again before you continue.");
    for (const entry of entries) {
      const text = noticeOf(entry, isByClient);
      if (text && (!wasRewound || entry.createdAt >= since)) this.add(text);
    }
  }

  take(): string[] {
    return this.#pending.splice(0);
  }
}

function noticeOf(entry: Entry, isByClient: boolean): string | undefined {
  if (entry.kind === "user" && isMessageForClient(entry)) {
    const files = entry.attachments ? "\n(The files that came with it cannot be passed on.)" : "";
    return `The user has sent you a message:\n${entry.text}${files}`;
  }
  return entry.kind === "note" && !isByClient && !entry.repeated && entry.text !== openingNote ? entry.text : undefined;
}
