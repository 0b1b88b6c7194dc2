import type { EntryBody } from "./entries.ts";

/** The blobs that an entry names. */
export function blobsOf(body: EntryBody): string[] {
  const attached = "attachments" in body ? (body.attachments ?? []) : [];
  const named = attached.flatMap((each) => [each.blob, each.original]);
  return [...named, body.kind === "tool_result" ? body.output : undefined].filter((hash) => hash !== undefined);
}
