import { type Environment, withoutSecrets } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";
import { option, type Phrase, phrase } from "../../core/hints/phrase.ts";
import type { Endpoint } from "../model.ts";
import { createFetch } from "./fetch.ts";
import { anthropicHeaders, bearerHeaders, googleHeaders, type Key, type RequestHeaders } from "./headers.ts";
import { proxyFor } from "./proxy.ts";

interface Provider {
  readonly protocol: "anthropic" | "openai" | "google" | "chat";
  /** In each list, the first that is set wins. */
  readonly keyVariables: readonly [string, ...string[]];
  readonly urlVariables: readonly [string, ...string[]];
  readonly needsKey: boolean;
  readonly defaultUrl?: string;
  readonly defaultModel?: string;
  /** Adds the version that people often leave off a base URL. */
  completePath(path: string): string;
  /** By default, the key is sent as a Bearer token. */
  headers?(key: Key, env: Environment): RequestHeaders;
}

const endingInV1 = (path: string) => (path.endsWith("/v1") ? path : `${path}/v1`);

/** In the order in which a default model is looked for. */
export const providers = {
  anthropic: {
    protocol: "anthropic",
    keyVariables: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    urlVariables: ["ANTHROPIC_BASE_URL"],
    needsKey: true,
    defaultUrl: "https://api.anthropic.com/v1",
    defaultModel: "claude-sonnet-5-5",
    completePath: endingInV1,
    headers: anthropicHeaders,
  },
  openai: {
    protocol: "openai",
    keyVariables: ["OPENAI_API_KEY"],
    urlVariables: ["OPENAI_BASE_URL"],
    needsKey: true,
    defaultUrl: "https://api.openai.com/v1",
    defaultModel: "gpt-6.1-sol",
    completePath: (path) => path || "/v1",
  },
  google: {
    protocol: "google",
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    urlVariables: ["GEMINI_BASE_URL"],
    needsKey: true,
    defaultUrl: "https://generativelanguage.googleapis.com/v1beta",
    defaultModel: "gemini-4-argon",
    completePath: (path) => (/\/v\d\w*$/.test(path) ? path : `${path}/v1beta`),
    headers: googleHeaders,
  },
  openrouter: {
    protocol: "chat",
    keyVariables: ["OPENROUTER_API_KEY"],
    urlVariables: ["OPENROUTER_BASE_URL"],
    needsKey: true,
    defaultUrl: "https://openrouter.ai/api/v1",
    defaultModel: "anthropic/claude-sonnet-5.5",
    completePath: endingInV1,
  },
  ollama: {
    protocol: "chat",
    keyVariables: ["OLLAMA_API_KEY"],
    urlVariables: ["OLLAMA_BASE_URL", "OLLAMA_HOST"],
    needsKey: false,
    defaultUrl: "http://localhost:11434/v1",
    completePath: endingInV1,
  },
  chat: {
    protocol: "chat",
    keyVariables: ["CHAT_API_KEY"],
    urlVariables: ["CHAT_BASE_URL"],
    needsKey: false,
    completePath: (path) => path,
  },
} as const satisfies Record<string, Provider>;

export type ProviderName = keyof typeof providers;

export const isProvider = (name: string): name is ProviderName => Object.hasOwn(providers, name);

export const providerNames = Object.keys(providers).filter(isProvider);

/** The first of `variables` that is set; with none set, the first of them and no value. */
export function setting(
  env: Environment,
  variables: readonly [string, ...string[]],
): { variable: string; value: string | undefined } {
  const variable = variables.find((name) => env[name]?.trim()) ?? variables[0];
  return { variable, value: env[variable]?.trim() || undefined };
}

/** As `provider/id`. A server that runs whatever the user has installed has none. */
export function defaultModelOf(name: ProviderName): string | undefined {
  const provider = providers[name];
  return "defaultModel" in provider ? `${name}/${provider.defaultModel}` : undefined;
}

/** Whether the user has set what the provider requires: its key, or its address if it needs no key. */
export function isSetUp(name: ProviderName, env: Environment): boolean {
  const { needsKey, keyVariables, urlVariables } = providers[name];
  return setting(env, needsKey ? keyVariables : urlVariables).value !== undefined;
}

/** The variables that reach a server with a key of its own. Nothing of the user's own account is sent there. */
export function environmentFor(
  { provider, baseUrl, apiKey }: { provider: ProviderName; baseUrl?: string | undefined; apiKey?: string | undefined },
  env: Environment,
): Environment {
  const { keyVariables, urlVariables } = providers[provider];
  const own = { [keyVariables[0]]: apiKey, ...(baseUrl && { [urlVariables[0]]: baseUrl }) };
  return { ...withoutSecrets(env), ANTHROPIC_WORKSPACE_ID: undefined, ...own };
}

const unavailable = (message: string, hint: string | Phrase) => new OffshootError("model_unavailable", message, hint);

/** Reads and checks a provider's settings. No message repeats a value, since a URL can hold a secret too. */
export function endpointOf(name: ProviderName, env: Environment): Endpoint {
  const provider: Provider = providers[name];
  const key = setting(env, provider.keyVariables);
  if (provider.needsKey && !key.value) {
    const hint = phrase`Set it to your API key, or choose another provider's model with ${option("model")}.`;
    throw unavailable(`Models of ${name} need a key, and ${key.variable} is not set.`, hint);
  }
  if (key.value && /[^\x21-\x7e]|^["']/.test(key.value)) {
    const message = `${key.variable} holds a space, a quote, a line break or another character that no key has.`;
    throw unavailable(message, "Copy the key again, with nothing around it.");
  }

  const address = setting(env, provider.urlVariables);
  const given = address.variable === "OLLAMA_HOST" ? ollamaUrl(address.value ?? "") : address.value;
  const text = given ?? provider.defaultUrl;
  const example = `such as ${provider.defaultUrl ?? "http://localhost:8000/v1"}`;
  if (text === undefined) {
    const message = `Models of ${name} need a server, and ${address.variable} is not set.`;
    throw unavailable(message, `Set it to the server's address, ${example}.`);
  }
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw unavailable(`${address.variable} is not an http or https URL.`, `Give a whole address, ${example}.`);
  }
  if (url.username || url.password || url.search) {
    const message = `${address.variable} holds a user name, a password or a query, which cannot be sent.`;
    throw unavailable(message, `Give the address alone, and the key in ${key.variable}.`);
  }
  const headers = (provider.headers ?? bearerHeaders)(key, env);
  return {
    provider: name,
    baseUrl: url.origin + provider.completePath(url.pathname.replace(/\/+$/, "")),
    urlVariable: address.variable,
    keyVariable: key.variable,
    key: () => key.value,
    headers: () => headers,
    fetch: createFetch(proxyFor(url, env)),
  };
}

/** Ollama's own variable may leave out the scheme, the host or the port. */
function ollamaUrl(host: string): string {
  if (host.includes("://")) return host;
  const [, name, port = ":11434", path] = /^(.*?)(:\d+)?(\/.*)?$/s.exec(host) ?? [];
  return `http://${name || "localhost"}${port}${path ?? ""}`;
}
