import { closeSync, ftruncateSync, openSync, writeSync } from "node:fs";
import { maxLogBytes, type RawOutput, rawEndBytes } from "./output.ts";

/** Writes a command's output to its log as it arrives, and holds no more than its two ends. */
export class Spool {
  #log: number | undefined;
  readonly #rollsOver: boolean;
  readonly #head: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;
  #totalBytes = 0;
  #loggedBytes = 0;

  /** With `rollsOver` a full log is emptied, so that it has the latest output and not the first. */
  constructor(logFile: string, { rollsOver = false } = {}) {
    this.#rollsOver = rollsOver;
    this.#log = openSync(logFile, "w", 0o600);
  }

  get isFull(): boolean {
    return this.#totalBytes > maxLogBytes;
  }

  add(chunk: Buffer): void {
    if (this.#rollsOver && this.#log !== undefined && this.#loggedBytes + chunk.length > maxLogBytes) {
      ftruncateSync(this.#log);
      this.#loggedBytes = 0;
    }
    this.#write(chunk.subarray(0, maxLogBytes - this.#loggedBytes));
    const headRoom = Math.max(0, rawEndBytes - this.#totalBytes);
    this.#totalBytes += chunk.length;
    if (headRoom > 0) this.#head.push(chunk.subarray(0, headRoom));
    if (chunk.length <= headRoom) return;
    this.#tail.push(chunk.subarray(headRoom));
    this.#tailBytes += chunk.length - headRoom;
    while (this.#tailBytes - (this.#tail[0]?.length ?? 0) >= rawEndBytes) {
      this.#tailBytes -= this.#tail.shift()?.length ?? 0;
    }
  }

  ends(): RawOutput {
    const [head, tail] = [Buffer.concat(this.#head), Buffer.concat(this.#tail)];
    return { head, tail, totalBytes: this.#totalBytes, loggedBytes: this.#loggedBytes };
  }

  close(): void {
    if (this.#log !== undefined) closeSync(this.#log);
    this.#log = undefined;
  }

  /** The write is synchronous, so that nothing queues up in memory and a crash loses nothing that was read. */
  #write(bytes: Buffer): void {
    if (this.#log === undefined || bytes.length === 0) return;
    try {
      const written = writeSync(this.#log, bytes, 0, bytes.length, this.#loggedBytes);
      this.#loggedBytes += written;
      if (written < bytes.length) this.close();
    } catch {
      this.close(); // The disk is full. The command continues, and its result says how much the log has.
    }
  }
}
