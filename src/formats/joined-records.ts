const [quote, backslash, openObject, closeObject] = Buffer.from('"\\{}');

/**
 * Where each object starts and ends in a line that holds nothing else. Two writers, or one that was killed before its
 * newline, put several on a line, and a power cut can leave NUL bytes between them. Empty for any other line.
 */
export function objectsInLine(line: Buffer): [start: number, end: number][] {
  const found: [number, number][] = [];
  let [start, depth, inString] = [0, 0, false];
  for (let at = 0; at < line.length; at++) {
    const byte = line[at] ?? 0;
    if (inString) {
      if (byte === backslash) at++;
      else if (byte === quote) inString = false;
    } else if (byte === openObject) {
      if (depth++ === 0) start = at;
    } else if (depth === 0) {
      if (!isBlankByte(byte)) return [];
    } else if (byte === quote) inString = true;
    else if (byte === closeObject && --depth === 0) found.push([start, at + 1]);
  }
  return depth === 0 ? found : [];
}

const byteOrderMark = [0xef, 0xbb, 0xbf];

export const isBlankByte = (byte: number): boolean => byte <= 0x20 || byteOrderMark.includes(byte);
