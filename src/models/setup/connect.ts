import type { LanguageModelV3, SharedV3ProviderOptions } from "@ai-sdk/provider";
import type { Environment } from "../../core/environment.ts";
import { retryPolicyFrom } from "../failures/retry-policy.ts";
import { refusingWebPage } from "../failures/web-page.ts";
import type { Endpoint, Model } from "../model.ts";
import { anthropic } from "../protocols/anthropic.ts";
import { adapterName, chat } from "../protocols/chat.ts";
import { google } from "../protocols/google.ts";
import { openai } from "../protocols/openai.ts";
import type { Protocol } from "../protocols/protocol.ts";
import { familyLimitsOf } from "./families.ts";
import { type Adapter, fromV4, type LanguageModelV4 } from "./v4.ts";

const protocols = { anthropic, openai, google, chat };

/** A model of one of our own providers. */
export async function connect(
  name: keyof typeof protocols,
  modelId: string,
  endpoint: Endpoint,
  env: Environment,
): Promise<Model> {
  const protocol = protocols[name];
  return modelOf(endpoint.provider, await protocol.adapter(modelId, endpoint, env), protocol, env, endpoint);
}

/** Wraps a model that a caller supplied. If we know its protocol, that protocol's rules and options apply. */
export function wrapAdapter(given: LanguageModelV3 | LanguageModelV4, env: Environment): Promise<Model> {
  const adapter = given.specificationVersion === "v4" ? fromV4(given) : given;
  const [provider = "custom", api] = adapter.provider.split(".");
  return modelOf(provider, adapter, protocolOf(provider, api), env);
}

function protocolOf(provider: string, api: string | undefined): Protocol {
  if (provider === "anthropic") return anthropic;
  if (provider === "google") return google;
  return provider === "openai" && api === "responses" ? openai : chat;
}

async function modelOf(
  provider: string,
  adapter: Adapter,
  protocol: Protocol,
  env: Environment,
  endpoint?: Endpoint,
): Promise<Model> {
  const { modelId } = adapter;
  const local = provider === "ollama" || provider === "chat";
  const retryPolicy = retryPolicyFrom(env, { local });
  const listing =
    provider === "ollama" ? undefined : (await import("./prices.ts")).listingOf(provider, modelId, endpoint);
  const family = familyLimitsOf(modelId);
  // The user's own server can give a famous name to any model.
  const window = listing?.contextWindow ?? (local ? undefined : family.contextWindow);
  const contextWindow = window && Math.min(window, protocol.largestWindow ?? Infinity);
  return {
    id: `${provider}/${modelId}`,
    scripted: false,
    contextWindow,
    // OpenRouter reports each reply's cost itself.
    priced: listing !== undefined || provider === "openrouter",
    rules: { ...protocol.rules(modelId, contextWindow), maxOutputTokens: family.maxOutputTokens },
    retryPolicy,
    endpoint,
    costOf: (usage) => listing?.costOf(usage) ?? null,
    async stream(attempt) {
      const own = protocol.options(modelId, attempt);
      const asked = attempt.providerOptions;
      // Our adapter for chat servers has one name for them all, and reads its options under that.
      const given = asked && endpoint && protocol === chat ? { ...asked, [adapterName]: asked[provider] ?? {} } : asked;
      const { stream, response } = await adapter.doStream({
        prompt: attempt.prompt,
        // Some servers refuse an empty list.
        tools: attempt.tools.length > 0 ? attempt.tools : undefined,
        maxOutputTokens: attempt.maxOutputTokens,
        abortSignal: attempt.signal,
        // Raw chunks show that a quiet stream is alive, and hold text that came with no deltas.
        includeRawChunks: true,
        temperature: attempt.temperature,
        ...own,
        providerOptions: given ? overlay(own.providerOptions, given) : own.providerOptions,
      });
      const isHtml = response?.headers?.["content-type"]?.startsWith("text/html");
      return isHtml ? stream.pipeThrough(refusingWebPage()) : stream;
    },
  };
}

function overlay(own: SharedV3ProviderOptions | undefined, given: SharedV3ProviderOptions): SharedV3ProviderOptions {
  const merged = Object.entries(given).map(([provider, options]) => [provider, { ...own?.[provider], ...options }]);
  return { ...own, ...Object.fromEntries(merged) };
}
