import { calcPrice } from "@pydantic/genai-prices";
import type { Usage } from "../../core/usage.ts";
import type { Endpoint } from "../model.ts";

/** What the price list knows of a model. It is part of the package, so this asks nothing of the network. */
export function listingOf(provider: string, modelId: string, endpoint: Endpoint | undefined) {
  // Any server may run a model of a famous name, so a chat server is known only by its address.
  const seller = provider === "chat" && endpoint ? { providerApiUrl: endpoint.baseUrl } : { providerId: provider };
  const listed = calcPrice({}, modelId, seller);
  if (!listed) return undefined;
  return {
    contextWindow: listed.model.context_window,
    costOf(usage: Usage): number | null {
      const tokens = {
        input_tokens: usage.inputTokens,
        output_tokens: usage.outputTokens,
        cache_read_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheWriteTokens,
      };
      return calcPrice(tokens, modelId, seller)?.total_price ?? null;
    },
  };
}
