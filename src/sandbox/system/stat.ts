import { constants, type Stats } from "node:fs";

/** The part of a stat that we use. A scan keeps one for each path, and Node's own, with its four Dates, is costly to keep. */
export class Stat {
  /** The permission bits. */
  readonly mode: number;
  readonly size: number;
  readonly ino: number;
  /** Times have fractions, to about a quarter of a microsecond. */
  readonly mtimeMs: number;
  readonly ctimeMs: number;
  readonly #type: number;

  constructor({ mode, size, ino, mtimeMs, ctimeMs }: Stats) {
    this.mode = mode & 0o7777;
    this.size = size;
    this.ino = ino;
    this.mtimeMs = mtimeMs;
    this.ctimeMs = ctimeMs;
    this.#type = mode & constants.S_IFMT;
  }

  isFile(): boolean {
    return this.#type === constants.S_IFREG;
  }

  isDirectory(): boolean {
    return this.#type === constants.S_IFDIR;
  }

  isSymbolicLink(): boolean {
    return this.#type === constants.S_IFLNK;
  }

  get mtimeMicros(): number {
    return Math.round(this.mtimeMs * 1000);
  }

  /** Whether nothing was written between the two. */
  isSameAs(other: Stat): boolean {
    const { size, ino, mtimeMs, ctimeMs } = other;
    return this.size === size && this.ino === ino && this.mtimeMs === mtimeMs && this.ctimeMs === ctimeMs;
  }

  /**
   * Whether the file had changed within one tick of `timeMs`, and so could change again and look the same. File times
   * come from a clock that ticks every few milliseconds, or seconds on some file systems.
   */
  isRecent(timeMs: number): boolean {
    return this.ctimeMs + (this.ctimeMs % 10 === 0 ? 2000 : 20) > timeMs;
  }

  /** Describes something that is no file, folder or link. */
  get oddKind(): string {
    return this.#type === constants.S_IFSOCK ? "a socket" : this.#type === constants.S_IFIFO ? "a FIFO" : "a device";
  }
}
