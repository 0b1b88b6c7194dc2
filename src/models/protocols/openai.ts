import type { ThinkingLevel } from "../thinking.ts";
import { imageTypes, megabytes, type Protocol, pdfType, usualRules } from "./protocol.ts";

export const openai: Protocol = {
  // Beyond this window, a model either refuses the input or charges double for all of it.
  largestWindow: 272_000,

  async adapter(modelId, endpoint) {
    const { createOpenAI } = await import("@ai-sdk/openai");
    const provider = createOpenAI({ baseURL: endpoint.baseUrl, apiKey: endpoint.key(), fetch: endpoint.fetch });
    return provider.responses(modelId);
  },

  rules() {
    const types = [...imageTypes, pdfType];
    return {
      ...usualRules,
      media: {
        types,
        typesInResults: types,
        imageBytes: 15 * megabytes,
        totalBytes: 32 * megabytes,
        files: 500,
        pages: 100,
      },
    };
  },

  options(modelId, { tools, thinking, cacheKey, without }) {
    const reasoning = thinking !== undefined && isOpenAiReasoner(modelId);
    return {
      // By default the Responses API is strict, and the model then fills every optional argument with "" or 0.
      ...(tools.length > 0 && { tools: tools.map((tool) => ({ ...tool, strict: false })) }),
      providerOptions: {
        openai: {
          // The thread is the only record: reasoning comes back encrypted, and we send it again.
          store: false,
          promptCacheKey: (!without.includes("prompt_cache_key") && cacheKey.slice(0, 64)) || undefined,
          ...(reasoning && { reasoningEffort: effortOf(modelId, thinking) }),
          ...(reasoning && thinking !== "off" && { reasoningSummary: "auto" }),
        },
      },
    };
  },
};

export const isOpenAiReasoner = (modelId: string): boolean => /^(?:o\d|gpt-(?:[5-9]|\d\d)(?!\d))/.test(modelId);

/** `off` is the least that each generation allows. */
function effortOf(modelId: string, level: ThinkingLevel): string {
  if (level !== "off") return level;
  if (/^gpt-(?:5\.\d|6-sol$|6-luna$|6\.1-terra$)/.test(modelId)) return "none";
  return /^gpt-5(?:-|$)/.test(modelId) ? "minimal" : "low";
}
