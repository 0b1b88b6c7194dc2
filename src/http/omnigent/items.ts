import { type AssistantBody, callsOf, type Entry, textOf, type UserBody } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import type { InboxRow, PromptInput } from "../../core/inbox.ts";
import { clip } from "../../core/text/text.ts";
import { tailOf } from "../../sessions/history/tail.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt, getEntry, readEntries } from "../../store/conversation/threads.ts";
import { fileIdOf } from "../../store/conversation/uploads.ts";
import type { Db } from "../../store/db/schema.ts";
import { paginate, unknownCursor } from "../routing/paging.ts";
import { seconds } from "../routing/snake.ts";
import type { Page, PageQuery } from "../routing/wire.ts";
import { queuedPrompts } from "../sessions/entries.ts";
import type { Content, FlatItem, Item } from "./wire.ts";

type Part<Each = Item> = Each extends Item ? Pick<Each, "type" | "data"> : never;

/** An entry's first item has its id, and the others have a number after that. */
export const entryIdOf = (itemId: string): string => itemId.replace(/_\d+$/, "");

export const flatten = ({ data, ...head }: Item): FlatItem => ({ ...head, ...data }) as FlatItem;

function promptPart({ text, attachments = [] }: UserBody): Part {
  const files = attachments.map(
    (file): Content => ({
      type: file.mediaType.startsWith("image/") ? "input_image" : "input_file",
      file_id: fileIdOf(file),
      filename: file.name,
    }),
  );
  return { type: "message", data: { role: "user", content: text ? [{ type: "input_text", text }, ...files] : files } };
}

/** Makes items of a thread's entries. They must come in order, since a result takes its call's id from its reply. */
export class ItemMaker {
  /** The agent's name. */
  model: string;
  readonly #db: Db;
  #reply: Entry<AssistantBody> | undefined;

  /** `before` is the tail of what comes before the first entry that it will be given. */
  constructor(db: Db, model: string, before: readonly Entry[]) {
    this.#db = db;
    this.model = model;
    this.#reply = before.find((entry) => entry.kind === "assistant");
  }

  /** The item of one of the latest reply's calls. */
  call(index: number): Extract<Item, { type: "function_call" }> | undefined {
    const items = this.#reply ? toItems(this.#reply, this.#replyParts(this.#reply)) : [];
    return items.filter((item) => item.type === "function_call")[index];
  }

  async itemsOf(entry: Entry): Promise<Item[]> {
    if (entry.kind === "assistant") this.#reply = entry;
    return toItems(entry, await this.#partsOf(entry));
  }

  async #partsOf(entry: Entry): Promise<Part[]> {
    switch (entry.kind) {
      case "user":
        return [promptPart(entry)];
      case "assistant":
        return this.#replyParts(entry);
      case "tool_result": {
        const call_id = (this.#reply && callsOf(this.#reply)[entry.callIndex]?.id) ?? "";
        return [{ type: "function_call_output", data: { call_id, output: entry.text } }];
      }
      case "compaction": {
        const last_item_id = (await entryAt(this.#db, entry.threadId, entry.keptFrom - 1))?.id ?? "";
        const data = { summary: entry.text, last_item_id, token_count: entry.usage.outputTokens };
        return [{ type: "compaction", data }];
      }
      case "end": {
        if (entry.status === "stopped") return [promptPart({ kind: "user", text: "[The run was interrupted.]" })];
        const code = entry.error?.code ?? entry.status;
        return [{ type: "error", data: { source: sourceOf(code), code, message: textOf(entry) } }];
      }
      case "question":
      case "approval":
      case "note":
      case "custom":
        return [];
    }
  }

  #replyParts(reply: AssistantBody): Part[] {
    const { model } = this;
    const [text, calls] = [textOf(reply), callsOf(reply)];
    const summary = reply.parts.flatMap((part) =>
      part.type === "reasoning" && part.text ? { type: "summary_text" as const, text: part.text } : [],
    );
    const parts: Part[] = summary.length > 0 ? [{ type: "reasoning", data: { summary, model } }] : [];
    if (text || calls.length === 0)
      parts.push({ type: "message", data: { role: "assistant", content: [{ type: "output_text", text }], model } });
    for (const { id, name, input } of calls)
      parts.push({ type: "function_call", data: { name, arguments: input, call_id: id, model } });
    return parts;
  }
}

export const sourceOf = (code: string): string => (/^(model|context)_/.test(code) ? "llm" : "execution");

const toItems = ({ id, runId, createdAt }: Pick<Entry, "id" | "runId" | "createdAt">, parts: readonly Part[]): Item[] =>
  parts.map((part, index) => ({
    id: index === 0 ? id : `${id}_${index}`,
    status: "completed",
    response_id: runId ?? id,
    created_at: seconds(createdAt),
    ...part,
  }));

/** The id of the last entry of a response. */
export async function endOfResponse(db: Db, { name, threadId }: SessionRecord, responseId: string): Promise<string> {
  const last = (await readEntries(db, threadId)).findLast(({ id, runId }) => (runId ?? id) === responseId);
  if (last) return last.id;
  const message = `${name} has no response '${clip(responseId, 80)}'.`;
  throw badInput(message, "Give the response_id of one of its items.");
}

/** The newest 100 items, oldest first. */
export const latestItems = async (db: Db, session: SessionRecord): Promise<Item[]> =>
  (await pageOfItems(db, session, { order: "desc", limit: 100 })).data.reverse();

/** One page, for which only the entries around it are read. Queued prompts come after the last entry. */
export async function pageOfItems(db: Db, session: SessionRecord, query: PageQuery): Promise<Page<Item>> {
  const { threadId, settings, updatedAt } = session;
  const inbox = await readInbox(db, session.id);
  const queuedItems = ({ entryId, runId, input }: InboxRow<PromptInput>) =>
    toItems({ id: entryId, runId, createdAt: updatedAt }, [promptPart(input.message)]);
  async function seqOf(cursor: string): Promise<number> {
    const entry = await getEntry(db, entryIdOf(cursor));
    if (entry && (await entryAt(db, threadId, entry.seq))?.id === entry.id) return entry.seq;
    if (inbox.some(({ entryId }) => entryId === cursor)) return Infinity;
    throw unknownCursor(cursor);
  }

  // The page starts at one cursor, and may be cut short by the other.
  const [near, far] = query.after ? [query.after, query.before] : [query.before];
  const [nearSeq, farSeq] = [near ? await seqOf(near) : undefined, far ? await seqOf(far) : undefined];
  const isForward = (query.order === "asc") === Boolean(query.after || !query.before);
  const start = nearSeq ?? (isForward ? 1 : Infinity);
  for (let size = query.limit + 2; ; size *= 2) {
    const range = isForward ? { after: start - 1, upTo: start - 1 + size } : { upTo: start, last: size };
    const entries = await readEntries(db, threadId, start === Infinity ? { last: isForward ? 0 : size } : range);
    const [first] = entries;
    const maker = new ItemMaker(db, settings.agent.name, first ? await tailOf(db, threadId, first.seq - 1) : []);
    const items: Item[] = [];
    for (const entry of entries) items.push(...(await maker.itemsOf(entry)));
    const isAtEnd = entries.length < size;
    if (isForward ? isAtEnd : start === Infinity) items.push(...queuedPrompts(inbox, entries).flatMap(queuedItems));

    const isPassed = farSeq !== undefined && (isForward ? farSeq < start : farSeq > start);
    const isReached = items.some(({ id }) => id === far);
    const page = paginate(items, far ? { ...query, before: isPassed ? near : isReached ? far : undefined } : query);
    if (page.has_more || isAtEnd || isPassed || isReached) return page;
  }
}
