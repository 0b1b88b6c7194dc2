// Content-defined chunking. A cut depends only on the bytes just before it, so an edit changes the chunks near it alone.
import { hash } from "node:crypto";
import { readSync } from "node:fs";

/** Smaller content is stored whole. */
export const minChunkedBytes = 256 * 1024;

const blockBytes = 1024 * 1024;

/** A fixed random number for each value of a byte. Changing them would stop new chunks from matching stored ones. */
const gear = Int32Array.from({ length: 256 }, (_, byte) => hash("sha256", Uint8Array.of(byte), "buffer").readInt32BE());

/** Cuts `blocks`, which are about `size` bytes together, into chunks of 24 KiB on average; of 192 KiB past 64 MiB. */
export function* chunksOf(blocks: Iterable<Uint8Array>, size: number): Generator<Uint8Array> {
  // Larger chunks keep the list of a very large file short.
  const scale = size > 64 * 1024 * 1024 ? 3 : 0;
  const [min, max, mask] = [8192 << scale, 131_072 << scale, -1 << (18 - scale)];
  let rest: Uint8Array = new Uint8Array(0);
  function* cutWhile(hasEnough: () => boolean) {
    while (hasEnough()) {
      const length = nextCut(rest, min, Math.min(max, rest.length), mask);
      yield rest.subarray(0, length);
      rest = rest.subarray(length);
    }
  }
  for (const block of blocks) {
    rest = rest.length > 0 ? Buffer.concat([rest, block]) : block;
    yield* cutWhile(() => rest.length >= max);
  }
  yield* cutWhile(() => rest.length > 0);
}

function nextCut(bytes: Uint8Array, min: number, max: number, mask: number): number {
  let rolling = 0;
  for (let index = min; index < max; index++) {
    rolling = ((rolling << 1) + (gear[bytes[index] as number] as number)) | 0;
    if ((rolling & mask) === 0) return index + 1;
  }
  return max;
}

/** Up to `length` bytes of an open file, from `start`. The bound ends the reading of a file that keeps growing. */
export function* blocksOf(descriptor: number, length: number, start = 0): Generator<Buffer> {
  for (let done = 0; done < length; ) {
    const block = Buffer.allocUnsafe(Math.min(blockBytes, length - done));
    const read = readSync(descriptor, block, 0, block.length, start + done);
    if (read === 0) return;
    yield block.subarray(0, read);
    done += read;
  }
}

/** The first `length` bytes of an open file, or all that it has. They are read into `bytes`. */
export function readWhole(descriptor: number, length: number, bytes: Buffer = Buffer.allocUnsafe(length)): Buffer {
  let done = 0;
  for (let read = 1; read > 0 && done < length; done += read)
    read = readSync(descriptor, bytes, done, length - done, done);
  return bytes.subarray(0, done);
}
