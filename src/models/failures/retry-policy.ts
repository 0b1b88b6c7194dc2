import { longestTimerMs } from "../../core/async/time-limit.ts";
import type { Environment } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";
import { getString } from "../../core/text/json.ts";
import type { ProviderError } from "./provider-error.ts";

/** How long a model is waited for, and how often it is asked again. */
export interface RetryPolicy {
  /** The number of attempts, including the first. */
  readonly attempts: number;
  /** The wait before the first retry. It doubles with each one, or grows fourfold under a rate limit. */
  readonly baseDelayMs: number;
  /** The longest silence, before a reply or within it. */
  readonly stallMs: number;
}

export function retryPolicyFrom(env: Environment, { local }: { local: boolean }): RetryPolicy {
  return {
    attempts: wholeNumber(env, "OFFSHOOT_RETRY_ATTEMPTS", 1) ?? 6,
    baseDelayMs: wholeNumber(env, "OFFSHOOT_RETRY_DELAY_MS", 0) ?? 500,
    // A model on a laptop says nothing while it reads a long prompt.
    stallMs: wholeNumber(env, "OFFSHOOT_STALL_TIMEOUT_MS", 1) ?? (local ? 900_000 : 300_000),
  };
}

function wholeNumber(env: Environment, variable: string, least: number): number | undefined {
  const text = env[variable]?.trim();
  if (!text) return undefined;
  if (/^\d+$/.test(text) && Number(text) >= least) return Math.min(Number(text), longestTimerMs);
  const message = `${variable} is '${text}', which is not a whole number from ${least} up.`;
  throw new OffshootError("model_unavailable", message, "Correct it, or unset it to get the default.");
}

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
  // Most rate limits are by the minute, so the default attempts must outlast one.
  const growth = failure.kind === "rate_limited" ? 4 : 2;
  // The jitter keeps sessions that failed together from coming back together.
  const backOffMs = Math.min(policy.baseDelayMs * growth ** (attempt - 1), longestBackOffMs) * (1 + Math.random() / 4);
  return { delayMs: Math.ceil(Math.max(waitMs, backOffMs)), maxAttempts };
}

function attemptsFor({ kind, details }: ProviderError, { attempts }: RetryPolicy): number {
  const timedOut = /TIME_?D?OUT/.test(getString(details.cause, "cause", "code") ?? "");
  if (kind === "stalled" || (kind === "unreachable" && timedOut)) return Math.min(attempts, mostSlowAttempts);
  return kind === "transient" || kind === "rate_limited" || kind === "unreachable" ? attempts : 1;
}
