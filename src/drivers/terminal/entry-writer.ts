import { type AssistantBody, callsOf, type EntryBody, type ToolResultBody } from "../../core/entries.ts";
import { allChanged, hasChanges } from "../../core/file-changes.ts";
import { callKey, type OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { isBlank } from "../../core/repair/reply.ts";
import { clip, listSome, titleOf } from "../../core/text/text.ts";
import { noUsage } from "../../core/usage.ts";
import { statusOf, storedContentOf } from "../../formats/entries.ts";
import type { Block, Item, Reading } from "../../formats/format.ts";
import { maxResultChars } from "../../loop/calls/invoke.ts";
import { clearIntent, recordIntent } from "../../store/conversation/intents.ts";
import type { HookedCall } from "../../store/conversation/recordings.ts";
import type { HookedAgent } from "../hooks/agents.ts";
import type { CallFiles, CallTracker } from "../hooks/call-tracker.ts";
import { titleOfCall } from "./call-title.ts";
import { isSpoken, type RecordedEntry, type RecordedThread } from "./thread.ts";

type ItemOf<Kind extends Item["kind"]> = Extract<Item, { kind: Kind }>;
type Source = RecordedEntry["source"];
type Outcome = Pick<ToolResultBody, "status" | "text" | "attachments">;

const cutOff =
  "This call was interrupted before it finished, and has not been run again. It may have done part of its work.";

/** Joins a transcript's words with the checkpoints that its hooks took, and writes the entries. */
export class EntryWriter {
  readonly #thread: RecordedThread;
  readonly #calls: CallTracker;
  readonly #agent: HookedAgent;
  /** What came while calls were open. In a thread, their results come first. */
  readonly #waiting: Reading[] = [];
  #isReplyPartial = false;

  constructor(thread: RecordedThread, calls: CallTracker, agent: HookedAgent) {
    [this.#thread, this.#calls, this.#agent] = [thread, calls, agent];
  }

  get #openCalls(): readonly OpenCall[] {
    return this.#thread.journal.state.openCalls;
  }

  /** Looks among the items that are about to be written for a call that ran with no hook, which affects those before it. */
  lookForGap(items: readonly Item[]): void {
    const replies = items.filter((item) => item.kind === "assistant");
    const calls = [...this.#openCalls.map(({ call }) => call), ...replies.flatMap(callsOf)];
    // A call that has failed may have been refused before its hook.
    const ran = new Set(
      items.flatMap((item) => (item.kind === "result" && statusOf(item) === "ok" ? item.callId : [])),
    );
    if (!calls.some((call) => ran.has(call.id) && this.#calls.hasMissed(call))) return;
    this.#calls.markGap();
    this.#thread.sandbox.runtime.caller.notify(
      "Some calls ran with no checkpoint, so the steps around them are approximate.",
    );
  }

  /** `isTurnOver` says that a hook has told of the turn's end, so that no more of a reply will come. */
  async write(reading: Reading, { isTurnOver = false } = {}): Promise<void> {
    const { item, key, rows } = reading;
    const source = { key, rows };
    const open = item.kind === "result" && this.#openCalls.find(({ call }) => call.id === item.callId);
    if (open) {
      const files = await this.#takeFiles(open, timeOf(item), item.failed || item.cutOff !== undefined);
      await this.#writeResult(open, { status: statusOf(item), ...(await this.#contentOf(item.blocks)) }, files, source);
      if (this.#openCalls.length === 0) await this.#writeWaiting();
      return;
    }
    const isAside = item.kind === "note" || item.kind === "result";
    const isInTurn = isAside || (item.kind === "assistant" && this.#thread.isInTurn);
    if (this.#openCalls.length > 0 && (isAside || (isInTurn && this.#isReplyPartial)))
      return void this.#waiting.push(reading);
    await this.closeCalls();
    await this.#noteStrays(timeOf(item), { isInTurn });

    switch (item.kind) {
      case "user":
        return this.#writePrompt(item, source);
      case "assistant": {
        const { time: _, ...reply } = item;
        this.#isReplyPartial = reading.isPartial === true && !isTurnOver;
        return this.#writeReply(reply, { source, mayContinue: this.#isReplyPartial });
      }
      case "compaction":
        return this.#writeCompaction(item, source);
      case "note":
        return this.#writeNote(item, source);
      case "end":
        if (this.#thread.isInTurn)
          await this.#thread.append([{ kind: "end", status: item.status, error: item.error, source }]);
        return;
      // A result with no open call comes after the one that an interrupted call was given.
      case "result":
      case "mark":
      case "custom":
        return;
    }
  }

  /** Gives a result to each call that will get none from the agent. */
  async closeCalls(): Promise<void> {
    while (this.#openCalls.length > 0) {
      for (const open of this.#openCalls) {
        const files = await this.#takeFiles(open, Date.now(), true);
        await this.#writeResult(open, this.#outcomeOf(open, files), files);
      }
      await this.#writeWaiting();
    }
  }

  #outcomeOf({ call }: OpenCall, { wasHooked, hasFinished, changes }: CallFiles): Outcome {
    if (hasFinished) return { status: "ok", text: "This call has ended. Its output was not recorded." };
    if (this.#calls.log.isHeard && !wasHooked && this.#agent.hookedTools.test(call.name))
      return { status: "not_run", text: "This call was not run, because the turn ended first." };
    const files = hasChanges(changes) ? `these files: ${listSome(allChanged(changes), 30)}` : "no files";
    return { status: "interrupted", text: `${cutOff}\nIt changed ${files}.` };
  }

  /** Writes the prompt and the calls that only hooks have told of. Returns whether there were any. */
  async writeUnread({ withPrompt = false } = {}): Promise<boolean> {
    const { log } = this.#calls;
    const calls = log.calls.filter(({ isNested }) => !isNested);
    const prompt = withPrompt || calls.length > 0 ? log.prompts.at(-1) : undefined;
    if (prompt && !this.#thread.isInTurn) await this.#writePrompt({ kind: "user", blocks: [prompt.text] });
    log.prompts = [];
    if (calls.length > 0) {
      await this.closeCalls();
      await this.#writeReply(
        this.#replyOf(calls.map(({ id, name, input }) => ({ type: "tool_call", id, name, input }))),
      );
      await this.closeCalls();
    }
    await this.#noteStrays(Infinity, { isInTurn: false });
    return Boolean(prompt) || calls.length > 0;
  }

  /** Ends an open run: with a last reply of these words, or else as stopped. */
  async endRun(text?: string): Promise<void> {
    await this.closeCalls();
    if (!this.#thread.isInTurn) return;
    if (text === undefined) await this.#thread.append([{ kind: "end", status: "stopped" }]);
    else await this.#writeReply(this.#replyOf([{ type: "text", text }]));
  }

  /** From here on the model sees none of the earlier entries. */
  async writeClear(): Promise<void> {
    await this.endRun();
    const last = this.#thread.journal.entries.findLast(isSpoken);
    if (last && !(last.kind === "compaction" && last.cleared))
      await this.#writeCompaction({ kind: "compaction", text: "", cleared: true });
  }

  async #writeWaiting(): Promise<void> {
    for (const reading of this.#waiting.splice(0)) await this.write(reading);
  }

  async #writePrompt({ blocks }: ItemOf<"user">, source?: Source): Promise<void> {
    const { log } = this.#calls;
    const { session, state } = this.#thread.journal;
    const content = await this.#contentOf(blocks);
    // A prompt that another hook has blocked is in no transcript, so the earliest that was heard need not be this one.
    const firstCall = log.calls.find((call) => !call.isNested)?.startedAt ?? Infinity;
    const heard = log.prompts.filter(({ at }) => at <= firstCall);
    const prompt = heard.find(({ text }) => text.trim() === content.text.trim()) ?? heard.at(-1);
    if (prompt) log.prompts.splice(0, log.prompts.indexOf(prompt) + 1);
    if (!this.#thread.isInTurn) log.unfinished = undefined;
    const checkpointId = this.#calls.ifUnnamed(prompt?.checkpointId);
    const runId = this.#thread.isInTurn ? state.run?.id : newId();
    const notes = (await this.#thread.editsUpTo(checkpointId)).map((note) => ({ ...note, runId }));
    const title = session.title ? undefined : titleOf(content.text);
    await this.#thread.append([...notes, { kind: "user", ...content, runId, checkpointId, source }], {
      session: { title },
    });
  }

  /** Between turns a note is most often of the user's own shell command, for which no hook runs. */
  async #writeNote({ text }: ItemOf<"note">, source: Source): Promise<void> {
    await this.#thread.append([{ kind: "note", ...(await this.#contentOf([text])), source }]);
    const { calls, prompts } = this.#calls.log;
    if (this.#thread.isInTurn || calls.length > 0 || prompts.length > 0) return;
    const edits = await this.#thread.editsUpTo(await this.#calls.saveEdits());
    if (edits.length > 0) await this.#thread.append(edits);
  }

  /** Each call gets an intent, as a model's does, so that whoever finds it without a result knows that it may have run. */
  async #writeReply(reply: AssistantBody, { source, mayContinue }: { source?: Source; mayContinue?: boolean } = {}) {
    const { journal, sandbox } = this.#thread;
    const [id, calls, { checkpointId }] = [newId(), callsOf(reply), journal.state];
    // A title is cut from masked text, since half a secret would not be found.
    const parts = (await this.#thread.masked(reply.parts))
      .filter((part) => part.type === "tool_call" || !isBlank(part.text))
      .map((part) => (part.type === "tool_call" ? { ...part, title: titleOfCall(part, sandbox.folder) } : part));
    const outside = calls.length > 0 || mayContinue ? "unfinished" : "finished";
    await this.#thread.append([{ ...reply, parts, id, outside, source }], {
      async write(tx) {
        for (const index of calls.keys())
          await recordIntent(tx, journal.session.id, callKey(id, index), { checkpointId });
      },
    });
  }

  #replyOf(parts: AssistantBody["parts"]): AssistantBody {
    const { model } = this.#thread.journal.session.settings;
    return { kind: "assistant", model, parts, finish: "stop", usage: noUsage };
  }

  async #takeFiles(open: OpenCall, at: number, failed: boolean): Promise<CallFiles> {
    if (!this.#agent.subagentTools.test(open.call.name)) await this.#noteStrays(at, { isInTurn: true });
    return this.#calls.takeFiles(open.call, { at, failed, isLast: this.#openCalls.length === 1 });
  }

  async #writeResult(open: OpenCall, outcome: Outcome, files: CallFiles, source?: Source): Promise<void> {
    const result = { kind: "tool_result", callIndex: open.index, tool: open.call.name, ...outcome, source } as const;
    await this.#thread.append(await this.#withFiles(result, files), { write: (tx) => clearIntent(tx, open.key) });
  }

  /** Notes the work of calls that no result will account for, such as those of a subagent in the background. */
  async #noteStrays(at: number, { isInTurn }: { isInTurn: boolean }): Promise<void> {
    const isStray = ({ subagentId, isNested }: HookedCall) => subagentId !== undefined || (isNested && !isInTurn);
    const files = this.#calls.takeStrays(at, isStray);
    if (!hasChanges(files.changes)) return;
    const text = `A subagent or a script changed these files: ${listSome(allChanged(files.changes), 30)}.`;
    await this.#thread.append(await this.#withFiles({ kind: "note", text }, files));
  }

  /** The entry with its checkpoint, after notes for the edits by hand that came before it. */
  async #withFiles(body: EntryBody & { kind: "tool_result" | "note" }, files: CallFiles): Promise<RecordedEntry[]> {
    const { before, checkpointId, changes, approximate } = files;
    const edits = (await this.#thread.editsUpTo(before)).filter((note) => note.kind === "note" && note.byHand);
    return [...edits, { ...body, ...changes, approximate, checkpointId: this.#calls.ifUnnamed(checkpointId) }];
  }

  async #writeCompaction({ text, cleared, kept = [] }: ItemOf<"compaction">, source?: Source): Promise<void> {
    const { state, entries, session } = this.#thread.journal;
    const known = kept.length > 0 ? await this.#thread.known() : undefined;
    const first = kept
      .map((key) => known?.get(key ?? ""))
      .find((place) => place && entries[place.seq - 1]?.id === place.id);
    const model = entries.findLast((entry) => entry.kind === "assistant")?.model ?? session.settings.model;
    const keptFrom = first?.seq ?? state.seq + 1;
    // Within a run, a compaction would have that run's prompt sent again, which the agent does not do.
    await this.#thread.append([
      { kind: "compaction", text, cleared, keptFrom, model, usage: noUsage, runId: null, source },
    ]);
  }

  async #contentOf(blocks: readonly Block[]) {
    const { text, attachments } = await storedContentOf(blocks, this.#thread.conversion);
    return { text: clip(await this.#thread.masked(text), maxResultChars), attachments };
  }
}

const timeOf = ({ time }: Item): number =>
  (typeof time === "string" || typeof time === "number" ? new Date(time).getTime() : 0) || Date.now();
