import { closeSync, constants, fstatSync, openSync, type PathLike, readSync } from "node:fs";
import { encodingOf, looksBinary } from "../../core/text/text.ts";

const chunkBytes = 256 * 1024;

/** Beyond this length, the rest of a line is skipped, so that memory stays bounded. */
const maxScannedLineChars = 4 * 1024 * 1024;

/**
 * A regular file, read in pieces. It is synchronous because that is several times faster over thousands of small files;
 * a caller lets other work in between pieces.
 */
export class FileReader implements Disposable {
  readonly #fd: number;
  /** The first piece, by which to tell what kind of file it is. */
  readonly head: Buffer;
  readonly #size: number;

  /** Never follows a symlink, and never waits on a FIFO. */
  constructor(path: PathLike) {
    this.#fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const stats = fstatSync(this.#fd);
      this.#size = stats.isFile() ? stats.size : 0;
      this.head = this.#piece(0);
    } catch (error) {
      closeSync(this.#fd);
      throw error;
    }
  }

  get isBinary(): boolean {
    return looksBinary(this.head);
  }

  /** For each piece, the lines that end in it, without their endings. */
  *lines(): Generator<string[]> {
    const decoder = new TextDecoder(encodingOf(this.head));
    let open = "";
    let position = 0;
    for (let piece = this.head; piece.length > 0; piece = this.#piece(position)) {
      position += piece.length;
      const lines = decoder.decode(piece, { stream: position < this.#size }).split("\n");
      lines[0] = open.length < maxScannedLineChars ? open + lines[0] : open;
      open = lines.pop() ?? "";
      yield lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
    }
    if (open) yield [open];
  }

  [Symbol.dispose](): void {
    closeSync(this.#fd);
  }

  #piece(position: number): Buffer {
    const buffer = Buffer.allocUnsafe(Math.min(chunkBytes, this.#size - position));
    return buffer.length === 0 ? buffer : buffer.subarray(0, readSync(this.#fd, buffer, 0, buffer.length, position));
  }
}
