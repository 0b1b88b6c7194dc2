// What a client's agent did not see happen. A model reads it in the thread; a client has to be told, with a result.
import type { Entry } from "../../core/entries.ts";
import { fromOffshoot } from "../../core/repair/wording.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";

/** How far back to look where there is no entry to go on from. */
const recent = 50;

/** It is there only so that the first files have an entry. */
export const openingNote = "The session begins here.";

export class PendingNotices {
  readonly #db: Db;
  #waiting: string[] = [];
  #threadId: string;
  #seq: number;
  #lookedAt = Date.now();

  private constructor(db: Db, threadId: string, seq: number) {
    this.#db = db;
    this.#threadId = threadId;
    this.#seq = seq;
  }

  /** All that came after the session's last call or reply, since the server of that time may not have passed it on. */
  static async of(db: Db, { threadId }: SessionRecord): Promise<PendingNotices> {
    const entries = await readEntries(db, threadId, { last: recent });
    const reply = entries.findLast(({ kind }) => kind === "assistant");
    const news = new PendingNotices(db, threadId, reply?.seq ?? 0);
    const result = reply && entries.find(({ kind, seq }) => kind === "tool_result" && seq > reply.seq);
    if (result?.kind === "tool_result" && result.status === "interrupted")
      news.add(`The last call on this branch, to ${result.tool}, was cut off. Its result was:\n${result.text}`);
    return news;
  }

  add(text: string): void {
    this.#waiting.push(fromOffshoot(text));
  }

  /** Reads on in the session. With `isOwnDoing`, only a person's messages are news. */
  async gather({ threadId }: SessionRecord, { isOwnDoing = false } = {}): Promise<void> {
    const [since, wasRewound] = [this.#lookedAt, threadId !== this.#threadId];
    this.#lookedAt = Date.now();
    const entries = await readEntries(this.#db, threadId, wasRewound ? { last: recent } : { after: this.#seq });
    this.#threadId = threadId;
    this.#seq = entries.at(-1)?.seq ?? (wasRewound ? 0 : this.#seq);
    if (wasRewound && !isOwnDoing)
      this.add("The user has rewound this session, and its files with it. Read them again before you go on.");
    for (const entry of entries) {
      const text = newsIn(entry, isOwnDoing);
      if (text && (!wasRewound || entry.createdAt >= since)) this.add(text);
    }
  }

  take(): string[] {
    return this.#waiting.splice(0);
  }
}

function newsIn(entry: Entry, isOwnDoing: boolean): string | undefined {
  if (entry.kind === "user" && entry.forClient) {
    const files = entry.attachments ? "\n(The files that came with it cannot be passed on.)" : "";
    return `The user has sent you a message:\n${entry.text}${files}`;
  }
  return entry.kind === "note" && !isOwnDoing && !entry.repeated && entry.text !== openingNote ? entry.text : undefined;
}
