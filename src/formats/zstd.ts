import { Decompress } from "fzstd";
import { badInput, messageOf, OffshootError } from "../core/errors.ts";
import { getPath } from "../core/text/json.ts";
import { formatBytes } from "../core/text/text.ts";

/** Four bytes can stand for a whole block, so the decoder is fed little at a time to keep its output small. */
export const zstdChunkBytes = 256;

/** The most memory that a file may ask the decoder for. The zstd command has the same limit. */
const maxWindowBytes = 128 * 1024 * 1024;

export const isCompressed = (path: string): boolean => path.endsWith(".zst");

/** Unpacks a file of `size` bytes. The limit on the result keeps a small file from filling the disk. */
export function* unpackZstd(name: string, size: number, chunks: Iterable<Uint8Array>): Generator<Uint8Array> {
  const limit = 64 * 1024 * 1024 + 200 * size;
  const tooLarge = (reason: string) =>
    badInput(`${name} ${reason}.`, "If you trust it, unpack it with 'zstd -d' and import the result.");
  const blocks: Uint8Array[] = [];
  let unpacked = 0;
  const decoder: Decompress = new Decompress((block) => {
    // The decoder has no option for this. `s.e` is the frame's window size, and the window is still untouched here.
    if (Number(getPath(decoder, "s", "e")) > maxWindowBytes)
      throw tooLarge(`needs over ${formatBytes(maxWindowBytes)} of memory to unpack`);
    unpacked += block.length;
    if (unpacked > limit) throw tooLarge(`unpacks to over ${formatBytes(limit)}, the limit for its size`);
    blocks.push(block);
  });
  function decode(chunk: Uint8Array, isLast: boolean): Uint8Array[] {
    try {
      decoder.push(chunk, isLast);
      return blocks.splice(0);
    } catch (cause) {
      if (cause instanceof OffshootError) throw cause;
      const hint = "Nothing was imported. Get the file again from where it was written.";
      throw badInput(`${name} cannot be unpacked as zstd (${messageOf(cause)}).`, hint, { cause });
    }
  }
  for (const chunk of chunks) yield* decode(chunk, false);
  yield* decode(new Uint8Array(), true);
}
