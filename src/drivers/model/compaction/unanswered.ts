import { bytesPerToken, estimateEntries } from "../../../core/context/size.ts";
import { callsOf, type Entry } from "../../../core/entries.ts";
import { isSendable } from "../../../core/repair/reply.ts";

/** A shorter result would hold little but the words that say it was cut. */
const leastResultBytes = 256;

export interface Unanswered {
  /** The index of the reply. */
  readonly index: number;
  /** What each of its results must be cut to, if they do not fit whole. */
  readonly resultBytes?: number;
}

/**
 * Works out how to keep the newest reply and its results within `tokens`, since a model that never sees its calls'
 * results repeats the calls. Returns undefined if that reply made no call, or is too large however its results are cut.
 */
export function fitUnanswered(context: readonly Entry[], tokens: number): Unanswered | undefined {
  const index = context.findLastIndex((entry) => entry.kind === "assistant" && isSendable(entry));
  const reply = context[index];
  if (reply?.kind !== "assistant" || callsOf(reply).length === 0) return undefined;
  const tail = context.slice(index);
  const uncuttable = estimateEntries(
    tail.map((entry) => (entry.kind === "tool_result" ? { ...entry, text: "" } : entry)),
  );
  if (uncuttable > tokens) return undefined;

  // Short results stay whole, and the long ones share what they leave.
  const sizes = tail.flatMap((entry) => (entry.kind === "tool_result" ? [Buffer.byteLength(entry.text)] : []));
  let left = (tokens - uncuttable) * bytesPerToken;
  for (const [done, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - done));
    if (size > share) return share >= leastResultBytes ? { index, resultBytes: share } : undefined;
    left -= size;
  }
  return { index };
}
