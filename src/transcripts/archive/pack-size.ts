// A git pack can describe far more than it holds, since a delta of a few bytes can copy megabytes. Git has no limit
// for the sum, and would work through it all, so it is added up here first. See gitformat-pack(5).
import { Readable } from "node:stream";
import { createInflate } from "node:zlib";
import { messageOf } from "../../core/errors.ts";
import { formatBytes } from "../../core/text/text.ts";
import type { Source } from "../../formats/source.ts";
import { refusal } from "./refusal.ts";

const maxPackedBytes = 4 * 1024 ** 3;

const [offsetDelta, refDelta] = [6, 7];
const packHeaderBytes = 12;
/** These bytes cover an object's header, and the two sizes at the start of a delta. */
const headBytes = 64;

/** Refuses the pack at `start` if its objects unpack to too much. `hash` is the function that names them. */
export async function checkPackSize(source: Source, start: number, hash: string): Promise<void> {
  const idBytes = hash === "sha256" ? 32 : 20;
  let total = 0;
  try {
    for await (const size of objectSizes(source, start, idBytes)) {
      total += size;
      if (total > maxPackedBytes) break;
    }
  } catch (cause) {
    throw refusal(source.name, `its commits are refused (${messageOf(cause)})`, { cause });
  }
  if (total > maxPackedBytes)
    throw refusal(source.name, `its commits unpack to over ${formatBytes(maxPackedBytes)}, the limit for them`);
}

async function* objectSizes(source: Source, start: number, idBytes: number): AsyncGenerator<number> {
  let at = start + packHeaderBytes;
  for (let left = source.bytes(start, at).readUInt32BE(8); left > 0; left--) {
    const header = source.bytes(at, at + headBytes);
    const type = (header.readUInt8(0) >> 4) & 7;
    let { end } = numberAt(header, 0);
    if (type === offsetDelta) ({ end } = numberAt(header, end));
    if (type === refDelta) end += idBytes;

    const { head, size, packedBytes } = await inflateAt(source, at + end);
    const isDelta = type === offsetDelta || type === refDelta;
    // A delta gives the size of its base, and then that of its result.
    yield isDelta ? size + numberAt(head, numberAt(head, 0).end).value : size;
    at += end + packedBytes;
  }
}

/** Reads a variable-length integer. Each byte has seven bits, lowest first, and a bit that says whether more follow. */
function numberAt(bytes: Buffer, start: number): { value: number; end: number } {
  for (let [end, value] = [start, 0]; ; ) {
    const byte = bytes.readUInt8(end);
    value += (byte & 0x7f) * 128 ** (end++ - start);
    if (byte < 0x80) return { value, end };
  }
}

/** Nothing says where an object ends but its own zlib stream. */
async function inflateAt(source: Source, start: number) {
  const inflate = createInflate();
  const input = Readable.from(source.chunks(start, 16 * 1024)).on("error", (error) => inflate.destroy(error));
  let [head, size] = [Buffer.alloc(0), 0];
  try {
    for await (const chunk of input.pipe(inflate)) {
      if (head.length < headBytes) head = Buffer.concat([head, chunk.subarray(0, headBytes)]);
      size += chunk.length;
      if (size > maxPackedBytes) break;
    }
  } finally {
    input.destroy();
  }
  return { head, size, packedBytes: inflate.bytesWritten };
}
