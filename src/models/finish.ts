// How a reply ended. The adapters call every reason that they do not know `other`, and some of those are failures.
import type { AssistantBody } from "../core/entries.ts";
import { getArray, getString } from "../core/text/json.ts";
import { ProviderError } from "./failures/provider-error.ts";
import type { Finish } from "./reply-usage.ts";

const cutOff = /^(?:max_tokens|model_length|pause_turn)$/i;
const blocked = /refusal|sensitive|safety|prohibited|recitation|content_filter|guardrail|^language$/i;
const broken =
  /malformed|unexpected_tool|too_many_tool|missing_thought|unspecified|error|^(?:other|abort|insufficient_system_resource)$/i;

export const endedEarly = () => new ProviderError("transient", "the reply ended before it was complete");

interface Ending {
  readonly finish: Finish;
  /** The last event of the stream, as the server sent it. */
  readonly lastEvent: unknown;
  readonly text: string;
  readonly hasRefusal: boolean;
}

/** Whether one of OpenAI's events holds the model's own refusal. The adapters overlook one that comes beside a call. */
export const holdsRefusal = (event: unknown): boolean =>
  [
    getString(event, "choices", 0, "delta", "refusal"),
    getString(event, "type") === "response.refusal.delta" && getString(event, "delta"),
    ...getArray(event, "item", "content").map((part) => getString(part, "refusal")),
  ].some(Boolean);

/** Throws unless the reply can join the history. */
export function finishOf(ending: Ending): Exclude<AssistantBody["finish"], "refusal"> {
  const { unified, raw } = ending.finish.finishReason;
  const unknown = unified === "other" ? (raw ?? "") : "";
  if (raw === "model_context_window_exceeded")
    throw new ProviderError("too_long", "the window filled up during the reply");
  if (unified === "content-filter" || ending.hasRefusal || blocked.test(unknown))
    throw new ProviderError("blocked", refusalIn(ending));
  if (unified === "error" || broken.test(unknown))
    throw new ProviderError("transient", `the reply ended with ${raw ?? "an error"}`);
  if (unified === "length" || cutOff.test(unknown) || getString(ending.lastEvent, "type") === "response.incomplete")
    return "length";
  // With a reason that nobody here knows, the server did finish. With no reason, the stream was cut off.
  if (unified === "other" && raw === undefined) throw endedEarly();
  return "stop";
}

function refusalIn({ finish: { finishReason, providerMetadata: metadata }, text, hasRefusal }: Ending): string {
  if (hasRefusal && text.trim()) return text;
  const kind = getString(metadata, "anthropic", "stopDetails", "category") ?? finishReason.raw ?? "a refusal";
  const explanation =
    getString(metadata, "anthropic", "stopDetails", "explanation") ?? getString(metadata, "google", "finishMessage");
  return explanation ? `${explanation.replace(/\.$/, "")} (${kind})` : `the reply ended with ${kind}`;
}
