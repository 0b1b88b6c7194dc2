import type { Entry } from "../core/entries.ts";
import type { ModelEvent } from "../models/model.ts";

/** What a watcher sees of a run. Only entries are stored, and each is committed before it is shown. */
export type RunEvent =
  | { readonly type: "entry"; readonly entry: Entry }
  | ModelEvent
  | { readonly type: "tool_start"; readonly callIndex: number; readonly tool: string; readonly input: string }
  | { readonly type: "tool_output"; readonly callIndex: number; readonly delta: string };

export type OnEvent = (event: RunEvent) => void;
