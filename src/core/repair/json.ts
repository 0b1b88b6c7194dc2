import type { JSONObject } from "@ai-sdk/provider";
import { isObject } from "../text/json.ts";
import { wellFormed } from "../text/text.ts";

function reviver(_key: string, value: unknown): unknown {
  if (typeof value === "string") return wellFormed(value);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [wellFormed(key), member]));
}

/** A copy of a JSON value in which every string, keys included, is well formed. */
export const wellFormedJson = <Value extends object>(value: Value): Value => JSON.parse(JSON.stringify(value), reviver);

/** A call's arguments as an object. Anything else would fail every later request, so it is replayed as `{}`. */
export function replayedArguments(input: string): JSONObject {
  try {
    const value = JSON.parse(input, reviver);
    return isObject(value) ? (value as JSONObject) : {};
  } catch {
    return {};
  }
}
