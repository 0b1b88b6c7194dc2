export type TextEncoding = "utf-8" | "utf-16le" | "utf-16be";

/** UTF-8, unless a byte order mark says UTF-16, as in the files that PowerShell's `>` writes. */
export function encodingOf([first, second]: Uint8Array): TextEncoding {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

/** A text file's contents without its BOM. Bytes that are not valid become U+FFFD. */
export const decodeText = (bytes: Uint8Array): string => new TextDecoder(encodingOf(bytes)).decode(bytes);

/** Git's test, a NUL near the start, with UTF-16 allowed for. */
export const looksBinary = (bytes: Uint8Array): boolean => decodeText(bytes.subarray(0, 8000)).includes("\0");
