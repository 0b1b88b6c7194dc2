import { contextTokens } from "../core/context/size.ts";
import type { ProviderError } from "./failures/provider-error.ts";
import type { Model, ModelRequest } from "./model.ts";

/** Room for a short reply. Providers refuse a limit near zero, and our estimate of the input may be too high. */
export const leastOutputTokens = 512;
const estimateMargin = 1.1;
/** An allowance for the tokens that a chat template adds, which an estimate of the messages misses. */
const templateTokens = 256;

const stated = new WeakMap<Model, number>();

/** Remembers the window that a model's server named, which is worth more than any list or setting. */
export function learnWindow(model: Model, window: number): void {
  stated.set(model, window);
}

/** The smallest window that anyone has claimed. */
export function windowOf(model: Model, request: Pick<ModelRequest, "contextWindow">): number | undefined {
  const window = Math.min(request.contextWindow ?? model.contextWindow ?? Infinity, stated.get(model) ?? Infinity);
  return Number.isFinite(window) ? window : undefined;
}

/** What the window has left for the reply. Some servers count the output limit against it, used or not. */
export function roomForReply(model: Model, request: ModelRequest): number {
  const window = windowOf(model, request);
  if (window === undefined) return Infinity;
  const input = contextTokens(request.entries, request.system, request.tools);
  return Math.floor(window - input * estimateMargin - templateTokens);
}

const countsOutput = /maximum context length|context limit|too large for/i;
const inputCount = /(\d+) (?:in the messages|of text input|input tokens)|(?:resulted in|context limit:) (\d+)/;

/** After "too long", a lower output limit to try, if it may have been the limit that passed the window. */
export function lowerOutputLimit({ kind, details }: ProviderError, refused: number, room: number): number | undefined {
  const { body = "", window } = details;
  if (kind !== "too_long" || window === undefined || !countsOutput.test(body)) return undefined;
  const counted = inputCount.exec(body);
  const left = Math.min(room, window - Number(counted?.[1] ?? counted?.[2] ?? 0));
  const lower = left < refused ? left : Math.floor(refused / 2);
  return lower >= leastOutputTokens ? lower : undefined;
}
