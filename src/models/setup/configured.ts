import type { Usage } from "../../core/usage.ts";
import type { Model } from "../model.ts";

/** In US dollars for a million tokens. Cached tokens cost as much as other input, unless they have a price. */
interface Price {
  readonly input: number;
  readonly output: number;
  readonly cache_read?: number | undefined;
  readonly cache_write?: number | undefined;
}

/** One model under `models` in `config.yaml`. */
export interface ModelConfig {
  readonly context_window?: number | undefined;
  readonly max_output_tokens?: number | undefined;
  readonly price?: Price | undefined;
}

/** The model, with what the user's config says of it in place of what the price list and its family say. */
export function withConfig(model: Model, config: ModelConfig | undefined): Model {
  if (!config) return model;
  const { context_window = model.contextWindow, max_output_tokens = model.rules.maxOutputTokens, price } = config;
  return {
    ...model,
    contextWindow: context_window,
    rules: { ...model.rules, maxOutputTokens: max_output_tokens },
    ...(price && { priced: true, costOf: (usage) => costAt(price, usage) }),
  };
}

function costAt({ input, output, cache_read = input, cache_write = input }: Price, usage: Usage): number {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  const uncached = inputTokens - cacheReadTokens - cacheWriteTokens;
  return (
    (uncached * input + cacheReadTokens * cache_read + cacheWriteTokens * cache_write + outputTokens * output) / 1e6
  );
}
