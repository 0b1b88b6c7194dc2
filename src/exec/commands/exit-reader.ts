/** Takes the wrapper's line with the exit code out of a command's output, wherever the chunks are split. */
export class ExitReader {
  readonly #marker: Buffer;
  #held: Buffer = Buffer.alloc(0);
  #code: number | undefined;

  constructor(marker: string) {
    this.#marker = Buffer.from(marker);
  }

  get code(): number | undefined {
    return this.#code;
  }

  /** The part of what has arrived that is surely the command's own. */
  take(chunk: Buffer): Buffer {
    if (this.#code !== undefined) return chunk;
    const bytes = this.#held.length > 0 ? Buffer.concat([this.flush(), chunk]) : chunk;
    const start = this.#startIn(bytes);
    const end = bytes.indexOf("\n", start);
    if (end < 0) {
      this.#held = bytes.subarray(start);
      return bytes.subarray(0, start);
    }
    this.#code = Number(bytes.toString("latin1", start + this.#marker.length, end));
    return Buffer.concat([bytes.subarray(0, start), bytes.subarray(end + 1)]);
  }

  /** What was held back in case the rest of the marker would follow. */
  flush(): Buffer {
    const held = this.#held;
    this.#held = Buffer.alloc(0);
    return held;
  }

  /** Where the marker starts, or may be starting; else the length. */
  #startIn(bytes: Buffer): number {
    const whole = bytes.indexOf(this.#marker);
    if (whole >= 0) return whole;
    const last = bytes.lastIndexOf(this.#marker.subarray(0, 1));
    return last >= 0 && this.#marker.indexOf(bytes.subarray(last)) === 0 ? last : bytes.length;
  }
}
