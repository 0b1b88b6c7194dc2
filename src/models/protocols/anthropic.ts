import type { JSONObject, LanguageModelV3Prompt } from "@ai-sdk/provider";
import type { PreparedRequest } from "../model.ts";
import { thinkingBudgets } from "../thinking.ts";
import { imageTypes, megabytes, type Protocol, pdfType, usualRules } from "./protocol.ts";
import { patchingStreams, supplyUsage } from "./stream-patches.ts";

const cacheControl = { type: "ephemeral" };
const leastBudget = 1_024;

export const anthropic: Protocol = {
  async adapter(modelId, endpoint) {
    const { createAnthropic } = await import("@ai-sdk/anthropic");
    const fetch = patchingStreams(endpoint.fetch, () => supplyUsage);
    const headers = endpoint.headers();
    const login = "x-api-key" in headers ? { apiKey: endpoint.key() } : { authToken: endpoint.key() };
    return createAnthropic({ baseURL: endpoint.baseUrl, ...login, headers, fetch })(modelId);
  },

  rules(_modelId, contextWindow) {
    const types = [...imageTypes, pdfType];
    const most = (contextWindow ?? 0) >= 1_000_000 ? 600 : 100;
    return {
      ...usualRules,
      plainKeys: true,
      media: {
        types,
        typesInResults: types,
        imageBytes: 3.75 * 2 ** 20,
        totalBytes: 18 * megabytes,
        files: most,
        pages: most,
      },
    };
  },

  options(modelId, attempt) {
    const { budget = 0, ...thinking } = thinkingOf(modelId, attempt);
    const caching = attempt.purpose !== "summary" && !attempt.without.includes("cache_control");
    const marksEnd = attempt.without.includes("top_level_cache_control");
    return {
      // The adapter adds the budget on top.
      maxOutputTokens: attempt.maxOutputTokens - budget,
      prompt: caching ? withBreakpoints(attempt.prompt, { marksEnd }) : attempt.prompt,
      providerOptions: { anthropic: { ...thinking, ...(caching && !marksEnd && { cacheControl }) } },
    };
  },
};

/** 4.5 for `claude-haiku-4-5`. An unfamiliar Claude is taken for a new one; any other model has no version. */
export function claudeVersionOf(modelId: string): number | undefined {
  if (!modelId.includes("claude-")) return undefined;
  const [, major, minor = "0"] = /claude-(?:[a-z]+-)?(\d{1,2})(?!\d)(?:[-.](\d)(?!\d))?/.exec(modelId) ?? [];
  return major === undefined ? Infinity : Number(`${major}.${minor}`);
}

function thinkingOf(modelId: string, attempt: PreparedRequest): JSONObject & { budget?: number } {
  const { thinking: level, without } = attempt;
  const version = claudeVersionOf(modelId) ?? 4;
  if (without.includes("adaptive")) return {};
  const adaptive = { type: "adaptive", ...(!without.includes("display") && { display: "summarized" }) };
  if (version >= (modelId.includes("fable") ? 5.1 : 5.5)) {
    // These models bind each thinking block to all that precedes it, which a fork or a compaction changes. The option
    // that drops stale blocks is refused with thinking off, so `off` is sent as low effort.
    const blockBinding = { prefixMismatchBehavior: "drop_block" };
    const thinking = without.includes("block_binding") ? adaptive : { ...adaptive, blockBinding };
    return { thinking, effort: level === "off" ? "low" : level };
  }
  if (level === undefined || version < 3.7) return {};
  if (level === "off") return { thinking: { type: "disabled" } };
  if (version >= 4.6) return { thinking: adaptive, effort: level };
  const budget = Math.min(thinkingBudgets[level], Math.floor(attempt.maxOutputTokens / 2));
  if (budget < leastBudget || startedWithoutThinking(attempt.prompt)) return {};
  return { thinking: { type: "enabled", budgetTokens: budget }, budget };
}

/** A budget cannot be turned on part of the way through a run of calls, such as one that another model started. */
function startedWithoutThinking(prompt: LanguageModelV3Prompt): boolean {
  const asked = prompt.findLastIndex((message, index) => message.role === "user" && prompt[index - 1]?.role !== "tool");
  const first = prompt[asked + 1];
  return first?.role === "assistant" && first.content[0]?.type !== "reasoning";
}

/**
 * A breakpoint of its own keeps the tools and the system prompt cached for other sessions, and after a compaction. The
 * end needs one only where the request as a whole cannot ask for caching.
 */
function withBreakpoints(prompt: LanguageModelV3Prompt, { marksEnd }: { marksEnd: boolean }): LanguageModelV3Prompt {
  return prompt.map((message, index) =>
    message.role === "system" || (marksEnd && index === prompt.length - 1)
      ? { ...message, providerOptions: { anthropic: { cacheControl } } }
      : message,
  );
}
