import { estimateEntries } from "../../../core/context/size.ts";
import { callsOf, type Entry } from "../../../core/entries.ts";

/**
 * The index of the first entry that a compaction keeps: the earliest whose tail fits in `keptTokens`, or the length
 * of `context` if none does. It is never between a call and its result. On command, only whole runs are kept.
 */
export function chooseCut(
  context: readonly Entry[],
  keptTokens: number,
  { onCommand }: { onCommand: boolean },
): number {
  let cut = onCommand ? awaitedReply(context) : context.length;
  let tokens = estimateEntries(context.slice(cut));
  let isBeforeResult = false;
  for (const [index, entry] of [...context.slice(0, cut).entries()].reverse()) {
    tokens += estimateEntries([entry]);
    if (tokens > keptTokens) break;
    if (entry.kind === "tool_result") isBeforeResult = true;
    if (entry.kind === "assistant") isBeforeResult = false;
    const canStart = entry.kind === "user" || entry.kind === "note" || (entry.kind === "assistant" && !onCommand);
    if (canStart && !isBeforeResult) cut = index;
  }
  return cut;
}

/** The index of the last reply, if results may still come for it. Otherwise the length of `context`. */
function awaitedReply(context: readonly Entry[]): number {
  const index = context.findLastIndex((entry) => entry.kind === "assistant");
  const reply = context[index];
  if (reply?.kind !== "assistant") return context.length;
  const results = context.slice(index).filter((entry) => entry.kind === "tool_result");
  return results.length < callsOf(reply).length ? index : context.length;
}
