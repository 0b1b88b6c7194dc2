// Only OpenTelemetry's API is used here. Until a program registers an SDK, each of its calls does nothing.
import { type Context, createContextKey, type Span, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import type { Environment } from "../core/environment.ts";
import { version } from "../package.ts";

/** Asked for at each use: a tracer that is kept would miss an SDK that another copy of the API registers later. */
export const tracer = (): Tracer => trace.getTracer("offshoot", version);

/** What a run tells the spans that start within it. */
export interface SpanScope {
  readonly sessionId?: string;
  /** The user has asked for prompts, replies, arguments, results and errors' messages. */
  readonly withContent?: boolean;
}

const scopeKey = createContextKey("offshoot scope");

export const withScope = (context: Context, scope: SpanScope): Context => context.setValue(scopeKey, scope);
export const scopeOf = (context: Context): SpanScope => context.getValue(scopeKey) ?? {};

export const wantsContent = (env: Environment): boolean =>
  /^(true|span_only|span_and_event)$/i.test(env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "");

/** A message counts as content, since it may quote a prompt, a result or a file. */
export function markFailed(span: Span, { withContent }: SpanScope, type: string, message?: string): void {
  span.setAttribute("error.type", type);
  span.setStatus({ code: SpanStatusCode.ERROR, message: withContent ? message : undefined });
}
