import { isObject, tryParseJson } from "../../core/text/json.ts";

/** Returns a line of an event stream unchanged, or the text that replaces it. */
type LinePatch = (line: string) => string;

/** A `fetch` whose event streams are patched before an adapter reads them. Each stream gets a patch of its own. */
export function patchingStreams(fetch: typeof globalThis.fetch, newPatch: () => LinePatch): typeof globalThis.fetch {
  return async (input, init) => {
    const response = await fetch(input, init);
    if (!response.ok || !response.body) return response;
    const patch = newPatch();
    const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
    let rest = "";
    const patching = new TransformStream<Uint8Array, Uint8Array>({
      transform(bytes, controller) {
        const lines = decoder.decode(bytes, { stream: true }).split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        controller.enqueue(encoder.encode(lines.map((line) => `${patch(line)}\n`).join("")));
      },
      flush: (controller) => controller.enqueue(encoder.encode(patch(rest + decoder.decode()))),
    });
    return new Response(response.body.pipeThrough(patching), {
      status: response.status,
      headers: [...response.headers],
    });
  };
}

const stop = JSON.stringify({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] });

/** Some chat servers give no finish reason. With content and `[DONE]`, which the adapter hides, the reply is whole. */
export function supplyFinishReason(): LinePatch {
  let hasContent = false;
  let hasReason = false;
  return (line) => {
    // Quotes inside a JSON string are escaped, so the model's own words cannot match.
    hasContent ||= /"content"\s*:\s*"[^"]|"tool_calls"\s*:\s*\[\s*\{/.test(line);
    hasReason ||= /"finish_reason"\s*:\s*"/.test(line);
    return hasContent && !hasReason && /^data:\s*\[DONE\]/.test(line) ? `data: ${stop}\n\n${line}` : line;
  };
}

/** Servers that imitate Anthropic's API may count nothing, and the adapter refuses an event with no count. */
export function supplyUsage(line: string): string {
  if (!/^data:.*"message_(?:start|delta)"/.test(line)) return line;
  const event = tryParseJson(line.slice("data:".length));
  if (!isObject(event)) return line; // The adapter reports a malformed event.
  if (event.type === "message_start") supplyCount(event.message, "input_tokens");
  if (event.type === "message_delta") supplyCount(event, "output_tokens");
  return `data: ${JSON.stringify(event)}`;
}

function supplyCount(holder: unknown, count: string): void {
  if (!isObject(holder)) return;
  const usage = isObject(holder.usage) ? holder.usage : {};
  holder.usage = { ...usage, [count]: usage[count] ?? 0 };
}
