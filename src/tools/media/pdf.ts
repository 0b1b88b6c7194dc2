import { constants, inflateSync } from "node:zlib";
import { badInput, orUndefined } from "../../core/errors.ts";
import { formatBytes, plural } from "../../core/text/text.ts";

const maxPdfBytes = 20 * 1024 * 1024;
/** No model accepts more pages than this. */
const maxPdfPages = 600;

/** Bounds the unpacking of object streams, in all. */
const maxUnpackedBytes = 32 * 1024 * 1024;

/**
 * Refuses a PDF that providers would, and gives its page count where that can be read. It looks for a few keys and
 * parses no more: a PDF library would be a large dependency, and a great deal of code to run on a stranger's file.
 */
export function checkPdf(name: string, bytes: Uint8Array): number | undefined {
  const refuse = (cause: string, hint: string) => badInput(`${name} ${cause}.`, hint);
  const split = "Split it, or extract its text.";
  if (bytes.length > maxPdfBytes) {
    throw refuse(`is ${formatBytes(bytes.length)}, and a PDF can be ${formatBytes(maxPdfBytes)} at most`, split);
  }
  const text = Buffer.from(bytes).toString("latin1");
  if (!text.includes("%%EOF")) throw refuse("is a damaged PDF: its end is missing", "Download or export it again.");
  if (/\/Encrypt(?:\s+\d+\s+\d+\s+R|\s*<<)/.test(text)) {
    throw refuse("is an encrypted PDF, which models cannot open", "Save a copy with no password or restrictions.");
  }
  const pages = countPages(text);
  if (pages !== undefined && pages > maxPdfPages) {
    throw refuse(`has ${plural(pages, "page")}, and a PDF can have ${maxPdfPages} at most`, split);
  }
  return pages;
}

/** The count in the root of the page tree: the node with no parent. An update appends a new one, so the last holds. */
function countPages(text: string): number | undefined {
  const root = [...objectsOf(text)].findLast(
    (object) => /\/Type\s*\/Pages\b/.test(object) && !/\/Parent\b/.test(object),
  );
  const count = root && /\/Count\s+(\d+)\b(?!\s+\d+\s+R)/.exec(root)?.[1];
  return count ? Number(count) : undefined;
}

/** The text of each object, less its stream, with those packed in object streams. */
function* objectsOf(text: string): Generator<string> {
  let room = maxUnpackedBytes;
  for (const object of text.split("endobj")) {
    const stream = /stream\r?\n/.exec(object);
    const dictionary = object.slice(0, stream?.index);
    yield dictionary;
    if (!stream || !/\/Type\s*\/ObjStm\b/.test(dictionary) || room <= 0) continue;

    const packed = Buffer.from(object.slice(stream.index + stream[0].length), "latin1");
    const unpacked = dictionary.includes("/Filter") ? inflate(packed, room) : packed.toString("latin1");
    room -= unpacked?.length ?? room;
    // An object stream opens with pairs of numbers: each object's id, and its offset from `First`.
    const first = Number(/\/First\s+(\d+)/.exec(dictionary)?.[1] ?? 0);
    const pairs = unpacked?.slice(0, first).trim().split(/\s+/) ?? [];
    const starts = pairs.filter((_number, index) => index % 2 === 1).map((offset) => first + Number(offset));
    starts.sort((a, b) => a - b);
    for (const [index, start] of starts.entries()) yield unpacked?.slice(start, starts[index + 1]) ?? "";
  }
}

const inflate = (packed: Buffer, maxOutputLength: number): string | undefined =>
  orUndefined(() => inflateSync(packed, { maxOutputLength, finishFlush: constants.Z_SYNC_FLUSH }).toString("latin1"));
