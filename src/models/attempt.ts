import { abortable, onAbort } from "../core/async/abort.ts";
import { shareEventLoop } from "../core/async/event-loop.ts";
import { TimeLimit } from "../core/async/time-limit.ts";
import type { AssistantBody } from "../core/entries.ts";
import { wellFormedJson } from "../core/repair/json.ts";
import { getNumber } from "../core/text/json.ts";
import type { Usage } from "../core/usage.ts";
import { type Finish, ReplyCollector } from "./collect.ts";
import { ProviderError } from "./failures/provider-error.ts";
import type { Model, ModelEvent, PreparedRequest } from "./model.ts";

const yieldIfBusy = shareEventLoop({ maxMs: 5, batch: 8 });

/** Sends a request once. It returns a whole reply, or throws on an error, a stop or a stall. */
export async function attemptReply(
  model: Model,
  attempt: PreparedRequest,
  onEvent: (event: ModelEvent) => void,
): Promise<AssistantBody> {
  attempt.signal.throwIfAborted();
  const { stallMs } = model.retryPolicy;
  const ending = new AbortController();
  const { signal } = ending;
  using _ = onAbort(attempt.signal, () => ending.abort(attempt.signal.reason));
  using stall = new TimeLimit(stallMs, () =>
    ending.abort(new ProviderError("stalled", `nothing came for ${stallMs / 1000} s`)),
  );
  const collector = new ReplyCollector(onEvent);

  async function read(): Promise<void> {
    for await (const part of await model.stream({ ...attempt, signal })) {
      signal.throwIfAborted();
      stall.restart();
      collector.add(part);
      await yieldIfBusy();
    }
  }

  try {
    await abortable(read(), signal); // A model that a caller supplied may ignore its signal.
  } catch (error) {
    ending.abort(); // Frees the connection after an error part.
    throw error;
  }

  const { finish } = collector;
  if (!finish) throw endedEarly();
  const reason = finishOf(finish);
  const returned = finish.providerMetadata?.openaiCompatible;
  return {
    kind: "assistant",
    model: model.id,
    parts: collector.parts(),
    finish: reason,
    usage: usageOf(finish, model),
    ...(returned && { metadata: wellFormedJson({ openaiCompatible: returned }) }),
  };
}

const endedEarly = () => new ProviderError("transient", "the reply ended before it was complete");

function finishOf({ finishReason: { unified, raw } }: Finish): AssistantBody["finish"] {
  if (raw === "model_context_window_exceeded")
    throw new ProviderError("too_long", "the window filled up during the reply");
  switch (unified) {
    case "length":
      return "length";
    case "content-filter":
      return "refusal";
    case "error":
      throw new ProviderError("transient", `the reply ended with ${raw ?? "an error"}`);
    case "other":
      // With a reason that the adapter does not know, the server did finish. With no reason, the stream was cut off.
      if (raw === undefined) throw endedEarly();
      if (/^(?:error|network_error|abort|insufficient_system_resource)$/.test(raw)) throw endedEarly();
      return "stop";
    default:
      return "stop";
  }
}

function usageOf({ usage: reported }: Finish, model: Model): Usage {
  const count = (...path: string[]) => Math.max(0, Math.round(getNumber(reported, ...path) ?? 0));
  const cacheReadTokens = count("inputTokens", "cacheRead");
  const cacheWriteTokens =
    count("inputTokens", "cacheWrite") || count("raw", "prompt_tokens_details", "cache_write_tokens");
  const usage = {
    inputTokens: Math.max(count("inputTokens", "total"), cacheReadTokens + cacheWriteTokens),
    outputTokens: count("outputTokens", "total"),
    cacheReadTokens,
    cacheWriteTokens,
    costUsd: null,
  };
  return { ...usage, costUsd: getNumber(reported, "raw", "cost") ?? model.costOf(usage) };
}
