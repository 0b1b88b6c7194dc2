// Which models the user can choose from, by asking the providers that they have set up.
import type { Environment } from "../../core/environment.ts";
import { messageOf } from "../../core/errors.ts";
import { getArray, getNumber, getPath, getString, tryParseJson } from "../../core/text/json.ts";
import { reasonOf } from "../failures/explain.ts";
import { ProviderError, toProviderError } from "../failures/provider-error.ts";
import type { Endpoint } from "../model.ts";
import { geminiVersionOf } from "../protocols/google.ts";
import { defaultModelOf, endpointOf, isSetUp, type ProviderName, providerNames } from "./endpoints.ts";

export interface AvailableModels {
  /** Each as `provider/id`. The configured ones come first, then each provider's, newest first. */
  readonly models: readonly string[];
  /** A sentence for each provider that could not be asked. */
  readonly notes: readonly string[];
}

/** The part of `config.yaml` that names models. */
interface ConfiguredModels {
  readonly model?: string | undefined;
  readonly models?: Readonly<Record<string, unknown>> | undefined;
}

export const configuredModels = (env: Environment, config: ConfiguredModels): string[] =>
  [env.OFFSHOOT_MODEL?.trim(), config.model, ...Object.keys(config.models ?? {})].flatMap((id) => id || []);

/** Asks all providers at once. It rejects only if `signal` is aborted. */
export async function availableModels(
  env: Environment,
  config: ConfiguredModels,
  { signal, timeoutMs = 4_000 }: { signal?: AbortSignal; timeoutMs?: number } = {},
): Promise<AvailableModels> {
  const limit = AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]);
  const lists = await Promise.all(
    providerNames.filter((name) => isSetUp(name, env)).map((name) => modelsOf(name, env, limit)),
  );
  signal?.throwIfAborted();
  return {
    models: [...new Set([...configuredModels(env, config), ...lists.flatMap(({ models }) => models)])],
    notes: lists.flatMap(({ notes }) => notes),
  };
}

async function modelsOf(name: ProviderName, env: Environment, signal: AbortSignal): Promise<AvailableModels> {
  const unlisted = (reason: string) => [`The models of ${name} could not be listed: ${reason}`];
  let endpoint: Endpoint;
  try {
    endpoint = endpointOf(name, env);
  } catch (error) {
    return { models: [], notes: unlisted(messageOf(error)) };
  }
  try {
    const listed = (await fetchList(name, endpoint, signal)).filter(isForChat);
    const ids = listed.sort((a, b) => recencyOf(b) - recencyOf(a)).map((model) => `${name}/${idOf(model)}`);
    return { models: ids, notes: [] };
  } catch (error) {
    const failure = signal.aborted ? new ProviderError("stalled", "it did not answer in time") : toProviderError(error);
    // A gateway may pass requests on, and yet have no list.
    const usual = defaultModelOf(name);
    return {
      models: usual && failure.kind !== "bad_key" ? [usual] : [],
      notes: unlisted(`${reasonOf(failure, { endpoint })}.`),
    };
  }
}

/** These two send their lists in pages, and 1,000 is the largest page of each. */
const queries: Partial<Record<ProviderName, string>> = { anthropic: "?limit=1000", google: "?pageSize=1000" };

async function fetchList(name: ProviderName, endpoint: Endpoint, signal: AbortSignal): Promise<readonly unknown[]> {
  const url = `${endpoint.baseUrl}/models${queries[name] ?? ""}`;
  const response = await endpoint.fetch(url, { headers: endpoint.headers(), signal });
  const responseBody = await response.text();
  if (!response.ok) throw Object.assign(new Error(response.statusText), { statusCode: response.status, responseBody });
  const body = tryParseJson(responseBody);
  // Together sends a bare array, and Ollama sends null when nothing is installed.
  const list = Array.isArray(body) ? body : getPath(body, name === "google" ? "models" : "data");
  if (list === null || Array.isArray(list)) return list ?? [];
  throw new ProviderError("refused", "its answer is not a list of models");
}

const idOf = (model: unknown): string =>
  getString(model, "id") ?? getString(model, "name")?.replace(/^models\//, "") ?? "";

/** Most lists say nothing of what a model is for, so its name has to. */
const otherPurpose =
  /embed|rerank|moderation|whisper|dall-e|davinci|babbage|turbo-instruct|computer-use|deep-research|search-(?:preview|api)|(?:^|[/-])(?:tts|transcribe|audio|realtime|live|image|sora|bge|minilm|aqa)(?![a-z])/i;

function isForChat(model: unknown): boolean {
  const id = idOf(model);
  const lacks = (wanted: string, ...path: string[]) =>
    Array.isArray(getPath(model, ...path)) && !getArray(model, ...path).includes(wanted);
  return (
    /^[^\s\p{C}]+$/u.test(id) &&
    !otherPurpose.test(id) &&
    !lacks("generateContent", "supportedGenerationMethods") &&
    !lacks("tools", "supported_parameters") &&
    !lacks("text", "architecture", "output_modalities")
  );
}

/** Greater for a newer model of the same list. Gemini's list has no dates, and an alias there has no version. */
function recencyOf(model: unknown): number {
  const date = getNumber(model, "created") ?? Date.parse(getString(model, "created_at") ?? "");
  const version = geminiVersionOf(idOf(model));
  return date || (Number.isFinite(version) ? version : 0);
}
