// Makes `gateway/ID` a model, on a server of your own that speaks chat completions:
//   GATEWAY_URL=http://localhost:8000/v1 offshoot run "…" --extension provider.ts --model gateway/ID
import type { ExtensionApi } from "offshoot";

export default function provider(api: ExtensionApi) {
  const { GATEWAY_URL: baseUrl, GATEWAY_API_KEY: apiKey } = process.env;
  if (!baseUrl) throw new Error("GATEWAY_URL is not set.");
  // With the window known, a long session is compacted before the server has to refuse it.
  api.registerProvider("gateway", { protocol: "chat", baseUrl, apiKey, contextWindow: 128_000 });
}
