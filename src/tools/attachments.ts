import type { Attachment } from "../core/entries.ts";
import { badInput, type OffshootError } from "../core/errors.ts";
import { encodingOf, formatBytes, looksBinary, wellFormed } from "../core/text/text.ts";
import { fitImage } from "./media/image.ts";
import { maxAttachmentBytes, mediaTypeOf } from "./media/media-type.ts";
import { checkPdf } from "./media/pdf.ts";

export { maxAttachmentBytes };

export const maxAttachedTextBytes = 512 * 1024;

/** Converts a file to a form that every provider accepts, and stores it. If it cannot, it throws `bad_input`. */
export async function prepareAttachment(
  name: string,
  bytes: Uint8Array,
  putBlob: (bytes: Uint8Array) => Promise<string>,
): Promise<Attachment> {
  const { bytes: sent, ...kind } = await fit(name, bytes);
  const attachment = { name, ...kind, blob: await putBlob(sent), bytes: sent.length };
  return Buffer.compare(sent, bytes) === 0 ? attachment : { ...attachment, original: await putBlob(bytes) };
}

async function fit(name: string, bytes: Uint8Array): Promise<{ bytes: Uint8Array; mediaType: string; pages?: number }> {
  if (bytes.length > maxAttachmentBytes) throw tooLarge(name, "an attachment", maxAttachmentBytes);
  const mediaType = mediaTypeOf(bytes);
  if (mediaType === undefined) return { bytes: asUtf8(name, bytes), mediaType: "text/plain" };
  if (mediaType === "application/pdf") return { bytes, mediaType, pages: checkPdf(name, bytes) };
  return fitImage(name, { bytes, mediaType });
}

function asUtf8(name: string, bytes: Uint8Array): Uint8Array {
  if (looksBinary(bytes)) {
    const hint = "Convert it to UTF-8 text, PDF, JPEG, PNG, GIF or WebP.";
    throw badInput(`${name} is not a kind of file that models can read.`, hint);
  }
  if (bytes.length > maxAttachedTextBytes) throw tooLarge(name, "attached text", maxAttachedTextBytes);
  let text: string;
  try {
    text = new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch (cause) {
    throw badInput(`${name} is not UTF-8 or UTF-16 text.`, "Save it as UTF-8.", { cause });
  }
  if (!text.trim()) throw badInput(`${name} is empty.`, "Check that it is the right file.");
  return Buffer.from(wellFormed(text));
}

function tooLarge(name: string, what: string, limit: number): OffshootError {
  const hint = "Attach a part of it, or put it in the sandbox for the agent to search.";
  return badInput(`${name} is over ${formatBytes(limit)}, the limit for ${what}.`, hint);
}
