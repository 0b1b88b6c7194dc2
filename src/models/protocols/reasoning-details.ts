import type { MetadataExtractor } from "@ai-sdk/openai-compatible";
import type { JSONObject } from "@ai-sdk/provider";
import { getPath, getString, isObject } from "../../core/text/json.ts";

/**
 * Collects OpenRouter's `reasoning_details`, which hold the signatures of the model behind it and which the adapter
 * discards. What a message has under `openaiCompatible` is sent back as fields of that message. A server that streams
 * `reasoning`, and not `reasoning_content`, reads only that field too, which `reasoning: true` records.
 */
export const reasoningDetails: MetadataExtractor = {
  extractMetadata: async () => undefined,
  createStreamExtractor() {
    const details: JSONObject[] = [];
    let usesReasoningField = false;
    return {
      processChunk(chunk) {
        const delta = getPath(chunk, "choices", 0, "delta");
        usesReasoningField ||= Boolean(getString(delta, "reasoning") && !getString(delta, "reasoning_content"));
        const fragments = getPath(delta, "reasoning_details");
        if (!Array.isArray(fragments)) return;
        for (const fragment of fragments) if (isObject(fragment)) append(details, fragment as JSONObject);
      },
      buildMetadata() {
        if (details.length > 0) return { openaiCompatible: { reasoning_details: details } };
        return usesReasoningField ? { openaiCompatible: { reasoning: true } } : undefined;
      },
    };
  },
};

/** A block's text streams in fragments, with its signature in the last. It goes back as one. */
function append(details: JSONObject[], fragment: JSONObject): void {
  const last = details.at(-1);
  const field = fragment.type === "reasoning.text" ? "text" : fragment.type === "reasoning.summary" && "summary";
  if (!field || !last || last.type !== fragment.type || last.index !== fragment.index || last.signature) {
    details.push({ ...fragment });
    return;
  }
  last[field] = `${last[field] ?? ""}${fragment[field] ?? ""}`;
  if (fragment.signature) last.signature = fragment.signature;
}
