// Asks the model for its next reply while the checkpoint of a command is still being taken.
//
// The loop does not change: it still decides each step from what is stored. If it comes to the very request that was
// sent early, it takes that reply. Until then nothing of the reply is shown or stored, so a crash only loses it.
import { isDeepStrictEqual } from "node:util";
import type { AssistantBody, Entry, ToolResultBody } from "../../core/entries.ts";
import { noChanges } from "../../core/file-changes.ts";
import { foldEntry } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { nextStep } from "../../core/next-step.ts";
import { mayHoldSecret } from "../../core/secrets/values.ts";
import type { RunConfig, StepContext } from "../../loop/context.ts";
import type { PointName } from "../../loop/listeners/points.ts";
import { sandboxNotes } from "../../loop/notes/sandbox-notes.ts";
import { HeldCall } from "../../models/held-call.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { isCompactionDue } from "./compaction/summarize.ts";
import { requestFor } from "./request.ts";

/** An early request can be wasted, and is paid for all the same. A checkpoint quicker than this is not worth that. */
const slowCheckpointMs = 25;

/** A listener at one of these is called between a result's commit and the next request, and may change or prevent it. */
const pointsBeforeRequest: readonly PointName[] = ["message_end", "tool_returned", "turn_end", "turn_start", "context"];

const hasListeners = ({ listeners }: StepContext): boolean =>
  pointsBeforeRequest.some((name) => listeners.listenersAt(name).length > 0);

interface EarlyRequest {
  readonly call: HeldCall;
  readonly config: RunConfig;
  /** The signal of the step that sent the request. */
  readonly signal: AbortSignal;
  /** The result that the request ends with, as it is expected to be stored. */
  readonly result: Entry<ToolResultBody>;
}

/** Each lease holder has one of these, which keeps at most one request. */
export class EarlyReply implements Disposable {
  #request: EarlyRequest | undefined;
  #wasSlow = false;

  /** Call this as a checkpoint starts. Dispose of what it returns once `result` has committed, or has failed to. */
  duringCheckpoint(context: StepContext, sandbox: Sandbox, result: ToolResultBody): Disposable | undefined {
    const mode = context.runtime.caller.env.OFFSHOOT_OVERLAP;
    // The checkpoint may find a new `.env`, whose values must be masked before the result is sent.
    if (mode === "off" || mayHoldSecret(result.text)) return undefined;
    const startedAt = performance.now();
    let isOver = false;
    // Whatever fails here fails again in the model's own step, which reports it.
    const send = () => void this.#send(context, sandbox, result, () => isOver).catch(() => {});
    const timer = setTimeout(send, mode === "on" || this.#wasSlow ? 0 : slowCheckpointMs);
    return {
      [Symbol.dispose]: () => {
        isOver = true;
        clearTimeout(timer);
        this.#wasSlow = performance.now() - startedAt > slowCheckpointMs;
      },
    };
  }

  async #send(context: StepContext, sandbox: Sandbox, body: ToolResultBody, isOver: () => boolean): Promise<void> {
    const { runtime, journal, signal } = context;
    const { state, session } = journal;
    if (!state.openCalls.some(({ index }) => index === body.callIndex) || hasListeners(context)) return;
    const head = { id: newId(), seq: state.seq + 1, threadId: session.threadId, runId: state.run?.id ?? null };
    const result = { ...body, ...head, ...noChanges, checkpointId: state.checkpointId, createdAt: Date.now() };
    const inbox = await readInbox(runtime.store.db, session.id);
    if (nextStep(foldEntry(state, result), inbox, session).kind !== "model") return;
    // A pending note must be sent first. So what a scan finds reaches the model one turn late at most.
    if ((await sandboxNotes(state, sandbox)).length > 0) return;
    const config = await context.config();
    if ((await config.instructionNotes([...journal.entries, result])).length > 0) return;
    const model = await config.model();
    if (isOver() || journal.state !== state || signal.aborted) return;
    const request = { ...requestFor(context, config), entries: [...journal.entries, result], stored: journal.entries };
    if (!isCompactionDue(model, request))
      this.#request = { call: new HeldCall(model, request), config, signal, result };
  }

  /** Returns the early reply, if its request is the one that is due now. What it has streamed so far is shown first. */
  async take(context: StepContext): Promise<(() => Promise<AssistantBody>) | undefined> {
    const early = this.#request;
    if (!early) return undefined;
    const added = context.journal.entries.filter(({ seq, kind }) => seq >= early.result.seq && kind !== "custom");
    const isSame =
      isDeepStrictEqual(added.map(sentPartOf), [sentPartOf(early.result)]) &&
      !early.signal.aborted &&
      !hasListeners(context) &&
      (await context.config()) === early.config;
    if (!isSame) {
      await this.discard(context);
      return undefined;
    }
    this.#request = undefined;
    return () => early.call.release({ signal: context.signal, onEvent: context.publish });
  }

  /** Aborts the early request, if there is one. Only a whole reply comes with its usage, which a note then keeps. */
  async discard({ journal, publish }: StepContext): Promise<void> {
    const call = this.#request?.call;
    this.#request = undefined;
    const usage = call?.cancel(publish);
    if (!usage) return;
    const text = "A reply that was requested before this point was discarded. None of its calls were run.";
    await journal.append([{ kind: "note", text, usage }]);
  }

  [Symbol.dispose](): void {
    this.#request?.call.cancel();
  }
}

/** The part of a result that a model is sent. An entry of any other kind never equals a result. */
const sentPartOf = (entry: Entry): unknown =>
  entry.kind === "tool_result" ? [entry.callIndex, entry.status, entry.text, entry.attachments] : entry.id;
