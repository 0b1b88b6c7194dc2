import { setTimeout as sleep } from "node:timers/promises";
import type { AssistantBody } from "../core/entries.ts";
import { OffshootError } from "../core/errors.ts";
import { legalToolName } from "../core/repair/names.ts";
import { attemptReply } from "./attempt.ts";
import { explain, reasonOf } from "./failures/explain.ts";
import { toProviderError } from "./failures/provider-error.ts";
import { requestFallback } from "./failures/request-fallbacks.ts";
import { retryAfter } from "./failures/retry.ts";
import { checkNotTruncated } from "./failures/truncation.ts";
import type { Model, ModelRequest, ToolDefinition } from "./model.ts";
import { prepareAttempt, requestCacheOf } from "./prepare.ts";
import { learnWindow, lowerOutputLimit, roomForReply } from "./window.ts";

export type { ModelEvent, ModelRequest, ToolDefinition } from "./model.ts";

/**
 * Gets one whole reply, however many attempts it takes. Rejects with the signal's reason when that is aborted,
 * with `context_too_long` when a compaction may help, and otherwise with `model_failed`.
 */
export async function callModel(model: Model, request: ModelRequest): Promise<AssistantBody> {
  const { signal } = request;
  const memory = requestCacheOf(model, request);
  let outputLimit = Infinity;
  for (let attempt = 1; ; ) {
    const sent = await prepareAttempt(model, request, memory, outputLimit);
    try {
      const reply = await attemptReply(model, sent, (event) => request.onEvent(event));
      await checkNotTruncated(model, sent, reply);
      return withOwnNames(reply, request.tools);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof OffshootError) throw error;
      const fault = toProviderError(error);
      if (fault.kind === "too_long" && fault.details.window) learnWindow(model, fault.details.window);

      const lower = lowerOutputLimit(fault, sent.maxOutputTokens, roomForReply(model, request));
      if (lower !== undefined) {
        outputLimit = lower;
        continue;
      }

      const concession = requestFallback(fault, sent, memory.terms);
      if (concession) {
        memory.terms = concession.terms;
        if (concession.notice) request.onEvent({ type: "notice", text: `${model.id} ${concession.notice}.` });
        continue;
      }

      const retry = retryAfter(fault, attempt, model.patience);
      if (!retry) throw explain(fault, model, attempt);
      request.onEvent({ type: "retry", attempt, ...retry, reason: reasonOf(fault, model) });
      await sleep(retry.delayMs, undefined, { signal }).catch(() => signal.throwIfAborted());
      attempt++;
    }
  }
}

/** Gives back their own names to tools that had to be declared under others. */
function withOwnNames(reply: AssistantBody, tools: readonly ToolDefinition[]): AssistantBody {
  const ownName = (name: string) => tools.find((tool) => legalToolName(tool.name) === name)?.name ?? name;
  const parts = reply.parts.map((part) => (part.type === "tool_call" ? { ...part, name: ownName(part.name) } : part));
  return { ...reply, parts };
}
