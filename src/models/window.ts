import { contextTokens } from "../core/context-size.ts";
import type { Model, ModelRequest } from "./model.ts";

/** Enough for a short reply. Providers refuse a limit near nothing, and an estimate may be too high. */
export const leastOutputTokens = 512;
const estimateMargin = 1.1;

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
  return Math.floor(window - contextTokens(request.entries, request.system, request.tools) * estimateMargin);
}
