import { isObject } from "../../core/repair/json.ts";
import type { MendLine } from "./mend-stream.ts";

const stop = JSON.stringify({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] });

/** Some chat servers give no finish reason. With content and `[DONE]`, which the adapter hides, the reply is whole. */
export function supplyFinishReason(): MendLine {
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
  try {
    const event: unknown = JSON.parse(line.slice("data:".length));
    if (!isObject(event)) return line;
    if (event.type === "message_start") supplyCount(event.message, "input_tokens");
    if (event.type === "message_delta") supplyCount(event, "output_tokens");
    return `data: ${JSON.stringify(event)}`;
  } catch {
    return line; // The adapter reports it.
  }
}

function supplyCount(holder: unknown, count: string): void {
  if (!isObject(holder)) return;
  const usage = isObject(holder.usage) ? holder.usage : {};
  holder.usage = { ...usage, [count]: usage[count] ?? 0 };
}
