import { hasChanges } from "../../core/file-changes.ts";
import { userCommandIn } from "../../core/user-command.ts";
import type { CallView, EntryView } from "../../views/entry.ts";

/** A moment that a fork or a rewind can go to. */
export interface Step {
  readonly entry: EntryView;
  /** A prompt is cut off, so that it can be sent again. Any other entry is kept. */
  readonly position: "before" | "at";
  /** The call that the entry is the result of. */
  readonly call?: CallView;
}

/** Every entry after which the conversation or the files are different, oldest first. */
export function stepsOf(entries: readonly EntryView[]): Step[] {
  let calls: readonly CallView[] = [];
  return entries.flatMap((entry): Step[] => {
    calls = entry.toolCalls ?? calls;
    if (!isStep(entry)) return [];
    const call = entry.kind === "tool_result" ? calls[entry.callIndex] : undefined;
    return [{ ...stepAt(entry), call }];
  });
}

export const stepAt = (entry: EntryView): Step => ({ entry, position: entry.kind === "user" ? "before" : "at" });

function isStep(entry: EntryView): boolean {
  switch (entry.kind) {
    case "user":
    case "tool_result":
    case "compaction":
      return true;
    case "assistant":
      return entry.text.trim() !== "";
    case "note":
      return entry.byHand || hasChanges(entry) || userCommandIn(entry) !== undefined;
    case "question":
    case "approval":
    case "end":
    case "custom":
      return false;
  }
}
