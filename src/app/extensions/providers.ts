import type { Environment } from "../../core/environment.ts";
import type { Model } from "../../models/model.ts";
import { environmentFor } from "../../models/setup/endpoints.ts";
import { resolveModel } from "../../models/setup/resolve.ts";
import { ensure } from "../definitions/check.ts";
import { convertModel } from "../definitions/convert.ts";
import type { ProviderDefinition } from "./types.ts";

/** Each protocol's name is also that of the built-in provider that speaks it. */
const protocols = ["chat", "anthropic", "openai", "google"];

export function checkProvider(name: string, provider: ProviderDefinition): void {
  ensure(
    typeof name === "string" && /^[\w-]+$/.test(name),
    `'${name}' cannot be a provider's name.`,
    "Use letters, digits and dashes.",
  );
  const isFine =
    typeof provider === "function" ||
    (typeof provider === "object" &&
      provider &&
      ("languageModel" in provider ||
        (typeof provider.baseUrl === "string" &&
          provider.baseUrl.trim() &&
          protocols.includes(provider.protocol ?? "chat"))));
  ensure(
    isFine,
    `That is not a provider, for '${name}'.`,
    `Pass { baseUrl, apiKey, protocol }, with one of ${protocols.join(", ")}; or an AI SDK provider.`,
  );
}

/** The model `name/modelId`. */
export async function modelFrom(
  name: string,
  provider: ProviderDefinition,
  modelId: string,
  env: Environment,
): Promise<Model> {
  const id = `${name}/${modelId}`;
  if (typeof provider === "function" || "languageModel" in provider) {
    const model = await convertModel(
      "languageModel" in provider ? provider.languageModel(modelId) : provider(modelId),
      env,
    );
    ensure(
      typeof model === "object",
      `The provider '${name}' gave no model for '${modelId}'.`,
      "Return a language model of the AI SDK.",
    );
    return { ...model, id };
  }
  // The key is the provider's own or none: one from the environment never goes to an address that an extension names.
  const { protocol = "chat", baseUrl, apiKey, contextWindow } = provider;
  ensure(apiKey || protocol === "chat", `The provider '${name}' has no apiKey.`, "Give it one where it is registered.");
  const ownEnv = environmentFor({ provider: protocol, baseUrl, apiKey }, env);
  const model = await resolveModel(`${protocol}/${modelId}`, ownEnv);
  const endpoint = model.endpoint && {
    ...model.endpoint,
    urlVariable: `the baseUrl of '${name}'`,
    keyVariable: `the apiKey of '${name}'`,
  };
  return { ...model, id, endpoint, contextWindow: contextWindow ?? model.contextWindow };
}
