import type { Attachment } from "../entries.ts";
import { formatBytes, plural, wellFormed } from "../text/text.ts";
import type { MediaLimits } from "./target.ts";
import { leftOut, textFile } from "./wording.ts";

export function kindOf({ mediaType }: Attachment): "image" | "pdf" | "text" {
  if (mediaType === "application/pdf") return "pdf";
  return mediaType.startsWith("image/") ? "image" : "text";
}

/** Why each attachment that does not go into a request is left out. */
export type Omissions = ReadonlyMap<Attachment, string>;

const pagesOf = (attachment: Attachment): number => (kindOf(attachment) === "pdf" ? (attachment.pages ?? 1) : 0);

function reasonToOmit(attachment: Attachment, limits: MediaLimits): string | undefined {
  if (!limits.types.includes(attachment.mediaType)) return "this model does not read that kind of file";
  const mostBytes = kindOf(attachment) === "image" ? limits.imageBytes : limits.totalBytes;
  if (attachment.bytes > mostBytes) return `it is over this model's limit of ${formatBytes(mostBytes)}`;
  if (pagesOf(attachment) > limits.pages) return `it is over this model's limit of ${plural(limits.pages, "page")}`;
  return undefined;
}

/** Leaving out an old file spoils the prompt cache from there on, so enough are dropped at once to make that rare. */
const shareKeptWhenFull = 0.75;

/** Decides which images and PDFs of a request, given oldest first, are left out. */
export function chooseOmissions(attachments: readonly Attachment[], limits: MediaLimits): Omissions {
  const omissions = new Map<Attachment, string>();
  const kept = new Set<Attachment>();
  let bytes = 0;
  let pages = 0;
  const fits = (share: number) =>
    kept.size <= limits.files * share && bytes <= limits.totalBytes * share && pages <= limits.pages * share;

  for (const attachment of attachments) {
    if (kindOf(attachment) === "text") continue;
    const objection = reasonToOmit(attachment, limits);
    if (objection) {
      omissions.set(attachment, objection);
      continue;
    }
    kept.add(attachment);
    bytes += attachment.bytes;
    pages += pagesOf(attachment);
    if (fits(1)) continue;
    for (const oldest of kept) {
      if (oldest === attachment || fits(shareKeptWhenFull)) break;
      kept.delete(oldest);
      bytes -= oldest.bytes;
      pages -= pagesOf(oldest);
      omissions.set(oldest, "it made room for newer files");
    }
  }
  return omissions;
}

/** An attachment as it is sent: in words, or as base64. */
export type AttachmentPart =
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "file"; readonly data: string; readonly mediaType: string; readonly filename: string };

export function show(
  attachment: Attachment,
  omission: string | undefined,
  bytes: Uint8Array | undefined,
): AttachmentPart {
  if (omission !== undefined || bytes === undefined) {
    return { type: "text", text: wellFormed(leftOut(attachment, omission ?? "it could not be read")) };
  }
  if (kindOf(attachment) === "text") {
    return { type: "text", text: wellFormed(textFile(attachment, new TextDecoder().decode(bytes))) };
  }
  const data = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
  return { type: "file", data, mediaType: attachment.mediaType, filename: wellFormed(attachment.name) };
}
