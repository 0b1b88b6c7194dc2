import { abortable, onAbort } from "../core/async/abort.ts";
import { shareEventLoop } from "../core/async/event-loop.ts";
import { TimeLimit } from "../core/async/time-limit.ts";
import type { AssistantBody } from "../core/entries.ts";
import { wellFormedJson } from "../core/repair/json.ts";
import { ReplyCollector } from "./collect.ts";
import { ProviderError } from "./failures/provider-error.ts";
import { endedEarly, finishOf } from "./finish.ts";
import type { Model, ModelRequest, PreparedRequest } from "./model.ts";
import { usageOf, usageSoFar } from "./reply-usage.ts";

const yieldIfBusy = shareEventLoop({ maxMs: 5, batch: 8 });

/** Sends a request once. It returns a whole reply, or throws on an error, a refusal, a stop or a stall. */
export async function attemptReply(
  model: Model,
  attempt: PreparedRequest,
  { onEvent, onDiscarded }: Pick<ModelRequest, "onEvent" | "onDiscarded">,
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
    return replyFrom(collector, model);
  } catch (error) {
    ending.abort(); // Frees the connection after an error part.
    const usage = usageSoFar(collector, model);
    if (usage) onDiscarded?.(usage);
    throw error;
  }
}

function replyFrom(collector: ReplyCollector, model: Model): AssistantBody {
  const { finish, lastEvent, hasRefusal } = collector;
  if (!finish) throw endedEarly();
  const parts = collector.parts();
  const text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  const returned = finish.providerMetadata?.openaiCompatible;
  return {
    kind: "assistant",
    model: model.id,
    parts,
    finish: finishOf({ finish, lastEvent, hasRefusal, text }),
    usage: usageOf(finish, model),
    ...(returned && { metadata: wellFormedJson({ openaiCompatible: returned }) }),
  };
}
