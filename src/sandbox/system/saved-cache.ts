import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { orUndefined } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";

/** Reading this much again is cheaper for the next process than saving the whole cache is for this one. */
const unsavedBytesAllowed = 2 * 1024 * 1024;
const costPerFileInBytes = 16 * 1024;

/** What is known of each path from reading it, kept in a file for the next process. Losing it costs only time. */
export abstract class SavedCache<Row> {
  readonly rows: Map<BytePath, Row>;
  readonly #file: string;
  #unsavedBytes = 0;

  protected constructor(file: string, parse: (bytes: Buffer) => Iterable<[BytePath, Row]>) {
    this.#file = file;
    this.rows = orUndefined(() => new Map(parse(readFileSync(file)))) ?? new Map();
  }

  protected abstract serialize(): string | Buffer;

  /** Counts the reading that new rows will spare the next process. */
  noteRead({ files, bytes }: { files: number; bytes: number }): void {
    this.#unsavedBytes += bytes + files * costPerFileInBytes;
  }

  /** Writes the cache to disk, once it spares enough reading. */
  save(): void {
    if (this.#unsavedBytes <= unsavedBytesAllowed) return;
    mkdirSync(dirname(this.#file), { recursive: true });
    // A dry run scans without the lock, and new sessions share a cache, so two processes can be here at once.
    const temporary = `${this.#file}.${process.pid}.tmp`;
    writeFileSync(temporary, this.serialize());
    renameSync(temporary, this.#file);
    this.#unsavedBytes = 0;
  }
}
