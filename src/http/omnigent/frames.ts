// A session's updates as omnigent's clients read them: in items and responses.
import { callsOf, type Entry, textOf } from "../../core/entries.ts";
import { failureFor } from "../../core/errors.ts";
import type { Reader } from "../../core/hints/phrase.ts";
import { tailOf } from "../../sessions/history/tail.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { isForClient } from "../../tools/client.ts";
import { seconds } from "../routing/snake.ts";
import type { StreamMessage } from "../routing/sse.ts";
import { eventIdOf, type StreamStart, type Update } from "../sessions/updates.ts";
import type { Session } from "../sessions/wire/sessions.ts";
import { elicitationOf } from "./elicitations.ts";
import { flatten, ItemMaker, sourceOf } from "./items.ts";
import type { Item, ItemFrame } from "./wire.ts";

export async function* itemFrames(
  db: Db,
  session: SessionRecord,
  start: StreamStart,
  batches: AsyncIterable<Update[]>,
  reader: Reader,
): AsyncGenerator<StreamMessage<ItemFrame>[], void> {
  const translator = new Translator(db, session, start.skip, reader);
  translator.continueFrom(await tailOf(db, start.threadId, start.seq));
  for await (const updates of batches) {
    const batch: StreamMessage<ItemFrame>[] = [];
    for (const update of updates) batch.push(...(await translator.framesOf(update)));
    yield batch;
  }
}

/** Whether the entry says something about where its run stands. */
const isStep = (entry: Entry) =>
  entry.kind === "note" ? entry.retry === true : entry.kind !== "custom" && entry.kind !== "compaction";

const done = (item: Item): ItemFrame => ({ type: "response.output_item.done", item: flatten(item) });
const unstored = (...frames: ItemFrame[]): StreamMessage<ItemFrame>[] => frames.map((frame) => ({ frame }));

class Translator {
  readonly #db: Db;
  readonly #sessionId: string;
  readonly #reader: Reader;
  #items: ItemMaker;
  #skip: number;
  #status: Session["status"] = "idle";
  #runId: string | null = null;
  /** Call index to the id of the question that is open about it. */
  readonly #asked = new Map<number, string>();
  /** The text of the reply under way, as far as it has been sent. */
  #streamed = "";

  constructor(db: Db, { id, settings }: SessionRecord, skip: number, reader: Reader) {
    this.#db = db;
    this.#sessionId = id;
    this.#items = new ItemMaker(db, settings.agent.name, []);
    this.#skip = skip;
    this.#reader = reader;
  }

  continueFrom(tail: readonly Entry[]): void {
    this.#items = new ItemMaker(this.#db, this.#items.model, tail);
    this.#runId = tail.findLast(isStep)?.runId ?? null;
    this.#asked.clear();
    for (const entry of tail) this.#questionFrames(entry);
  }

  async framesOf(update: Update): Promise<StreamMessage<ItemFrame>[]> {
    switch (update.type) {
      case "entry":
        return this.#entry(update.entry);
      case "session":
        this.#items.model = update.session.agent_name;
        return this.#statusIs(update.session.status);
      case "rewound": {
        const { last } = update;
        this.#skip = 0;
        this.continueFrom(last ? await tailOf(this.#db, last.threadId, last.seq) : []);
        return [{ frame: { type: "session.rewound", seq: last?.seq ?? 0 }, id: eventIdOf(last) }];
      }
      case "text":
        this.#streamed += update.delta;
        return unstored({ type: "response.output_text.delta", delta: update.delta });
      case "reasoning":
        return unstored({ type: "response.reasoning_text.delta", delta: update.delta });
      case "tool_output": {
        const call_id = this.#items.call(update.callIndex)?.data.call_id ?? "";
        return unstored({ type: "response.function_call_output.delta", call_id, delta: update.delta });
      }
      case "retry": {
        const { attempt, maxAttempts: max_attempts, delayMs, reason } = update;
        const error = { code: "model_failed", message: reason };
        this.#streamed = "";
        const delay_seconds = delayMs / 1000;
        return unstored({ type: "response.retry", source: "llm", error, attempt, max_attempts, delay_seconds });
      }
      case "tool_input":
      case "tool_start":
      case "notice":
      case "removed":
        return [];
    }
  }

  #statusIs(status: Session["status"]): StreamMessage<ItemFrame>[] {
    if (status === this.#status) return [];
    this.#status = status;
    return unstored({ type: "session.status", conversation_id: this.#sessionId, status });
  }

  /** An entry always has the same frames, so an id can say how many of them a client has had. */
  async #entry(entry: Entry): Promise<StreamMessage<ItemFrame>[]> {
    const skip = this.#skip;
    this.#skip = 0;
    // A quick run can be over before its status is read.
    const before = entry.kind === "user" ? this.#statusIs("running") : [];
    if (entry.kind === "assistant" && skip === 0) before.push(...this.#restOfText(textOf(entry)));
    if (entry.kind === "assistant" || entry.kind === "end") this.#streamed = "";
    const frames = await this.#storedFrames(entry);
    const idOf = (index: number) => eventIdOf(entry) + (index < frames.length - 1 ? `:${index + 1}` : "");
    return [...before, ...frames.map((frame, index) => ({ frame, id: idOf(index) })).slice(skip)];
  }

  /** The text that no delta has sent: with a provider that sends none, a run in another process, or a replay. */
  #restOfText(text: string): StreamMessage<ItemFrame>[] {
    const delta = text.startsWith(this.#streamed) ? text.slice(this.#streamed.length) : "";
    return delta ? unstored({ type: "response.output_text.delta", delta }) : [];
  }

  async #storedFrames(entry: Entry): Promise<ItemFrame[]> {
    const items = await this.#items.itemsOf(entry);
    const response = <Status extends string>(status: Status) => ({
      id: entry.runId ?? entry.id,
      status,
      model: this.#items.model,
      created_at: seconds(entry.createdAt),
    });
    const frames = this.#questionFrames(entry);
    if (entry.kind === "user")
      for (const { id, type, data } of items)
        frames.push({ type: "session.input.consumed", data: { item_id: id, type, data } });
    if (isStep(entry) && entry.runId !== this.#runId) {
      this.#runId = entry.runId;
      for (const type of ["response.created", "response.in_progress"] as const)
        frames.push({ type, response: response("in_progress") });
    }
    if (entry.kind !== "user") frames.push(...items.map(done));
    if (entry.kind === "assistant" && callsOf(entry).length === 0 && !(await this.#continuesAfter(entry)))
      frames.push({ type: "response.completed", response: response("completed") });
    if (entry.kind !== "end") return frames;
    if (entry.status === "stopped") {
      frames.push({ type: "session.interrupted", data: { requested_at: seconds(entry.createdAt) } });
      return [...frames, { type: "response.cancelled", response: response("cancelled") }];
    }
    const error = entry.error ? failureFor(this.#reader, entry.error) : { code: entry.status, message: textOf(entry) };
    frames.push({ type: "response.error", source: sourceOf(error.code), error });
    return [...frames, { type: "response.failed", response: { ...response("failed"), error } }];
  }

  #questionFrames(entry: Entry): ItemFrame[] {
    if (!("callIndex" in entry)) return [];
    if (entry.kind !== "question") {
      const elicitation_id = this.#asked.get(entry.callIndex);
      this.#asked.delete(entry.callIndex);
      return elicitation_id ? [{ type: "response.elicitation_resolved", elicitation_id }] : [];
    }
    const call = isForClient(entry) && this.#items.call(entry.callIndex);
    if (call) return [done({ ...call, status: "action_required" })];
    this.#asked.set(entry.callIndex, entry.id);
    return [elicitationOf(entry)];
  }

  /** A message that steers can come in time to join a run, and too late for what was to be its last reply. */
  async #continuesAfter({ runId, threadId, seq }: Entry): Promise<boolean> {
    const inbox = await readInbox(this.#db, this.#sessionId);
    if (inbox.some((row) => row.runId === runId && row.input.kind === "prompt")) return true;
    const later = await readEntries(this.#db, threadId, { after: seq, upTo: seq + 16 });
    return later.find(isStep)?.runId === runId;
  }
}
