import { LRUCache } from "lru-cache";
import { OffshootError } from "../../core/errors.ts";
import type { Answer } from "./connection.ts";

/** GitHub asks for at least a minute when it names no time. */
const unstatedWaitMs = 60_000;
/** GitHub's longest window is an hour. A wrong header must not silence a server for longer. */
const longestBlockMs = 3_600_000;
/** A forge states times in whole seconds. */
const shortestBlockMs = 1000;

/** When each account may send again. All of a process's requests share it, as they share the limit. */
const blockedUntil = new LRUCache<string, number>({ max: 1000 });

export const blockedForMs = (account: string): number => Math.max(0, (blockedUntil.get(account) ?? 0) - Date.now());

/** Notes what an answer says of the limit, and returns whether the request was turned away because of it. */
export function noteRateLimit(account: string, { status, headers, text }: Answer): boolean {
  const isSpent = headers.get("x-ratelimit-remaining") === "0";
  const isLimited =
    status === 429 ||
    (status === 403 && (isSpent || headers.has("retry-after") || /rate limit|abuse detection/i.test(text)));
  if (!isLimited && !isSpent) return false;
  const waitMs = Math.min(Math.max(statedWaitMs(headers, isSpent) ?? unstatedWaitMs, shortestBlockMs), longestBlockMs);
  blockedUntil.set(account, Date.now() + Math.max(waitMs, blockedForMs(account)));
  return isLimited;
}

function statedWaitMs(headers: Headers, isSpent: boolean): number | undefined {
  // The forge's times are by its own clock, from which this machine's may differ.
  const now = Date.parse(headers.get("date") ?? "") || Date.now();
  const after = headers.get("retry-after") ?? "";
  const waits = [
    /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - now,
    isSpent ? Number.parseInt(headers.get("x-ratelimit-reset") ?? "", 10) * 1000 - now : Number.NaN,
  ].filter(Number.isFinite);
  return waits.length > 0 ? Math.max(...waits) : undefined;
}

export function rateLimited(host: string, waitMs: number): OffshootError {
  const until = new Date(Date.now() + waitMs).toISOString().slice(11, 19);
  const wait = waitMs > 90_000 ? `${Math.ceil(waitMs / 60_000)} minutes` : `${Math.ceil(waitMs / 1000)} s`;
  const message = `The rate limit of ${host} allows no more requests until ${until} UTC.`;
  return new OffshootError("rate_limited", message, `Try again in ${wait}.`);
}
