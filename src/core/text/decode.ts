export type TextEncoding = "utf-8" | "utf-16le" | "utf-16be";

/** The encoding that the first bytes of a text file show. */
export function encodingOf(bytes: Uint8Array): TextEncoding {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  // With no BOM, UTF-16 still shows in ASCII text: every other byte is zero.
  const head = bytes.subarray(0, 32);
  const isAscii = (byte: number) => (byte >= 0x20 && byte < 0x7f) || byte === 0x09 || byte === 0x0a || byte === 0x0d;
  const zeroesAt = (parity: number) => head.every((byte, at) => (at % 2 === parity ? byte === 0 : isAscii(byte)));
  if (head.length >= 4 && zeroesAt(1)) return "utf-16le";
  if (head.length >= 4 && zeroesAt(0)) return "utf-16be";
  return "utf-8";
}

/** A text file's contents without its BOM. Bytes that are not valid become U+FFFD. */
export const decodeText = (bytes: Uint8Array): string => new TextDecoder(encodingOf(bytes)).decode(bytes);

/** Git's test, a NUL near the start, with UTF-16 allowed for. */
export const looksBinary = (bytes: Uint8Array): boolean => decodeText(bytes.subarray(0, 8000)).includes("\0");
