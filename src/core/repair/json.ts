import type { JSONObject } from "@ai-sdk/provider";
import { wellFormed } from "../text/text.ts";

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

function mend(_key: string, value: unknown): unknown {
  if (typeof value === "string") return wellFormed(value);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [wellFormed(key), member]));
}

/** A copy of a JSON value in which every string, keys included, is well formed. */
export const wellFormedJson = <Value extends object>(value: Value): Value => JSON.parse(JSON.stringify(value), mend);

/** A call's arguments as an object. Anything else would fail every later request, so it is replayed as `{}`. */
export function replayedArguments(input: string): JSONObject {
  try {
    const value = JSON.parse(input, mend);
    return isObject(value) ? (value as JSONObject) : {};
  } catch {
    return {};
  }
}
