import type { LanguageModelV3StreamPart } from "@ai-sdk/provider";
import { bytesPerToken } from "../core/context/size.ts";
import { getNumber, getPath } from "../core/text/json.ts";
import type { Usage } from "../core/usage.ts";
import type { Model } from "./model.ts";

export type Finish = Extract<LanguageModelV3StreamPart, { type: "finish" }>;

const countIn = (usage: unknown, ...path: string[]) => Math.max(0, Math.round(getNumber(usage, ...path) ?? 0));

/** What a reply whose stream has ended was charged for. */
export function usageOf({ usage: reported }: Finish, model: Model): Usage {
  const count = (...path: string[]) => countIn(reported, ...path);
  const cacheReadTokens = count("inputTokens", "cacheRead");
  const cacheWriteTokens =
    count("inputTokens", "cacheWrite") || count("raw", "prompt_tokens_details", "cache_write_tokens");
  const usage = {
    inputTokens: Math.max(count("inputTokens", "total"), cacheReadTokens + cacheWriteTokens),
    outputTokens: count("outputTokens", "total"),
    cacheReadTokens,
    cacheWriteTokens,
    costUsd: null,
  };
  return { ...usage, costUsd: getNumber(reported, "raw", "cost") ?? model.costOf(usage) };
}

/** The counts in one of a server's events. The adapters pass them on only when a stream ends properly. */
export const countsIn = (event: unknown): unknown =>
  getPath(event, "message", "usage") ??
  getPath(event, "response", "usage") ??
  getPath(event, "usageMetadata") ??
  getPath(event, "usage");

/**
 * What a reply that was cut short was charged for, if the server had counted its input by then. The output is counted
 * last, so it is estimated from what came.
 */
export function usageSoFar(
  { finish, counts, bytes }: { finish: Finish | undefined; counts: unknown; bytes: number },
  model: Model,
): Usage | undefined {
  const whole = finish && usageOf(finish, model);
  if (whole?.inputTokens) return whole;
  const count = (...path: string[]) => countIn(counts, ...path);
  const cacheWriteTokens = count("cache_creation_input_tokens");
  // Only Anthropic leaves cached tokens out of its count of the input.
  const uncounted = cacheWriteTokens + count("cache_read_input_tokens");
  const outputTokens =
    count("output_tokens") || count("completion_tokens") || count("candidatesTokenCount") + count("thoughtsTokenCount");
  const usage = {
    inputTokens: (count("input_tokens") || count("prompt_tokens") || count("promptTokenCount")) + uncounted,
    outputTokens: Math.max(outputTokens, Math.ceil(bytes / bytesPerToken)),
    cacheReadTokens:
      count("cache_read_input_tokens") ||
      count("input_tokens_details", "cached_tokens") ||
      count("prompt_tokens_details", "cached_tokens") ||
      count("cachedContentTokenCount"),
    cacheWriteTokens,
    costUsd: null,
  };
  return usage.inputTokens > 0 ? { ...usage, costUsd: model.costOf(usage) } : undefined;
}
