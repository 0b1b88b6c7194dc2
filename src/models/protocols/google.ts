import type { JSONObject } from "@ai-sdk/provider";
import { type ThinkingLevel, thinkingBudgets } from "../thinking.ts";
import { megabytes, type Protocol, pdfType, usualRules } from "./protocol.ts";

export const google: Protocol = {
  async adapter(modelId, endpoint) {
    const { createGoogleGenerativeAI: create } = await import("@ai-sdk/google");
    return create({ baseURL: endpoint.baseUrl, apiKey: endpoint.key(), fetch: endpoint.fetch })(modelId);
  },

  rules(modelId) {
    const version = geminiVersionOf(modelId);
    const types = ["image/jpeg", "image/png", "image/webp", pdfType];
    return {
      ...usualRules,
      userAfterResults: !/gemma/i.test(modelId),
      keywordsByType: true,
      media: {
        types,
        typesInResults: version >= 3 ? types : [],
        imageBytes: 7 * megabytes,
        totalBytes: 11 * megabytes,
        files: 600,
        pages: 1_000,
      },
    };
  },

  options: (modelId, { thinking }) => ({
    providerOptions: { google: { thinkingConfig: thinkingOf(modelId, thinking) } },
  }),
};

/** An unfamiliar Gemini is taken for a new one, as the adapter takes it. Any other model is 0. */
export function geminiVersionOf(modelId: string): number {
  const match = /(?:^|\/)gemini-(\d+(?:\.\d+)?)?/i.exec(modelId);
  return match ? Number(match[1] ?? Infinity) : 0;
}

function thinkingOf(modelId: string, level: ThinkingLevel | undefined): JSONObject | undefined {
  const version = geminiVersionOf(modelId);
  if (version < 2.5) return undefined;
  const includeThoughts = level !== "off";
  if (level === undefined) return { includeThoughts };
  // Neither Gemini 3 nor 2.5 Pro can stop thinking altogether.
  if (version >= 3) return { includeThoughts, thinkingLevel: level === "off" ? "low" : level };
  return { includeThoughts, thinkingBudget: Math.max(thinkingBudgets[level], modelId.includes("pro") ? 128 : 0) };
}
