import type { LanguageModelV3StreamPart as Part } from "@ai-sdk/provider";
import { ProviderError } from "./provider-error.ts";

/**
 * Fails a response of type HTML that holds no event, which is what a wrong address gives. The type alone does not tell,
 * since some web frameworks give it to an event stream too.
 */
export function refusingWebPage(): TransformStream<Part, Part> {
  let hasEvents = false;
  const check = () => {
    if (!hasEvents) throw new ProviderError("refused", "the server answered with a web page");
  };
  return new TransformStream({
    transform(part, controller) {
      hasEvents ||= part.type === "raw";
      if (part.type !== "stream-start") check();
      controller.enqueue(part);
    },
    flush: check,
  });
}
