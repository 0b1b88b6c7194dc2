import { estimateTokens } from "../../core/context/size.ts";
import type { AssistantBody } from "../../core/entries.ts";
import { getArray, getNumber, getString } from "../../core/text/json.ts";
import type { Endpoint, Model, PreparedRequest } from "../model.ts";
import { ProviderError } from "./provider-error.ts";
import { measureTokenRatio } from "./token-ratio.ts";

/** A lower count is a placeholder. */
const leastRealCount = 256;
const smallestDefaultWindow = 4_096;
/** No server truncates a request to fewer tokens than this. */
const leastTruncatedCount = 1_000;

const rates = new WeakMap<Model, number>();

/**
 * Throws if the server answered without reading the whole request. Ollama does so, and the only sign is a low count
 * of input tokens. Many servers count badly, so a low count is checked against the window or a sample.
 */
export async function checkNotTruncated(model: Model, sent: PreparedRequest, reply: AssistantBody): Promise<void> {
  const { endpoint } = model;
  const counted = reply.usage.inputTokens;
  if ((endpoint?.provider !== "ollama" && endpoint?.provider !== "chat") || counted < leastRealCount) return;
  const text = textOf(sent);
  const expected = estimateTokens(text);
  if (counted > expected * 0.75 || expected < smallestDefaultWindow / 2) return;
  const truncated = (window: number | undefined) =>
    new ProviderError("too_long", `the server read only ${counted} of about ${expected} tokens`, { window });

  const isFarBelow = (rate: number) => counted < (expected * rate) / 2;
  // This server has shown before that it counts so low.
  const knownRate = rates.get(model);
  if (knownRate !== undefined && !isFarBelow(knownRate)) return;

  const window = await loadedWindow(endpoint, model.id.slice(endpoint.provider.length + 1), sent.signal);
  if (window !== undefined) {
    if (expected > window) throw truncated(window);
    return;
  }
  if (counted < leastTruncatedCount || expected <= smallestDefaultWindow || !isFarBelow(1)) return;

  const earlier = sent.entries.flatMap((entry) =>
    entry.kind === "assistant" && entry.model === model.id ? [entry.usage.inputTokens] : [],
  );
  const rate = await measureTokenRatio(model, sent, text, counted);
  if (rate !== undefined) rates.set(model, rate);
  const seemsConstant = earlier.length > 0 && earlier.every((count) => count === counted);
  if (rate === undefined ? seemsConstant : !isFarBelow(rate)) return;
  // A count that no earlier one passed is the most that the server reads.
  throw truncated(earlier.every((count) => count <= counted) ? Math.max(counted, smallestDefaultWindow) : undefined);
}

/** Leaves out reasoning and images, which a server may rightly not count. */
function textOf({ prompt, tools }: PreparedRequest): string {
  const texts = [JSON.stringify(tools)];
  for (const { content } of prompt) {
    for (const part of typeof content === "string" ? [{ type: "text", text: content } as const] : content) {
      if (part.type === "text") texts.push(part.text);
      else if (part.type === "tool-call") texts.push(JSON.stringify(part.input));
      else if (part.type === "tool-result") texts.push(getString(part.output, "value") ?? "");
    }
  }
  return texts.join("");
}

/** The window that Ollama loaded the model with. Any other server has no answer to this. */
async function loadedWindow(endpoint: Endpoint, name: string, signal: AbortSignal): Promise<number | undefined> {
  try {
    const response = await endpoint.fetch(`${endpoint.baseUrl.replace(/\/v1$/, "")}/api/ps`, {
      headers: endpoint.headers(),
      signal: AbortSignal.any([signal, AbortSignal.timeout(5_000)]),
    });
    const loaded = getArray(await response.json(), "models").find((each) =>
      [name, `${name}:latest`].includes(getString(each, "name") ?? ""),
    );
    return getNumber(loaded, "context_length") || undefined;
  } catch {
    return undefined;
  }
}
