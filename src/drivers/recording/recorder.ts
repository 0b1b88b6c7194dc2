import assert from "node:assert";
import { crashPoint } from "../../core/crash-point.ts";
import type { ToolCall } from "../../core/entries.ts";
import { callKey, type OpenCall } from "../../core/fold.ts";
import { MaskingStream, type Secrets } from "../../core/secrets/masking.ts";
import { commitResult } from "../../loop/calls/commit-result.ts";
import type { StepContext } from "../../loop/context.ts";
import { clearIntent, recordIntent } from "../../store/conversation/intents.ts";
import { turnKey } from "./before-turn.ts";
import { EntryWriter, type RecordingOptions } from "./entry-writer.ts";
import { PendingReply } from "./pending-reply.ts";
import { type CallUpdate, isCall, type ReportedCall, type ReportedText, type TurnEnd } from "./reports.ts";

/** A call is stored this long after its arguments are complete, so that calls which start together are one reply. */
const gatherMs = 100;

const stillRunning = "This call was still running when the agent made the next. A note will tell how it ended.";

/**
 * Turns what an outside agent reports into entries and checkpoints. It knows no protocol.
 *
 * A thread has replies, each followed by the results of all its calls, while an agent's calls overlap freely. So a call
 * is in one of three places: in the pending reply; open in the thread; or, if it had to make way for a later call,
 * nowhere until a note reports its end.
 */
export class Recorder {
  /** When `flush` is due, in Unix milliseconds. */
  deadline: number | undefined;
  readonly #context: StepContext;
  readonly #writer: EntryWriter;
  readonly #secrets: () => Secrets;
  /** What is shown live comes in pieces, which can split a secret. */
  readonly #texts: Record<ReportedText["type"], MaskingStream>;
  readonly #outputs = new WeakMap<ReportedCall, MaskingStream>();
  readonly #pending = new PendingReply();
  readonly #refused = new WeakSet<ReportedCall>();
  /** The calls of the last stored reply. */
  #stored: readonly ReportedCall[] = [];

  private constructor(context: StepContext, options: RecordingOptions) {
    this.#context = context;
    this.#writer = new EntryWriter(context, options);
    this.#secrets = options.secrets;
    this.#texts = { text: new MaskingStream(options.secrets), reasoning: new MaskingStream(options.secrets) };
  }

  /** Commits the turn's intent, so call it before the agent can act. */
  static async start(context: StepContext, options: RecordingOptions): Promise<Recorder> {
    const { journal } = context;
    await journal.transaction((tx) => recordIntent(tx, journal.session.id, turnKey(journal), { checkpointId: null }));
    return new Recorder(context, options);
  }

  /** Consecutive pieces of one type and one `messageId` become one part of the reply. */
  addText(type: ReportedText["type"], text: string, messageId?: string | null): void {
    this.#pending.addText(type, text, messageId);
    this.#catchUp();
  }

  /** A call that fails while we are cancelling the turn is recorded as interrupted. */
  async updateCall(update: CallUpdate, { isCancelling }: { isCancelling: boolean }): Promise<void> {
    this.#apply(update);
    if (update.call.isFinished) await this.#finish(update.call, isCancelling);
    this.#catchUp();
  }

  /** Stores the calls that are in progress, as one reply. */
  async flush(needed?: ReportedCall): Promise<void> {
    const { journal, publish } = this.#context;
    this.deadline = undefined;
    for (const open of journal.state.openCalls)
      await commitResult(this.#context, open, { status: "ok", text: stillRunning });
    this.#show({ toEnd: true });
    const items = this.#pending.takeCalls(needed);
    this.#stored = items.filter(isCall);
    const intent = { checkpointId: journal.state.checkpointId };
    await this.#writer.appendReply(items, async (tx, replyId) => {
      for (const index of this.#stored.keys())
        await recordIntent(tx, journal.session.id, callKey(replyId, index), intent);
    });
    crashPoint("outside_calls_stored");
    for (const { index, call } of journal.state.openCalls)
      publish({ type: "tool_start", callIndex: index, toolCallId: call.id, tool: call.name, input: call.input });
  }

  /** Records that the agent is asking permission. Until `proceed` the call has not started, so it has no intent. */
  async pause(update: CallUpdate): Promise<{ open: OpenCall; call: ToolCall; args: unknown }> {
    const { call } = update;
    this.#apply(update);
    this.#refused.delete(call);
    const open = await this.#open(call);
    await this.#context.journal.transaction((tx) => clearIntent(tx, open.key));
    return { open, call: this.#writer.partOf(call), args: call.args };
  }

  async proceed(open: OpenCall): Promise<void> {
    const { journal } = this.#context;
    const intent = { checkpointId: journal.state.checkpointId };
    await journal.transaction((tx) => recordIntent(tx, journal.session.id, open.key, intent));
  }

  /** Records that the call was not allowed. `text` becomes its result, unless a denial has given it one. */
  async refuse(open: OpenCall, text: string): Promise<void> {
    const call = this.#stored[open.index];
    assert(call, "An open call is one of the last reply's.");
    this.#refused.add(call);
    if (this.#find(call)) await commitResult(this.#context, open, { status: "not_run", text });
    this.#catchUp();
  }

  /** Gives each call a result and ends the turn. Call it once the agent's processes are gone. */
  async end(end: TurnEnd): Promise<void> {
    const cutOff = async () => {
      for (const open of this.#context.journal.state.openCalls)
        await this.#writer.appendCutOff(open, this.#stored[open.index]);
    };
    await cutOff();
    if (this.#pending.hasReadyCall) await this.flush().then(cutOff);
    this.#show({ toEnd: true });
    await this.#writer.appendEnd(this.#pending.takeTexts(), end);
  }

  #apply({ call, output }: CallUpdate): void {
    if (!this.#outputs.has(call)) this.#pending.addCall(call);
    const stream = this.#outputs.get(call) ?? new MaskingStream(this.#secrets);
    this.#outputs.set(call, stream);
    const delta = this.#writer.clean(stream.write(output) + (call.isFinished ? stream.flush() : ""));
    const open = this.#find(call);
    if (delta && open)
      this.#context.publish({ type: "tool_output", callIndex: open.index, toolCallId: open.call.id, delta });
  }

  async #finish(call: ReportedCall, isCancelling: boolean): Promise<void> {
    if (this.#find(call) || this.#pending.has(call))
      await this.#writer.appendResult(await this.#open(call), call, isCancelling);
    else if (!(this.#refused.has(call) && call.hasFailed)) await this.#writer.appendLateResult(call);
  }

  #find(call: ReportedCall): OpenCall | undefined {
    return this.#context.journal.state.openCalls.find(({ index }) => this.#stored[index] === call);
  }

  async #open(call: ReportedCall): Promise<OpenCall> {
    if (!this.#find(call)) {
      this.#pending.addCall(call);
      await this.flush(call);
    }
    return this.#find(call) ?? assert.fail("A call that has just been stored is open.");
  }

  /** While a call is open, nothing of the next reply is shown or stored unless it has to be. */
  #catchUp(): void {
    if (this.#context.journal.state.openCalls.length > 0) return;
    this.#show();
    if (this.#pending.hasReadyCall) this.deadline ??= Date.now() + gatherMs;
  }

  /** Publishes the new text. With `toEnd` no more of it will come, so nothing is held back. */
  #show({ toEnd = false } = {}): void {
    const publish = (type: ReportedText["type"], text: string) =>
      text && this.#context.publish({ type, delta: this.#writer.clean(text) });
    for (const { type, text } of this.#pending.takeUnshown()) {
      const other = type === "text" ? "reasoning" : "text";
      publish(other, this.#texts[other].flush());
      publish(type, this.#texts[type].write(text));
    }
    if (toEnd) for (const type of ["reasoning", "text"] as const) publish(type, this.#texts[type].flush());
  }
}
