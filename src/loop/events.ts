import type { Entry } from "../core/entries.ts";
import type { ModelEvent } from "../models/model.ts";

interface AboutCall {
  /** The call's place in its reply. */
  readonly callIndex: number;
  /** The provider's id for the call. */
  readonly toolCallId: string;
}

/** What a step shows, and does not store. */
export type StepEvent =
  | ModelEvent
  | ({ readonly type: "tool_start"; readonly tool: string; readonly input: string } & AboutCall)
  | ({ readonly type: "tool_output"; readonly delta: string } & AboutCall);

/** What a watcher sees of a run. Only entries are stored, and each is committed before it is shown. */
export type RunEvent =
  | { readonly type: "entry"; readonly entry: Entry }
  /** `runId` is null outside a run, as during a compaction that a person asked for. */
  | (StepEvent & { readonly runId: string | null });

export type OnEvent = (event: RunEvent) => void;
