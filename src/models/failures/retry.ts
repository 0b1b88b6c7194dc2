import { getString } from "../../core/text/json.ts";
import type { ProviderError } from "./provider-error.ts";
import type { RetryPolicy } from "./retry-policy.ts";

const longestBackOffMs = 30_000;
/** Told to wait longer than this, we stop and say so, and the user can decide. */
const longestWaitMs = 300_000;
/** For faults that each take a whole time-out to find. */
const mostSlowAttempts = 3;

/** When to try again after attempt number `attempt` failed, if at all. */
export function retryAfter(
  fault: ProviderError,
  attempt: number,
  patience: RetryPolicy,
): { delayMs: number; maxAttempts: number } | undefined {
  const maxAttempts = attemptsFor(fault, patience);
  const { waitMs = 0 } = fault.details;
  if (attempt >= maxAttempts || waitMs > longestWaitMs) return undefined;
  // The jitter keeps sessions that failed together from coming back together.
  const backOffMs = Math.min(patience.baseDelayMs * 2 ** (attempt - 1), longestBackOffMs) * (1 + Math.random() / 4);
  return { delayMs: Math.ceil(Math.max(waitMs, backOffMs)), maxAttempts };
}

function attemptsFor({ kind, details }: ProviderError, { attempts }: RetryPolicy): number {
  const timedOut = /TIME_?D?OUT/.test(getString(details.cause, "cause", "code") ?? "");
  if (kind === "stalled" || (kind === "unreachable" && timedOut)) return Math.min(attempts, mostSlowAttempts);
  return kind === "transient" || kind === "rate_limited" || kind === "unreachable" ? attempts : 1;
}
