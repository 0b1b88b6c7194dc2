import type { Attachment, EntryBody } from "./entries.ts";

export const blobsOfAttachment = ({ blob, original }: Attachment): string[] => (original ? [blob, original] : [blob]);

/** The blobs that an entry names. `gc` deletes any other, so a new field that names one must be added here. */
export function blobsOf(body: EntryBody): string[] {
  const attached = "attachments" in body ? (body.attachments ?? []).flatMap(blobsOfAttachment) : [];
  return body.kind === "tool_result" && body.output ? [...attached, body.output] : attached;
}
