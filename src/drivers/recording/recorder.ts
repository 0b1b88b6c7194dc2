import assert from "node:assert";
import type { SessionUpdate, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { crashPoint } from "../../core/crash-point.ts";
import type { ToolCall } from "../../core/entries.ts";
import { callKey, type OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { MaskingStream, type Secrets } from "../../core/secrets/masking.ts";
import { commitResult } from "../../loop/calls/commit-result.ts";
import type { StepContext } from "../../loop/context.ts";
import { clearIntent, recordIntent } from "../../store/conversation/intents.ts";
import { blockInWords, ReportedCall } from "../acp/call.ts";
import type { Scribe } from "./entry-writer.ts";
import { Draft, isCall, type Words } from "./pending-reply.ts";

/** A call is stored this long after it is whole, so that those which start together are one reply. */
const gatherMs = 100;

const stillRunning = "This call was still running when the agent made the next. A note will tell how it ended.";

/**
 * Turns an outside agent's updates into entries. A thread has replies, each followed by the results of all its calls,
 * while an agent's calls overlap freely. So a call is in one of three places: in the draft; open in the thread; or,
 * if it had to make way for a later one, only here, until a note can tell of its end.
 */
export class Recorder {
  /** When `flush` is due, in Unix milliseconds. */
  deadline: number | undefined;
  readonly #context: StepContext;
  readonly #scribe: Scribe;
  readonly #secrets: () => Secrets;
  /** What is shown live comes in pieces, which can split a secret. */
  readonly #words: Record<Words["type"], MaskingStream>;
  readonly #outputs = new WeakMap<ReportedCall, MaskingStream>();
  readonly #draft = new Draft();
  /** By the agent's id. Null once nothing more is to be recorded of it. */
  readonly #calls = new Map<string, ReportedCall | null>();
  readonly #refused = new WeakSet<ReportedCall>();
  /** The calls of the last stored reply. */
  #stored: readonly ReportedCall[] = [];

  constructor(context: StepContext, scribe: Scribe, secrets: () => Secrets) {
    this.#secrets = secrets;
    this.#words = { text: new MaskingStream(secrets), reasoning: new MaskingStream(secrets) };
    this.#context = context;
    this.#scribe = scribe;
  }

  /** True if that was the end of a call. One that fails while we are cancelling the turn was interrupted. */
  async take(update: SessionUpdate, isCancelling: boolean): Promise<boolean> {
    let hasEnded = false;
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
      case "agent_thought_chunk": {
        const type = update.sessionUpdate === "agent_message_chunk" ? "text" : "reasoning";
        this.#draft.say(type, blockInWords(update.content), update.messageId);
        break;
      }
      case "plan":
        this.#draft.say(
          "reasoning",
          update.entries.map((step) => `- ${step.content} (${step.status})`).join("\n"),
          newId(),
        );
        break;
      case "usage_update":
        if (update.cost?.currency === "USD") this.#scribe.noteCost(update.cost.amount);
        break;
      case "tool_call":
      case "tool_call_update": {
        const isLate = update.sessionUpdate === "tool_call_update" && this.#calls.get(update.toolCallId) === null;
        const call = isLate ? undefined : await this.#apply(update);
        hasEnded = call?.isFinished ?? false;
        if (call?.isFinished) await this.#finish(call, isCancelling);
      }
    }
    this.#catchUp();
    return hasEnded;
  }

  /** Stores the calls that are under way. */
  async flush(needed?: ReportedCall): Promise<void> {
    const { journal, publish } = this.#context;
    this.deadline = undefined;
    for (const open of journal.state.openCalls)
      await commitResult(this.#context, open, { status: "ok", text: stillRunning });
    this.#show({ toEnd: true });
    const items = this.#draft.takeCalls(needed);
    this.#stored = items.filter(isCall);
    const intent = { checkpointId: journal.state.checkpointId };
    await this.#scribe.appendReply(items, async (tx, replyId) => {
      for (const index of this.#stored.keys())
        await recordIntent(tx, journal.session.id, callKey(replyId, index), intent);
    });
    crashPoint("outside_calls_stored");
    for (const { index, call } of journal.state.openCalls)
      publish({ type: "tool_start", callIndex: index, tool: call.name, input: call.input });
  }

  /** The agent waits to be allowed a call. Until it is, the call is known not to have begun. */
  async pause(update: ToolCallUpdate): Promise<{ open: OpenCall; call: ToolCall; args: unknown }> {
    const call = await this.#apply({ ...update, status: "pending" });
    this.#refused.delete(call);
    const open = await this.#open(call);
    await this.#context.journal.transaction((tx) => clearIntent(tx, open.key));
    return { open, call: this.#scribe.partOf(call), args: call.args };
  }

  async proceed(open: OpenCall): Promise<void> {
    const { journal } = this.#context;
    const intent = { checkpointId: journal.state.checkpointId };
    await journal.transaction((tx) => recordIntent(tx, journal.session.id, open.key, intent));
  }

  /** `text` is its result, unless a denial has given it one. */
  async refuse(open: OpenCall, text: string): Promise<void> {
    const call = this.#stored[open.index];
    assert(call, "An open call is one of the last reply's.");
    this.#refused.add(call);
    if (this.#find(call)) await commitResult(this.#context, open, { status: "not_run", text });
    this.#catchUp();
  }

  /** Once the agent's processes are gone: gives each call a result, and hands back the words that came after them. */
  async close() {
    const cutOff = async () => {
      for (const open of this.#context.journal.state.openCalls)
        await this.#scribe.appendCutOff(open, this.#stored[open.index]);
    };
    await cutOff();
    if (this.#draft.hasWholeCall) await this.flush().then(cutOff);
    this.#show({ toEnd: true });
    return this.#draft.takeWords();
  }

  async #apply(update: ToolCallUpdate): Promise<ReportedCall> {
    const known = this.#calls.get(update.toolCallId);
    const call = known ?? new ReportedCall(update.toolCallId);
    if (!known) this.#draft.add(call);
    this.#calls.set(update.toolCallId, call);
    const output = this.#outputs.get(call) ?? new MaskingStream(this.#secrets);
    this.#outputs.set(call, output);
    const delta = this.#scribe.clean(output.write(call.apply(update)) + (call.isFinished ? output.flush() : ""));
    const open = this.#find(call);
    if (delta && open) this.#context.publish({ type: "tool_output", callIndex: open.index, delta });
    return call;
  }

  async #finish(call: ReportedCall, isCancelling: boolean): Promise<void> {
    this.#calls.set(call.part.id, null);
    if (this.#find(call) || this.#draft.has(call))
      await this.#scribe.commitResult(await this.#open(call), call, isCancelling);
    else if (!(this.#refused.has(call) && call.hasFailed)) await this.#scribe.appendLateResult(call);
  }

  #find(call: ReportedCall): OpenCall | undefined {
    return this.#context.journal.state.openCalls.find(({ index }) => this.#stored[index] === call);
  }

  async #open(call: ReportedCall): Promise<OpenCall> {
    if (!this.#find(call)) {
      this.#draft.add(call);
      await this.flush(call);
    }
    return this.#find(call) ?? assert.fail("A call that has just been stored is open.");
  }

  /** While a call is open, nothing of the next reply is shown or stored unless it has to be. */
  #catchUp(): void {
    if (this.#context.journal.state.openCalls.length > 0) return;
    this.#show();
    if (this.#draft.hasWholeCall) this.deadline ??= Date.now() + gatherMs;
  }

  /** With `toEnd`, no more of these words will come, so nothing is held back. */
  #show({ toEnd = false } = {}): void {
    const publish = (type: Words["type"], text: string) =>
      text && this.#context.publish({ type, delta: this.#scribe.clean(text) });
    for (const { type, text } of this.#draft.unshown()) {
      const other = type === "text" ? "reasoning" : "text";
      publish(other, this.#words[other].flush());
      publish(type, this.#words[type].write(text));
    }
    if (toEnd) for (const type of ["reasoning", "text"] as const) publish(type, this.#words[type].flush());
  }
}
