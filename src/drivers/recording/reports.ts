// What an outside agent reports about its turn, in terms that belong to no protocol. A driver translates into these.
import type { AssistantBody, ToolCall } from "../../core/entries.ts";
import type { Usage } from "../../core/usage.ts";

export interface ReportedText {
  readonly type: "text" | "reasoning";
  text: string;
}

/** A call as far as it has been reported. The driver keeps one object for each call, and updates it in place. */
export interface ReportedCall {
  readonly part: ToolCall;
  readonly args: Record<string, unknown>;
  /** What the call returned, or its output so far. */
  readonly result: string;
  /** False while the agent's model may still be writing the arguments. */
  readonly hasAllArgs: boolean;
  readonly isFinished: boolean;
  readonly hasFailed: boolean;
  /** The call changes no files, so its result needs no checkpoint. */
  readonly onlyReads: boolean;
}

export interface CallUpdate {
  readonly call: ReportedCall;
  /** The output that is new since the call's last update. */
  readonly output: string;
}

/** What keeps an agent's next call waiting while a checkpoint is taken. */
export interface CallGate {
  /** Runs `commit` for a call that has ended. `isExact` says, once the files have been read, whether nothing else was at work. */
  afterCall(id: string, commit: (isExact: () => boolean) => Promise<void>): Promise<void>;
}

export interface TurnEnd {
  /** A turn that was `cut_short` was cancelled by us, or its agent died. Only that status leaves the run open. */
  readonly status: "finished" | "cut_short" | "max_turns" | "stopped";
  readonly finish: AssistantBody["finish"];
  readonly usage: Usage;
  /** What the agent's whole session has cost, if the agent said so during this turn. */
  readonly totalCostUsd: number | undefined;
  /** The agent itself reported the end, so it has had the chance to save the turn. */
  readonly isConfirmed: boolean;
}

export const isCall = (item: ReportedText | ReportedCall): item is ReportedCall => !("type" in item);
