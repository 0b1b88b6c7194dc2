import { isUtf8 } from "node:buffer";
import { closeSync, fstatSync, openSync, readSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { badInput, notFound, type OffshootError, systemCode } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { newId } from "../core/ids.ts";
import { isObject, tryParseJson } from "../core/text/json.ts";
import { encodingOf, formatBytes } from "../core/text/text.ts";
import { isBlankByte, objectsInLine } from "./joined-records.ts";
import { isCompressed, unpackZstd, zstdChunkBytes } from "./zstd.ts";

/** One record is in memory several times over while it is converted, so this bounds what an import takes. */
export const maxRecordBytes = 32 * 1024 * 1024;
const chunkBytes = 256 * 1024;

/** Where a record is in its file. */
export interface Span {
  readonly line: number;
  readonly start: number;
  readonly end: number;
}

export type Json = Record<string, unknown>;

/** A file of JSON records, which is read a piece at a time and can be read again at any record. */
export class Source implements Disposable {
  /** The file's name in messages. */
  readonly name: string;
  /** The size when the file was opened. Its program may still be appending to it. */
  readonly size: number;
  readonly #descriptor: number;

  private constructor(name: string, descriptor: number) {
    this.name = name;
    this.size = fstatSync(descriptor).size;
    this.#descriptor = descriptor;
  }

  /**
   * A pipe, which can be read only once, a `.zst` file, and UTF-16, which PowerShell's `>` writes, are first copied.
   * A caller that needs only the start can have the unpacking stop after `enoughBytes`.
   */
  static open(path: string, name = path, enoughBytes = Infinity): Source {
    const descriptor = openFile(path, name);
    let source = fstatSync(descriptor).isFile() ? new Source(name, descriptor) : Source.of(name, drain(descriptor));
    if (isCompressed(path)) {
      using packed = source;
      source = Source.of(name, upTo(enoughBytes, unpackZstd(name, packed.size, packed.chunks(0, zstdChunkBytes))));
    }
    const encoding = encodingOf(source.head(2));
    if (encoding === "utf-8") return source;
    using encoded = source;
    return Source.of(name, decoded(encoded.chunks(), encoding));
  }

  /** Writes `pieces` to a temporary file, and reads that. */
  static of(name: string, pieces: Iterable<Uint8Array | string>): Source {
    const path = join(tmpdir(), `offshoot-import-${newId()}`);
    const descriptor = openSync(path, "wx+", 0o600);
    rmSync(path); // The file lives as long as its descriptor, so not even a kill leaves it behind.
    try {
      for (const piece of pieces) writeFileSync(descriptor, piece);
      return new Source(name, descriptor);
    } catch (error) {
      closeSync(descriptor);
      throw error;
    }
  }

  head(length: number): Buffer {
    return this.bytes(0, Math.min(length, this.size));
  }

  /** Returns fewer bytes if the file ends first. */
  bytes(start: number, end: number): Buffer {
    const buffer = Buffer.allocUnsafe(end - start);
    return buffer.subarray(0, readSync(this.#descriptor, buffer, 0, buffer.length, start));
  }

  *chunks(from = 0, length = chunkBytes): Generator<Buffer> {
    for (let start = from; start < this.size; start += length)
      yield this.bytes(start, Math.min(start + length, this.size));
  }

  /** Each line that is not blank. Only `\n` ends one: U+2028 may stand in a JSON string. */
  *lines(): Generator<Span> {
    let [line, start, offset, isBlank] = [1, 0, 0, true];
    for (const chunk of this.chunks()) {
      for (let from = 0; from < chunk.length; ) {
        const newline = chunk.indexOf(0x0a, from);
        const to = newline < 0 ? chunk.length : newline;
        isBlank &&= chunk.subarray(from, to).every(isBlankByte);
        if (newline < 0) break;
        if (!isBlank) yield { line, start, end: offset + to };
        [line, start, from, isBlank] = [line + 1, offset + to + 1, to + 1, true];
      }
      offset += chunk.length;
    }
    if (!isBlank) yield { line, start, end: offset };
  }

  /** Each line's objects. A broken last line is what a killed writer leaves, and is skipped if `onCutOff` is given. */
  *records(onCutOff?: (span: Span) => void): Generator<[Json, Span]> {
    let broken: { span: Span; reason: string } | undefined;
    for (const span of this.lines()) {
      if (broken) throw this.damaged(broken.span, broken.reason);
      const records = this.#recordsInLine(span);
      if (typeof records === "string") broken = { span, reason: records };
      else yield* records;
    }
    if (broken && !onCutOff) throw this.damaged(broken.span, broken.reason);
    if (broken) onCutOff?.(broken.span);
  }

  /** The objects of the first `lines` lines, passing over damage. */
  *intactRecords(lines = Infinity): Generator<[Json, Span]> {
    for (const span of this.lines()) {
      if (span.line > lines) return;
      const records = this.#recordsInLine(span);
      if (typeof records !== "string") yield* records;
    }
  }

  /** The line's objects if all of them are whole, or else what is wrong with it. */
  #recordsInLine(line: Span): [Json, Span][] | string {
    const whole = this.tryRead(line);
    if (typeof whole !== "string") return [[whole, line]];
    const records: [Json, Span][] = [];
    for (const [start, end] of objectsInLine(this.bytes(line.start, line.end))) {
      const span = { line: line.line, start: line.start + start, end: line.start + end };
      const record = this.tryRead(span);
      if (typeof record === "string") return record;
      records.push([record, span]);
    }
    return records.length > 0 ? records : whole;
  }

  read(span: Span): Json {
    const record = this.tryRead(span);
    if (typeof record === "string") throw this.damaged(span, record);
    return record;
  }

  /** The object there, or what is wrong with it. */
  tryRead({ line, start, end }: Span): Json | string {
    if (end - start > maxRecordBytes) {
      const message = `${this.name}, line ${line}: the record is over ${formatBytes(maxRecordBytes)}, the limit for one.`;
      throw badInput(message, "Shorten what it holds, in a copy of the file.");
    }
    const bytes = this.bytes(start, end);
    if (!isUtf8(bytes)) return "it is not UTF-8 text";
    const value = tryParseJson(bytes.toString().trim());
    return isObject(value) ? value : value === undefined ? "it is not valid JSON" : "it is not a JSON object";
  }

  damaged({ line }: Pick<Span, "line">, reason: string): OffshootError {
    const hint = "Nothing was imported. Get the file again from where it was written, or fix that line in a copy.";
    return badInput(`${this.name}, line ${line}: ${reason}.`, hint);
  }

  [Symbol.dispose](): void {
    closeSync(this.#descriptor);
  }
}

function* upTo(enoughBytes: number, pieces: Iterable<Uint8Array>): Generator<Uint8Array> {
  let length = 0;
  for (const piece of pieces) {
    yield piece;
    length += piece.length;
    if (length >= enoughBytes) return;
  }
}

/** Reads a pipe to its end, and closes it. Each piece is good only until the next. */
function* drain(descriptor: number): Generator<Buffer> {
  const buffer = Buffer.allocUnsafe(chunkBytes);
  try {
    for (let length = readSync(descriptor, buffer); length > 0; length = readSync(descriptor, buffer))
      yield buffer.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}

function* decoded(chunks: Iterable<Buffer>, encoding: string): Generator<string> {
  const decoder = new TextDecoder(encoding);
  for (const chunk of chunks) yield decoder.decode(chunk, { stream: true });
}

function openFile(path: string, name: string): number {
  const hint = phrase`See the transcripts of this folder with ${action("listTranscripts")}.`;
  let descriptor: number;
  try {
    descriptor = openSync(path, "r");
  } catch (cause) {
    if (!["ENOENT", "ENOTDIR", "ENAMETOOLONG"].includes(systemCode(cause) ?? "")) throw cause;
    throw notFound(`There is no file ${name}.`, hint, { cause });
  }
  const stat = fstatSync(descriptor);
  if (stat.isFile() || stat.isFIFO()) return descriptor;
  closeSync(descriptor);
  throw badInput(`${name} is ${stat.isDirectory() ? "a folder, " : ""}not a file.`, hint);
}
