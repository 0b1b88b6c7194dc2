// A session's metadata, and the options of a list that is filtered by it.
import { checkCount, checkType, ensure } from "../app/definitions/check.ts";
import { badInput, checkOneOf } from "../core/errors.ts";
import { isPlainObject } from "../core/text/json.ts";
import { clip } from "../core/text/text.ts";
import { type ListOptions, sessionStatuses } from "../sessions/history/list.ts";

const maxFilterKeys = 32;

export function metadataAsJson(metadata: Readonly<Record<string, unknown>>): Record<string, unknown> {
  try {
    return JSON.parse(JSON.stringify(metadata));
  } catch (cause) {
    throw badInput("metadata cannot be stored as JSON.", "Leave out BigInts and cycles.", { cause });
  }
}

export function listOptionsOf({ metadata, status, limit, after }: ListOptions): ListOptions {
  if (status !== undefined) checkOneOf("status", status, sessionStatuses);
  checkCount("limit", limit);
  checkType(after, "string", "after is not a string.", "Pass the id of the last session of the page before.");
  return { status, limit, after, metadata: metadata === undefined ? undefined : filterOf(metadata) };
}

/** A key that JSON dropped would widen the filter, and list one customer's sessions to another. */
function filterOf(metadata: unknown): Record<string, unknown> {
  ensure(
    isPlainObject(metadata),
    "metadata is not a plain object.",
    'Pass one such as { customer: "ada" }, or leave it out.',
  );
  const [keys, json] = [Object.keys(metadata), metadataAsJson(metadata)];
  ensure(keys.length <= maxFilterKeys, `metadata has ${keys.length} keys.`, `Filter by at most ${maxFilterKeys}.`);
  for (const key of keys)
    ensure(
      Object.hasOwn(json, key),
      `metadata has no value for '${clip(key, 80)}'.`,
      "Give it one that JSON can hold.",
    );
  return json;
}
