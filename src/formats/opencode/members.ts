import type { Source, Span } from "../source.ts";

const [quote, backslash, newline, comma] = [0x22, 0x5c, 0x0a, 0x2c];
const [openObject, closeObject, openArray, closeArray] = [0x7b, 0x7d, 0x5b, 0x5d];
const longestKey = 32;
/** What else may stand outside a string. The parser would refuse the rest too, but could not say on which line. */
const bare = new Set(Buffer.from("0123456789+-.E:,truefalsenull"));

/**
 * The objects in a file that is one JSON object: each member that is an object, and each object in a member that is an
 * array, with that member's key. It only follows brackets and strings, so the file need never be in memory. The array
 * under `listKey` may hold nothing else, so that a damaged object in it is not skipped.
 */
export function* membersOf(source: Source, listKey: string): Generator<[key: string, span: Span]> {
  const open: number[] = [];
  let [offset, line, key] = [0, 1, ""];
  let [inString, isEscaped, hasEnded] = [false, false, false];
  let member: { line: number; start: number; depth: number } | undefined;
  for (const chunk of source.chunks()) {
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at] ?? 0;
      if (inString) {
        if (byte === newline) throw source.damaged({ line }, "it is not valid JSON");
        if (isEscaped) isEscaped = false;
        else if (byte === backslash) isEscaped = true;
        else if (byte === quote) inString = false;
        else if (open.length === 1 && key.length < longestKey) key += String.fromCharCode(byte);
      } else if (byte === newline) line += 1;
      else if (byte <= 0x20) continue;
      else if (hasEnded) throw source.damaged({ line }, "more follows the end of the session");
      // Before the object may be a byte order mark, or the line of progress that `2>&1` catches.
      else if (open.length === 0 && byte !== openObject) continue;
      else if (!member && open.length > 1 && key === listKey && ![openObject, comma, closeArray].includes(byte)) {
        throw source.damaged({ line }, "an object should start here");
      } else if (byte === quote) {
        inString = true;
        if (open.length === 1) key = "";
      } else if (byte === openObject || byte === openArray) {
        if (!member && open.length > 0 && byte === openObject)
          member = { line, start: offset + at, depth: open.length };
        open.push(byte === openObject ? closeObject : closeArray);
      } else if (byte === closeObject || byte === closeArray) {
        if (open.pop() !== byte) throw source.damaged({ line }, "it is not valid JSON");
        hasEnded = open.length === 0;
        if (member?.depth !== open.length) continue;
        yield [key, { line: member.line, start: member.start, end: offset + at + 1 }];
        member = undefined;
      } else if (!bare.has(byte)) throw source.damaged({ line }, "it is not valid JSON");
    }
    offset += chunk.length;
  }
  if (!hasEnded) throw source.damaged({ line }, "the file is cut off here, before the end of the session");
}
