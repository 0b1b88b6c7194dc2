/** The largest file that is looked at. What is kept of it has smaller limits, by kind. */
export const maxAttachmentBytes = 50 * 1024 * 1024;

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: these formats start with them
const signatures = [
  ["image/jpeg", /^\xff\xd8\xff/],
  ["image/png", /^\x89PNG\r\n\x1a\n/],
  ["image/gif", /^GIF8[79]a/],
  ["image/webp", /^RIFF.{4}WEBP/s],
  ["application/pdf", /^(?:\xef\xbb\xbf)?\s*%PDF-\d/],
] as const;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: end of the signatures

export type MediaType = (typeof signatures)[number][0];

/** The type that a file's first bytes show, if models can be sent it. A name is no evidence: providers check the bytes. */
export function mediaTypeOf(bytes: Uint8Array): MediaType | undefined {
  const head = Buffer.from(bytes.subarray(0, 32)).toString("latin1");
  return signatures.find(([, signature]) => signature.test(head))?.[0];
}
