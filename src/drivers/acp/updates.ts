import type { SessionUpdate, StopReason, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { newId } from "../../core/ids.ts";
import { addUsage, noUsage, type Usage } from "../../core/usage.ts";
import type { Recorder } from "../recording/recorder.ts";
import type { CallUpdate, TurnEnd } from "../recording/reports.ts";
import { AcpCall, formatBlock } from "./call.ts";
import type { PromptEnd } from "./connection.ts";

const statuses: { [Reason in StopReason]?: TurnEnd["status"] } = {
  max_turn_requests: "max_turns",
  cancelled: "stopped",
};
const finishes: { [Reason in StopReason]?: TurnEnd["finish"] } = { max_tokens: "length", refusal: "refusal" };

/** Translates one turn's ACP messages for the recorder. */
export class UpdateReader {
  readonly #recorder: Recorder;
  /** The calls by the agent's id. A call that has finished is null, so that late updates to it are dropped. */
  readonly #calls = new Map<string, AcpCall | null>();
  #totalCostUsd: number | undefined;

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  /** A turn with a call has more than one request to the model. */
  get hasCalls(): boolean {
    return this.#calls.size > 0;
  }

  /** Records the update, and returns whether it finished a call. */
  async record(update: SessionUpdate, isCancelling: boolean): Promise<boolean> {
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#recorder.addText("text", formatBlock(update.content), update.messageId);
        break;
      case "agent_thought_chunk":
        this.#recorder.addText("reasoning", formatBlock(update.content), update.messageId);
        break;
      case "plan": {
        const steps = update.entries.map((step) => `- ${step.content} (${step.status})`);
        this.#recorder.addText("reasoning", steps.join("\n"), newId());
        break;
      }
      case "usage_update":
        if (update.cost?.currency === "USD") this.#totalCostUsd = update.cost.amount;
        break;
      case "tool_call":
      case "tool_call_update": {
        if (update.sessionUpdate === "tool_call_update" && this.#calls.get(update.toolCallId) === null) break;
        const applied = this.apply(update);
        await this.#recorder.updateCall(applied, { isCancelling });
        return applied.call.isFinished;
      }
    }
    return false;
  }

  apply(update: ToolCallUpdate): CallUpdate & { call: AcpCall } {
    const call = this.#calls.get(update.toolCallId) ?? new AcpCall(update.toolCallId);
    const output = call.apply(update);
    this.#calls.set(update.toolCallId, call.isFinished ? null : call);
    return { call, output };
  }

  /** `costBeforeUsd` is what the agent's session had cost before this turn. */
  turnEnd(end: PromptEnd, tokens: Usage, costBeforeUsd: number): TurnEnd {
    const response = end.kind === "end" ? end.response : undefined;
    const reason = end.kind === "end" && !end.wasCancelled ? response?.stopReason : undefined;
    return {
      status: reason === undefined ? "cut_short" : (statuses[reason] ?? "finished"),
      finish: (reason && finishes[reason]) ?? "stop",
      usage: addUsage(tokens, { ...noUsage, costUsd: costOfTurn(costBeforeUsd, this.#totalCostUsd) }),
      totalCostUsd: this.#totalCostUsd,
      isConfirmed: Boolean(response),
    };
  }
}

/** Agents count cost for their whole session. A total that has gone down was counted from zero again. */
const costOfTurn = (beforeUsd: number, afterUsd: number | undefined): number | null =>
  afterUsd === undefined ? null : afterUsd - (afterUsd < beforeUsd ? 0 : beforeUsd);
