import { statSync } from "node:fs";
import type { Environment } from "../core/environment.ts";
import { OffshootError } from "../core/errors.ts";
import { isObject, tryParseJson } from "../core/text/json.ts";
import { clip } from "../core/text/text.ts";
import type { LiveReader, NativeFormat, Update } from "./native.ts";
import { Source } from "./source.ts";

/** So many bytes before the place that has been reached must still be there, or the file has been rewritten. */
const checkedBytes = 64;

/** Reads a transcript while its agent writes it. Each read costs only what has been added. */
export class Follower {
  readonly path: string;
  /** True once the file has shrunk or changed, as when Claude Code withdraws half a reply. It must be read anew. */
  isStale = false;
  readonly #format: NativeFormat;
  readonly #env: Environment;
  readonly #notify: (text: string) => void;
  readonly #reader: LiveReader;
  #offset = 0;
  #size = 0;
  #lastBytes: Buffer = Buffer.alloc(0);

  constructor(format: NativeFormat, path: string, env: Environment, notify: (text: string) => void) {
    [this.#format, this.path, this.#env, this.#notify] = [format, path, env, notify];
    this.#reader = format.reader((kind) =>
      notify(`The agent's transcript has rows of the kind '${clip(kind, 40)}', which make no entry.`),
    );
  }

  get hasRows(): boolean {
    return this.#offset > 0;
  }

  get hasGrown(): boolean {
    return (statSync(this.path, { throwIfNoEntry: false })?.size ?? 0) !== this.#size;
  }

  /** What the new rows say. A reply that may still grow is held back, unless `toEnd` is set. */
  read({ toEnd = false } = {}): Update[] {
    const updates = this.hasGrown ? [...this.#newUpdates()] : [];
    return toEnd || this.#reader.hasWholeReply ? [...updates, ...this.#reader.flush()] : updates;
  }

  *#earlierUpdates(): Generator<Update> {
    try {
      for (const row of this.#format.earlierRows(this.path, this.#env)) yield* this.#reader.add(row);
    } catch (error) {
      if (!(error instanceof OffshootError)) throw error;
      this.#notify(`What came before this transcript is not recorded: ${error.message}`);
    }
  }

  *#newUpdates(): Generator<Update> {
    using source = Source.open(this.path);
    this.#size = source.size;
    const bytes = source.bytes(this.#offset - this.#lastBytes.length, Math.max(source.size, this.#offset));
    this.isStale ||= !bytes.subarray(0, this.#lastBytes.length).equals(this.#lastBytes);
    const length = bytes.lastIndexOf(0x0a) + 1;
    if (this.isStale || length <= this.#lastBytes.length) return;

    if (this.#offset === 0) yield* this.#earlierUpdates();
    for (let start = this.#lastBytes.length; start < length; ) {
      const end = bytes.indexOf(0x0a, start) + 1;
      const line = bytes.toString("utf8", start, end).trim();
      const row = tryParseJson(line);
      if (isObject(row)) yield* this.#reader.add(row);
      else if (line) this.#notify(`A line of ${this.path} is damaged, and is not recorded.`);
      start = end;
    }
    this.#offset += length - this.#lastBytes.length;
    this.#lastBytes = Buffer.from(bytes.subarray(Math.max(0, length - checkedBytes), length));
  }
}
