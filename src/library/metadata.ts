// A session's metadata, and finding or listing sessions by it.
import { isDeepStrictEqual } from "node:util";
import { checkCount, checkOptions, checkType, ensure } from "../app/definitions/check.ts";
import { badInput, checkOneOf, noSuch, toFailure } from "../core/errors.ts";
import { isPlainObject } from "../core/text/json.ts";
import { clip } from "../core/text/text.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { findSession } from "../sessions/find.ts";
import { type ListOptions, sessionStatuses } from "../sessions/history/list.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";

const maxFilterKeys = 32;

export function metadataAsJson(metadata: Readonly<Record<string, unknown>>): Record<string, unknown> {
  try {
    return JSON.parse(JSON.stringify(metadata));
  } catch (cause) {
    throw badInput("metadata cannot be stored as JSON.", "Leave out BigInts and cycles.", { cause });
  }
}

export function listOptionsOf(options: ListOptions): ListOptions {
  checkOptions(options, ["metadata", "status", "limit", "after", "repo"]);
  const { metadata, status, limit, after } = options;
  if (status !== undefined) checkOneOf("status", status, sessionStatuses);
  checkCount("limit", limit);
  checkType(after, "string", "after is not a string.", "Pass the id of the last session of the page before.");
  return { status, limit, after, metadata: metadata === undefined ? undefined : filterOf(metadata) };
}

/** With a filter, a session that is missing, removed or another customer's gets one error, which tells nothing of it. */
export async function findByMetadata(
  runtime: SandboxRuntime,
  given: string,
  { metadata }: Pick<ListOptions, "metadata">,
): Promise<SessionRecord> {
  if (metadata === undefined) return findSession(runtime, given, { exact: true });
  const wanted = Object.entries(filterOf(metadata));
  const session = await findSession(runtime, given, { exact: true }).catch((error: unknown) => {
    if (toFailure(error).code !== "not_found") throw error;
  });
  const has = session?.settings.metadata ?? {};
  if (session && wanted.every(([key, value]) => isDeepStrictEqual(has[key], value))) return session;
  throw noSuch("session", given, "Check its id, and the metadata that it must have.");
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
