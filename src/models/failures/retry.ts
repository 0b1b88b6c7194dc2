import { getString } from "../../core/text/json.ts";
import type { ProviderError } from "./provider-error.ts";
import type { RetryPolicy } from "./retry-policy.ts";

const longestBackOffMs = 30_000;
/** If a server asks for a longer wait than this, the run fails with that reason, and the user decides. */
const longestWaitMs = 300_000;
/** The limit for failures that each take a whole timeout to detect. */
const mostSlowAttempts = 3;

/** When to try again after attempt number `attempt` failed, if at all. */
export function retryAfter(
  failure: ProviderError,
  attempt: number,
  policy: RetryPolicy,
): { delayMs: number; maxAttempts: number } | undefined {
  const maxAttempts = attemptsFor(failure, policy);
  const { waitMs = 0 } = failure.details;
  if (attempt >= maxAttempts || waitMs > longestWaitMs) return undefined;
  // The jitter keeps sessions that failed together from coming back together.
  const backOffMs = Math.min(policy.baseDelayMs * 2 ** (attempt - 1), longestBackOffMs) * (1 + Math.random() / 4);
  return { delayMs: Math.ceil(Math.max(waitMs, backOffMs)), maxAttempts };
}

function attemptsFor({ kind, details }: ProviderError, { attempts }: RetryPolicy): number {
  const timedOut = /TIME_?D?OUT/.test(getString(details.cause, "cause", "code") ?? "");
  if (kind === "stalled" || (kind === "unreachable" && timedOut)) return Math.min(attempts, mostSlowAttempts);
  return kind === "transient" || kind === "rate_limited" || kind === "unreachable" ? attempts : 1;
}
