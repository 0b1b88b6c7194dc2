import { estimateTokens } from "../core/context-size.ts";
import type { AssistantBody } from "../core/entries.ts";
import { digList, digNumber, digText } from "./dig.ts";
import { Fault } from "./fault.ts";
import type { Attempt, Endpoint, Model } from "./model.ts";

/** A lower count is a placeholder. */
const leastRealCount = 256;
const smallestDefaultWindow = 4_096;

/**
 * Throws if the server answered without reading the whole request. Ollama does so, and the only sign is a low count
 * of input tokens. Many servers count badly, so a low count alone is never enough.
 */
export async function checkNotTruncated(model: Model, sent: Attempt, reply: AssistantBody): Promise<void> {
  const { endpoint } = model;
  const counted = reply.usage.inputTokens;
  if ((endpoint?.provider !== "ollama" && endpoint?.provider !== "chat") || counted < leastRealCount) return;
  const expected = textTokens(sent);
  if (counted > expected * 0.75 || expected < smallestDefaultWindow / 2) return;

  const earlier = sent.entries.flatMap((entry) =>
    entry.kind === "assistant" && entry.model === model.id ? [entry.usage.inputTokens] : [],
  );
  if (earlier.length > 0 && earlier.every((count) => count === counted)) return;

  const window = await loadedWindow(endpoint, model.id.slice(endpoint.provider.length + 1), sent.signal);
  const isFarTooLow = counted >= 1_024 && counted < expected / 2 && expected > smallestDefaultWindow;
  const isKnownToCount = endpoint.provider === "ollama" || earlier.some((count) => count > counted);
  if (window === undefined ? isFarTooLow && isKnownToCount : expected > window) {
    throw new Fault("too_long", `the server read only ${counted} of about ${expected} tokens`, { window });
  }
}

/** Leaves out reasoning and images, which a server may rightly not count. */
function textTokens({ prompt, tools }: Attempt): number {
  let tokens = estimateTokens(JSON.stringify(tools));
  for (const { content } of prompt) {
    for (const part of typeof content === "string" ? [{ type: "text", text: content } as const] : content) {
      if (part.type === "text") tokens += estimateTokens(part.text);
      else if (part.type === "tool-call") tokens += estimateTokens(JSON.stringify(part.input));
      else if (part.type === "tool-result") tokens += estimateTokens(digText(part.output, "value") ?? "");
    }
  }
  return tokens;
}

/** The window that Ollama loaded the model with. Any other server has no answer to this. */
async function loadedWindow(endpoint: Endpoint, name: string, signal: AbortSignal): Promise<number | undefined> {
  const key = endpoint.key();
  try {
    const response = await endpoint.fetch(`${endpoint.baseUrl.replace(/\/v1$/, "")}/api/ps`, {
      headers: key ? { authorization: `Bearer ${key}` } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(5_000)]),
    });
    const loaded = digList(await response.json(), "models").find((each) =>
      [name, `${name}:latest`].includes(digText(each, "name") ?? ""),
    );
    return digNumber(loaded, "context_length") || undefined;
  } catch {
    return undefined;
  }
}
