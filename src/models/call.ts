import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantBody } from "../core/entries.ts";
import { OffshootError } from "../core/errors.ts";
import { legalToolName } from "../core/repair/names.ts";
import { traceModelCall } from "../tracing/model-call.ts";
import { attemptReply } from "./attempt.ts";
import { explain, reasonOf } from "./failures/explain.ts";
import { toProviderError } from "./failures/provider-error.ts";
import { requestFallback } from "./failures/request-fallbacks.ts";
import { retryAfter } from "./failures/retry-policy.ts";
import { checkNotTruncated } from "./failures/truncation.ts";
import type { Model, ModelRequest, ToolDefinition } from "./model.ts";
import { prepareAttempt, requestCacheOf } from "./prepare.ts";
import { learnWindow, lowerOutputLimit, roomForReply } from "./window.ts";

/**
 * Gets one whole reply, however many attempts it takes. Rejects with the signal's reason when that is aborted,
 * with `context_too_long` when a compaction may help, and otherwise with `model_failed`.
 */
export const callModel = (model: Model, request: ModelRequest): Promise<AssistantBody> =>
  traceModelCall(model, request, () => attemptUntilReply(model, request));

async function attemptUntilReply(model: Model, request: ModelRequest): Promise<AssistantBody> {
  const { signal } = request;
  const cache = requestCacheOf(model, request);
  const onEvent: ModelRequest["onEvent"] = (event) =>
    request.onEvent(event.type === "tool_input" ? { ...event, tool: ownName(event.tool, request.tools) } : event);
  let outputLimit = Infinity;
  for (let attempt = 1; ; ) {
    const sent = await prepareAttempt(model, request, cache, outputLimit);
    try {
      const reply = await attemptReply(model, sent, { ...request, onEvent });
      await checkNotTruncated(model, sent, reply).catch((error: unknown) => {
        request.onDiscarded?.(reply.usage);
        throw error;
      });
      return withOwnNames(reply, request.tools);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof OffshootError) throw error;
      const failure = toProviderError(error);
      if (failure.kind === "too_long" && failure.details.window) learnWindow(model, failure.details.window);

      const lower = lowerOutputLimit(failure, sent.maxOutputTokens, roomForReply(model, request));
      if (lower !== undefined) {
        outputLimit = lower;
        continue;
      }

      const fallback = requestFallback(failure, sent, cache.settings);
      if (fallback) {
        cache.settings = fallback.settings;
        if (fallback.notice) request.onEvent({ type: "notice", text: `${model.id} ${fallback.notice}.` });
        continue;
      }

      const retry = retryAfter(failure, attempt, model.retryPolicy);
      if (!retry) throw explain(failure, model, attempt);
      request.onEvent({ type: "retry", attempt, ...retry, reason: reasonOf(failure, model) });
      await sleep(retry.delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
      attempt++;
    }
  }
}

const ownName = (name: string, tools: readonly ToolDefinition[]): string =>
  tools.find((tool) => legalToolName(tool.name) === name)?.name ?? name;

/** Restores the real names of tools that had to be declared under other names. */
function withOwnNames(reply: AssistantBody, tools: readonly ToolDefinition[]): AssistantBody {
  const parts = reply.parts.map((part) =>
    part.type === "tool_call" ? { ...part, name: ownName(part.name, tools) } : part,
  );
  return { ...reply, parts };
}
