// Offshoot's records as attributes of OpenTelemetry's GenAI conventions. None of these holds content.
import type { Attributes } from "@opentelemetry/api";
import { type AssistantBody, callsOf } from "../core/entries.ts";
import type { Usage } from "../core/usage.ts";

/** The providers that the conventions call by another name than we or the AI SDK do. */
const providerNames = new Map([
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["google", "gcp.gemini"],
  ["mistral", "mistral_ai"],
  ["xai", "x_ai"],
]);

/** `id` is `provider/model`. An outside agent's may have no provider. */
export function modelAttributes(id: string) {
  const [, provider, model] = /^(?:([^/]+)\/)?(.*)$/s.exec(id) ?? [];
  return {
    "gen_ai.provider.name": provider && (providerNames.get(provider) ?? provider),
    "gen_ai.request.model": model,
  };
}

export function serverAttributes(baseUrl: string): Attributes {
  const { hostname, port, protocol } = new URL(baseUrl);
  return { "server.address": hostname, "server.port": Number(port || (protocol === "https:" ? 443 : 80)) };
}

export const usageAttributes = (usage: Usage): Attributes => ({
  "gen_ai.usage.input_tokens": usage.inputTokens,
  "gen_ai.usage.output_tokens": usage.outputTokens,
  "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
  "gen_ai.usage.cache_write.input_tokens": usage.cacheWriteTokens,
  "offshoot.usage.cost_usd": usage.costUsd ?? undefined,
});

export function finishReasonOf(reply: AssistantBody): string {
  if (reply.finish === "refusal") return "content_filter";
  return reply.finish === "stop" && callsOf(reply).length > 0 ? "tool_call" : reply.finish;
}
