import { context, SpanKind, trace } from "@opentelemetry/api";
import type { AssistantBody, Entry } from "../core/entries.ts";
import { toFailure } from "../core/errors.ts";
import { finishReasonOf, modelAttributes, serverAttributes, usageAttributes } from "./attributes.ts";
import { inputContent, outputContent, systemContent } from "./content.ts";
import { markFailed, scopeOf, tracer } from "./tracer.ts";

interface TracedModel {
  readonly id: string;
  readonly endpoint?: { readonly baseUrl: string };
}

interface TracedRequest {
  readonly system: string;
  readonly entries: readonly Entry[];
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
  readonly signal: AbortSignal;
}

/** Runs `call`, with all its attempts, in a `chat` span. */
export async function traceModelCall(
  model: TracedModel,
  request: TracedRequest,
  call: () => Promise<AssistantBody>,
): Promise<AssistantBody> {
  const parent = context.active();
  const scope = scopeOf(parent);
  const named = modelAttributes(model.id);
  const span = tracer().startSpan(`chat ${named["gen_ai.request.model"]}`, {
    kind: SpanKind.CLIENT,
    attributes: {
      "gen_ai.operation.name": "chat",
      ...named,
      ...(model.endpoint && serverAttributes(model.endpoint.baseUrl)),
      "gen_ai.conversation.id": scope.sessionId,
      "gen_ai.request.stream": true,
      "gen_ai.request.temperature": request.temperature,
      "gen_ai.request.max_tokens": request.maxOutputTokens,
    },
  });
  const withContent = scope.withContent && span.isRecording();
  if (withContent) span.setAttributes({ ...systemContent(request.system), ...inputContent(request.entries) });
  try {
    const reply = await context.with(trace.setSpan(parent, span), call);
    span.setAttributes({ ...usageAttributes(reply.usage), "gen_ai.response.finish_reasons": [finishReasonOf(reply)] });
    if (withContent) span.setAttributes(outputContent(reply));
    return reply;
  } catch (error) {
    const { code, message } = toFailure(error);
    if (request.signal.aborted) span.setAttribute("offshoot.cancelled", true);
    else markFailed(span, scope, code, message);
    throw error;
  } finally {
    span.end();
  }
}
