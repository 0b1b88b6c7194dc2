import { estimateTokens } from "../../core/context/size.ts";
import { wellFormed } from "../../core/text/text.ts";
import { attemptReply } from "../attempt.ts";
import type { Model, PreparedRequest } from "../model.ts";

const slices = 16;
/** The sample is about 500 tokens, which fit any window. */
const sampleBytes = 2_000;

/**
 * Sends a short sample of `text`, and returns the server's token count divided by our estimate, at most 1. Returns 0 if
 * the sample gets about the same count as the whole text did, which shows that the count is made up.
 */
export async function measureTokenRatio(
  model: Model,
  sent: PreparedRequest,
  text: string,
  counted: number,
): Promise<number | undefined> {
  const sample = sampleOf(text);
  const probe: PreparedRequest = {
    ...sent,
    prompt: [{ role: "user", content: [{ type: "text", text: sample }] }],
    tools: [],
    maxOutputTokens: 16,
    purpose: "summary",
  };
  try {
    const { inputTokens } = (await attemptReply(model, probe, { onEvent() {} })).usage;
    if (inputTokens === 0) return undefined;
    return Math.abs(inputTokens - counted) < counted / 20 ? 0 : Math.min(1, inputTokens / estimateTokens(sample));
  } catch {
    sent.signal.throwIfAborted();
    return undefined;
  }
}

/** The sample is spread over the text, because a tokenizer may be efficient for only one language or one file. */
function sampleOf(text: string): string {
  const length = Math.ceil(((sampleBytes / slices) * text.length) / Buffer.byteLength(text));
  const starts = Array.from({ length: slices }, (_, index) => Math.floor((text.length * index) / slices));
  return wellFormed(starts.map((start) => text.slice(start, start + length)).join(""));
}
