import { context, propagation, ROOT_CONTEXT } from "@opentelemetry/api";

/** Runs `work` in the trace that W3C's `traceparent` and `tracestate` name. A missing or malformed value is ignored. */
export const inTraceOf = <Result>(carrier: { traceparent?: string; tracestate?: string }, work: () => Result): Result =>
  context.with(propagation.extract(ROOT_CONTEXT, carrier), work);
