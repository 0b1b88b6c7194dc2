// Until September 2025, Codex wrote a bare header and bare items, with no `type` and `payload` around them.
import { contentOf, object, string } from "../fields.ts";
import type { Json } from "../source.ts";

const isHeader = (record: Json): boolean =>
  !("type" in record) && typeof record.id === "string" && typeof record.timestamp === "string";

/** Whether only the older form has this record. */
export const isOlderForm = (record: Json): boolean =>
  record.record_type === "state" || (isHeader(record) && "instructions" in record);

/** A record of either form, as a row of today's. */
export function modernRow(record: Json): Json {
  const { type, timestamp } = record;
  if ("payload" in record || type === "response_item" || type === "session_meta") return record;
  if (isHeader(record)) return { timestamp, type: "session_meta", payload: record };
  if (record.record_type === "state") return { type: "world_state", payload: record };
  return typeof type === "string" ? { timestamp, type: "response_item", payload: record } : record;
}

/** The folder that a row says Codex ran in. The older header has none, but Codex told its model. */
export function folderInRow({ payload }: Json): string {
  const { cwd, role, content } = object(payload);
  const text = role === "user" ? string(contentOf(content)[0]?.text) : "";
  const context = text.startsWith("<environment_context>") ? text : "";
  return string(cwd) || string(/(?:<cwd>|Current working directory: )([^<\n]+)/.exec(context)?.[1]);
}
