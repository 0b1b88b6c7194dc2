import assert from "node:assert";
import { type AssistantBody, callsOf, type EntryBody, type ToolResultBody } from "../../core/entries.ts";
import { allChanged, hasChanges } from "../../core/file-changes.ts";
import { callKey, type OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { isBlank } from "../../core/repair/reply.ts";
import { mapStrings } from "../../core/text/json.ts";
import { clip, listSome, titleOf, wellFormed } from "../../core/text/text.ts";
import { noUsage } from "../../core/usage.ts";
import { statusOf, storedContentOf } from "../../formats/entries.ts";
import type { Block, Item, Reading } from "../../formats/format.ts";
import { maxResultChars } from "../../loop/calls/invoke.ts";
import type { NewEntry } from "../../loop/journal.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import { type EntryPlace, entriesByKey, putAgentRows } from "../../store/conversation/agent-rows.ts";
import { clearIntent, recordIntent } from "../../store/conversation/intents.ts";
import type { HookedCall } from "../../store/conversation/recordings.ts";
import type { SessionChanges } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { packBlob, putBlobs } from "../../store/files/blobs.ts";
import type { HookedAgent } from "../hooks/agents.ts";
import type { CallFiles, CallTracker } from "../hooks/call-tracker.ts";
import { titleOfCall } from "./call-title.ts";
import { isSpoken, type RecordedThread } from "./thread.ts";

type Of<Kind extends Item["kind"]> = Reading & { readonly item: Extract<Item, { kind: Kind }> };

const cutOff =
  "This call was interrupted before it finished, and has not been run again. It may have done part of its work.";
const notRun = "This call was not run, because the turn ended first.";

/** Joins a transcript's words with the checkpoints that its hooks took, and writes the entries. */
export class EntryWriter {
  readonly #thread: RecordedThread;
  readonly #calls: CallTracker;
  readonly #agent: HookedAgent;
  /** What came while calls were open. In a thread, their results come first. */
  #waiting: Reading[] = [];
  #isReplyPartial = false;

  constructor(thread: RecordedThread, calls: CallTracker, agent: HookedAgent) {
    [this.#thread, this.#calls, this.#agent] = [thread, calls, agent];
  }

  /** Whether the agent is in the middle of a turn, as far as the entries say. */
  get isOpen(): boolean {
    const { run, openCalls } = this.#thread.journal.state;
    return run?.phase === "open" || openCalls.length > 0;
  }

  /** `isTurnOver` says that a hook has told of the turn's end, so that no more of a reply will come. */
  async write(reading: Reading, { isTurnOver = false } = {}): Promise<void> {
    const { item } = reading;
    const { openCalls } = this.#thread.journal.state;
    const open = item.kind === "result" && openCalls.find(({ call }) => call.id === item.callId);
    if (open) {
      await this.#writeResult(open, { ...reading, item });
      if (openCalls.length === 1) await this.#writeWaiting();
      return;
    }
    const canWait =
      item.kind === "note" || item.kind === "result" || (item.kind === "assistant" && this.#isReplyPartial);
    if (openCalls.length > 0 && canWait) return void this.#waiting.push(reading);
    await this.closeCalls();

    const isBetweenTurns =
      item.kind !== "note" && item.kind !== "result" && (item.kind !== "assistant" || !this.isOpen);
    await this.#noteStrays(timeOf(item), { isBetweenTurns });
    switch (item.kind) {
      case "user":
        return this.#writePrompt({ ...reading, item });
      case "assistant":
        return this.#writeReply({ ...reading, item }, isTurnOver);
      case "compaction":
        return this.#writeCompaction({ ...reading, item });
      case "note":
        return this.#writeNote({ ...reading, item });
      case "end":
        return this.isOpen
          ? this.#append([{ kind: "end", status: item.status, error: item.error }], reading)
          : undefined;
      // A result with no open call comes after the one that an interrupted call was given.
      case "result":
      case "mark":
      case "custom":
        return;
    }
  }

  /** Gives a result to each call that will get none from the agent. */
  async closeCalls(): Promise<void> {
    while (this.#thread.journal.state.openCalls.length > 0) {
      for (const open of this.#thread.journal.state.openCalls) {
        const files = await this.#takeFiles(open, Date.now(), true);
        const isKnownNotRun =
          this.#calls.log.isHeard && !files.wasHooked && this.#agent.hookedTools.test(open.call.name);
        const changed = hasChanges(files.changes)
          ? `It changed these files: ${listSome(allChanged(files.changes), 30)}.`
          : "It changed no files.";
        const outcome = isKnownNotRun
          ? ({ status: "not_run", text: notRun } as const)
          : ({ status: "interrupted", text: `${cutOff}\n${changed}` } as const);
        await this.#appendResult(open, outcome, files);
      }
      await this.#writeWaiting();
    }
  }

  /** Writes the prompt and the calls that only hooks have told of. Returns whether there were any. */
  async writeUnread({ withPrompt }: { withPrompt: boolean }): Promise<boolean> {
    const { log } = this.#calls;
    const calls = log.calls.filter(({ isNested }) => !isNested);
    const prompt = withPrompt || calls.length > 0 ? log.prompts.at(-1) : undefined;
    const unread = (item: Item) => ({ item, key: "", rows: [] });
    if (prompt && !this.isOpen) await this.write(unread({ kind: "user", blocks: [prompt.text], time: prompt.at }));
    log.prompts = [];
    if (calls.length > 0) {
      const parts = calls.map(({ id, name, input }) => ({ type: "tool_call", id, name, input }) as const);
      await this.closeCalls();
      await this.#appendReply({ ...this.#emptyReply(), parts });
      await this.closeCalls();
    }
    await this.#noteStrays(Infinity, { isBetweenTurns: true });
    return Boolean(prompt) || calls.length > 0;
  }

  /** Ends an open run: with a last reply of these words, or else as stopped. */
  async endRun(text?: string): Promise<void> {
    await this.closeCalls();
    if (!this.isOpen) return;
    const parts = text ? [{ type: "text", text } as const] : [];
    await (text === undefined
      ? this.#append([{ kind: "end", status: "stopped" }])
      : this.#appendReply({ ...this.#emptyReply(), parts }));
  }

  /** From here on the model sees none of the earlier entries. */
  async writeClear(): Promise<void> {
    await this.endRun();
    const { state, session, entries } = this.#thread.journal;
    const last = entries.findLast(isSpoken);
    if (!last || (last.kind === "compaction" && last.cleared)) return;
    const clear = { kind: "compaction", text: "", cleared: true, keptFrom: state.seq + 1, usage: noUsage } as const;
    await this.#append([{ ...clear, model: session.settings.model, runId: null }]);
  }

  /** The entries that this session has or has left behind, by the keys of their rows. */
  known(): Promise<Map<string, EntryPlace>> {
    return entriesByKey(this.#thread.sandbox.runtime.store.db, this.#thread.journal.session);
  }

  async #writeWaiting(): Promise<void> {
    for (const reading of this.#waiting.splice(0)) await this.write(reading);
  }

  async #writePrompt(reading: Of<"user">): Promise<void> {
    const { log } = this.#calls;
    const { session, state } = this.#thread.journal;
    const content = await this.#contentOf(reading.item.blocks);
    // A prompt that another hook has blocked is in no transcript, so the earliest that was heard need not be this one.
    const heard = log.prompts.filter(
      ({ at }) => at <= (log.calls.find((call) => !call.isNested)?.startedAt ?? Infinity),
    );
    const prompt = heard.find(({ text }) => text.trim() === content.text.trim()) ?? heard.at(-1);
    if (prompt) log.prompts.splice(0, log.prompts.indexOf(prompt) + 1);
    const checkpointId = this.#calls.isUnnamed(prompt?.checkpointId) ? prompt.checkpointId : undefined;
    const runId = this.isOpen ? state.run?.id : newId();
    const notes = (await this.#thread.editsUpTo(checkpointId)).map((note) => ({ ...note, runId }));
    const title = session.title ? undefined : titleOf(await this.#masked(content.text));
    await this.#append([...notes, { kind: "user", ...content, runId, checkpointId }], reading, { session: { title } });
  }

  /** Between turns a note is most often of the user's own shell command, for which no hook runs. */
  async #writeNote(reading: Of<"note">): Promise<void> {
    await this.#append([{ kind: "note", text: clip(reading.item.text, maxResultChars) }], reading);
    const { calls, prompts } = this.#calls.log;
    if (this.isOpen || calls.length > 0 || prompts.length > 0) return;
    const edits = await this.#thread.editsUpTo(await this.#calls.saveEdits());
    if (edits.length > 0) await this.#append(edits);
  }

  async #writeReply({ item: { time: _, ...reply }, ...reading }: Of<"assistant">, isTurnOver: boolean): Promise<void> {
    const parts = reply.parts.filter((part) => part.type === "tool_call" || !isBlank(part.text));
    this.#isReplyPartial = reading.isPartial === true && !isTurnOver;
    await this.#appendReply({ ...reply, parts }, reading, { mayContinue: this.#isReplyPartial });
  }

  /** Each call gets an intent, as a model's does, so that whoever finds it without a result knows that it may have run. */
  async #appendReply(reply: AssistantBody, reading?: Pick<Reading, "key" | "rows">, { mayContinue = false } = {}) {
    const { session, state } = this.#thread.journal;
    const [id, calls] = [newId(), callsOf(reply)];
    const outside = calls.length > 0 || mayContinue ? "unfinished" : "finished";
    const { folder } = this.#thread.sandbox;
    // The title is cut from masked text, since half a secret would not be found.
    const parts = (await this.#masked(reply.parts)).map((part) =>
      part.type === "tool_call" ? { ...part, title: titleOfCall(part, folder) } : part,
    );
    return this.#append([{ ...reply, parts, id, outside }], reading, {
      async write(tx) {
        for (const index of calls.keys())
          await recordIntent(tx, session.id, callKey(id, index), { checkpointId: state.checkpointId });
      },
    });
  }

  #emptyReply(): AssistantBody {
    const { model } = this.#thread.journal.session.settings;
    return { kind: "assistant", model, parts: [], finish: "stop", usage: noUsage };
  }

  async #writeResult(open: OpenCall, reading: Of<"result">): Promise<void> {
    const { blocks, failed } = reading.item;
    const files = await this.#takeFiles(open, timeOf(reading.item), failed);
    const status = statusOf(reading.item);
    await this.#appendResult(open, { status, ...(await this.#contentOf(blocks)) }, files, reading);
  }

  async #takeFiles(open: OpenCall, at: number, failed: boolean): Promise<CallFiles> {
    if (!this.#agent.subagentTools.test(open.call.name)) await this.#noteStrays(at, { isBetweenTurns: false });
    return this.#calls.takeFiles(open.call, { at, failed, isLast: this.#thread.journal.state.openCalls.length === 1 });
  }

  async #appendResult(
    open: OpenCall,
    outcome: Pick<ToolResultBody, "status" | "text" | "attachments">,
    files: CallFiles,
    reading?: Reading,
  ): Promise<void> {
    const result = { kind: "tool_result", callIndex: open.index, tool: open.call.name, ...outcome } as const;
    await this.#append(await this.#withFiles(result, files), reading, { write: (tx) => clearIntent(tx, open.key) });
  }

  /** Notes the work of calls that no result will account for, such as those of a subagent in the background. */
  async #noteStrays(at: number, { isBetweenTurns }: { isBetweenTurns: boolean }): Promise<void> {
    const isStray = ({ subagentId, isNested }: HookedCall) => subagentId !== undefined || (isBetweenTurns && isNested);
    const files = this.#calls.takeStrays(at, isStray);
    if (!hasChanges(files.changes)) return;
    const text = `A subagent or a script changed these files: ${listSome(allChanged(files.changes), 30)}.`;
    await this.#append(await this.#withFiles({ kind: "note", text }, files));
  }

  /** The entry with its checkpoint, after notes for the edits by hand that came before it. */
  async #withFiles(body: EntryBody & { kind: "tool_result" | "note" }, files: CallFiles): Promise<NewEntry[]> {
    const { before, checkpointId, changes, approximate } = files;
    const edits = (await this.#thread.editsUpTo(before)).filter((note) => note.kind === "note" && note.byHand);
    return [
      ...edits,
      {
        ...body,
        ...changes,
        approximate,
        checkpointId: this.#calls.isUnnamed(checkpointId) ? checkpointId : undefined,
      },
    ];
  }

  async #writeCompaction(reading: Of<"compaction">): Promise<void> {
    const { text, kept = [] } = reading.item;
    const { state, entries, session } = this.#thread.journal;
    const known = kept.length > 0 ? await this.known() : undefined;
    const first = kept
      .map((key) => known?.get(key ?? ""))
      .find((place) => place && entries[place.seq - 1]?.id === place.id);
    const model = entries.findLast((entry) => entry.kind === "assistant")?.model ?? session.settings.model;
    // Within a run, a compaction would have that run's prompt sent again, which the agent does not do.
    const compaction = { kind: "compaction", text, model, usage: noUsage, runId: null } as const;
    await this.#append([{ ...compaction, keptFrom: first?.seq ?? state.seq + 1 }], reading);
  }

  async #contentOf(blocks: readonly Block[]) {
    const { store, caller } = this.#thread.sandbox.runtime;
    const putBlob = async (bytes: Uint8Array) => {
      const blob = await packBlob(bytes);
      await putBlobs(store.db, [blob]);
      return blob.hash;
    };
    const { text, attachments } = await storedContentOf(blocks, { putBlob, notify: caller.notify });
    return { text: clip(await this.#masked(text), maxResultChars), attachments };
  }

  async #masked<Value>(value: Value): Promise<Value> {
    return (await SecretTracker.of(this.#thread.sandbox)).current().maskJson(value);
  }

  /** The reading's rows are stored with the last of the entries. */
  async #append(
    entries: readonly NewEntry[],
    reading?: Pick<Reading, "key" | "rows">,
    { session, write }: { session?: SessionChanges; write?(tx: Db): Promise<void> } = {},
  ): Promise<void> {
    const rows = await this.#masked(reading?.rows ?? []);
    await this.#thread.append(mapStrings(await this.#masked(entries), wellFormed), {
      session,
      write: async (tx, stored) => {
        await write?.(tx);
        const { id, seq } = stored.at(-1) ?? assert.fail("There is always an entry to append.");
        if (reading?.key)
          await putAgentRows(tx, id, { agent: this.#agent.name, firstSeq: seq, keys: [reading.key], rows });
      },
    });
  }
}

const timeOf = ({ time }: Item): number =>
  (typeof time === "string" || typeof time === "number" ? new Date(time).getTime() : 0) || Date.now();
