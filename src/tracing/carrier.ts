// How a trace is stored with a prompt, and found again by whichever process advances its run.
import { type Context, createTraceState, isSpanContextValid, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import type { Carried } from "../core/carried.ts";

/** Makes the active span, if there is one, the parent of the prompt's run. Baggage is not stored. */
export function withActiveSpan(carried?: Carried): Carried | undefined {
  const active = trace.getActiveSpan()?.spanContext();
  if (!active || !isSpanContextValid(active)) return carried;
  const { traceId, spanId, traceFlags, traceState } = active;
  return { ...carried, parentSpan: { traceId, spanId, traceFlags, traceState: traceState?.serialize() } };
}

/** Never the active context: the process that advances a run may be doing so for somebody else. */
export function parentContextOf(carried: Carried | undefined): Context {
  if (!carried?.parentSpan) return ROOT_CONTEXT;
  const { traceState, ...ids } = carried.parentSpan;
  const state = traceState ? createTraceState(traceState) : undefined;
  return trace.setSpanContext(ROOT_CONTEXT, { ...ids, traceState: state, isRemote: true });
}
