import { resolve } from "node:path";
import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { Environment } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { isStandIn } from "../../core/settings.ts";
import type { Model } from "../model.ts";
import { endpointOf, isProvider, isSetUp, providerNames, providers, setting } from "./endpoints.ts";
import type { LanguageModelV4 } from "./v4.ts";

// Everything heavy is imported where it is first needed: most commands call no model.

const scriptPrefix = "script/";

/** `configured` is the model of `config.yaml`. */
export function defaultModelId(env: Environment, configured?: string): string {
  const chosen = env.OFFSHOOT_MODEL?.trim() || configured;
  if (chosen) return chosen;
  for (const [name, provider] of Object.entries(providers)) {
    const hasKey = setting(env, provider.keyVariables).value !== undefined;
    if (hasKey && "defaultModel" in provider) return `${name}/${provider.defaultModel}`;
  }
  throw new OffshootError(
    "model_unavailable",
    "No model is chosen, and no provider's key is set.",
    phrase`Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or name a model with ${option("model")} or OFFSHOOT_MODEL, such as ollama/qwen3.`,
  );
}

/** The id to store: a script's path is made absolute, so that a process in another folder finds it. */
export function canonicalModelId(id: string, cwd: string): string {
  const file = id.startsWith(scriptPrefix) ? id.slice(scriptPrefix.length) : "";
  return file ? scriptPrefix + resolve(cwd, file) : id;
}

/** Checks everything that can be checked without a request. */
export async function resolveModel(id: string, env: Environment): Promise<Model> {
  if (isStandIn(id) && !isStandIn(defaultModelId(env))) return resolveModel(defaultModelId(env), env);
  const [, provider, name] = /^([^/]+)\/(.*\S.*)$/s.exec(id) ?? [];
  const choices = `The providers are ${providerNames.join(", ")} and script.`;
  if (provider === undefined || name === undefined) {
    const hint = `Write it as provider/id, such as anthropic/${providers.anthropic.defaultModel}. ${choices}`;
    throw new OffshootError("model_unavailable", `The model '${id}' does not name both a provider and an id.`, hint);
  }
  if (provider === "script") return (await import("../script/model.ts")).scriptedModel(id, name);
  if (!isProvider(provider)) {
    const hint = `${choices} For any other chat-completions server, set CHAT_BASE_URL and use chat/${name}.`;
    throw new OffshootError("model_unavailable", `The model '${id}' names an unknown provider, '${provider}'.`, hint);
  }
  const endpoint = endpointOf(provider, env);
  return (await import("./connect.ts")).connect(providers[provider].protocol, name, endpoint, env);
}

/** Any AI SDK model as a `Model`. Only the settings for retries are read from `env`. */
export async function wrapModel(adapter: LanguageModelV3 | LanguageModelV4, env: Environment = {}): Promise<Model> {
  return (await import("./connect.ts")).wrapAdapter(adapter, env);
}

export interface ProviderStatus {
  readonly provider: string;
  /** The variable that the provider requires: its key, or its address if it needs no key. */
  readonly variable: string;
  /** Whether that variable is set, and the provider's settings are well formed. No request is sent. */
  readonly ready: boolean;
}

export function describeProviders(env: Environment): ProviderStatus[] {
  return providerNames.map((provider) => {
    const { needsKey, keyVariables, urlVariables } = providers[provider];
    const { variable } = setting(env, needsKey ? keyVariables : urlVariables);
    try {
      endpointOf(provider, env);
      return { provider, variable, ready: isSetUp(provider, env) };
    } catch {
      return { provider, variable, ready: false };
    }
  });
}
