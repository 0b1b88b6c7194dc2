import type { Environment } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";
import type { Endpoint } from "../model.ts";
import { type ChatBody, fitChatBody, type SendReasoning, sendReasoningModes } from "./chat-body.ts";
import { imageTypes, megabytes, type Protocol, pdfType, usualRules } from "./protocol.ts";
import { reasoningDetails } from "./reasoning-details.ts";
import { patchingStreams, supplyFinishReason } from "./stream-patches.ts";

export const nineCharacterIds = /^[A-Za-z0-9]{9}$/;

/** The adapter files a call's thought signature under its name, yet sends back only those under `google`. */
export const adapterName = "google";

export const chat: Protocol = {
  async adapter(modelId, endpoint, env) {
    const server = { provider: endpoint.provider, sendReasoning: sendReasoningOf(modelId, endpoint, env) };
    const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
    return createOpenAICompatible({
      name: adapterName,
      baseURL: endpoint.baseUrl,
      apiKey: endpoint.key(),
      fetch: patchingStreams(endpoint.fetch, supplyFinishReason),
      includeUsage: true,
      metadataExtractor: reasoningDetails,
      transformRequestBody: (body) => fitChatBody(body as ChatBody, server),
    })(modelId);
  },

  // A chat server may run any model, so these are what the strictest of the usual ones take.
  rules(modelId) {
    const isMistral = /(?:mi[sx]|minis|magis|codes|devs|pix|vox)tral/i.test(modelId);
    const readsPdfs = /claude|gemini|gpt-(?!oss|3)/i.test(modelId);
    return {
      ...usualRules,
      callIds: isMistral ? nineCharacterIds : /^[\w-]{1,40}$/,
      userAfterResults: !isMistral && !/gemma/i.test(modelId),
      plainKeys: /claude/i.test(modelId),
      keywordsByType: /gemini/i.test(modelId),
      media: {
        types: readsPdfs ? [...imageTypes, pdfType] : imageTypes,
        // The adapter would send them as base64 inside text.
        typesInResults: [],
        imageBytes: 3.75 * 2 ** 20,
        totalBytes: 11 * megabytes,
        files: isMistral ? 8 : 100,
        pages: 100,
      },
    };
  },

  options: (_modelId, { thinking }) =>
    thinking
      ? { providerOptions: { openaiCompatible: { reasoningEffort: thinking === "off" ? "none" : thinking } } }
      : {},
};

function sendReasoningOf(modelId: string, { baseUrl }: Endpoint, env: Environment): SendReasoning {
  const chosen = env.CHAT_SEND_REASONING?.trim();
  if (!chosen) {
    if (/(?:groq\.com|cerebras\.ai)$/.test(new URL(baseUrl).hostname)) return "never";
    return /deepseek/i.test(modelId) ? "always" : "own";
  }
  const mode = sendReasoningModes.find((each) => each === chosen);
  if (mode) return mode;
  const hint = `Set it to one of ${sendReasoningModes.join(", ")}, or unset it.`;
  throw new OffshootError("model_unavailable", `CHAT_SEND_REASONING is '${chosen}'.`, hint);
}
