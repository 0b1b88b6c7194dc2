import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { systemCode } from "../../core/errors.ts";
import { FileReader } from "./lines.ts";
import type { Listed } from "./list.ts";
import { finishesInTime } from "./patterns.ts";

const maxSearchMs = 60_000;
/** No batch counts for more than this, since the process may have been suspended during it. */
const maxBatchMs = 5000;

/** Work is done in batches, since each timed call costs a thread, and other work must get its turn in between. */
const batchChars = 1024 * 1024;
const batchPieces = 500;

export interface Match {
  readonly name: string;
  readonly number: number;
  readonly line: string;
  /** Where the match starts, or -1 for a line that is only near one. */
  readonly column: number;
}

export interface SearchOptions {
  /** The most matches to find. */
  readonly most: number;
  /** How many lines to give before and after each. */
  readonly before: number;
  readonly after: number;
  /** Find only the first match of each file. */
  readonly firstOnly: boolean;
  readonly binaryToo: boolean;
  readonly signal: AbortSignal;
}

export interface Search {
  readonly matches: readonly Match[];
  /** The file in which time ran out, if it did. */
  readonly gaveUpIn?: string;
}

interface Piece {
  readonly name: string;
  readonly firstNumber: number;
  readonly lines: readonly string[];
}

/** The first lines that match, with those around them. It skips symlinks, unreadable files and, unless `binaryToo`, binary files. */
export async function searchFiles(
  files: readonly Listed[],
  regex: RegExp,
  { most, before, after, firstOnly, binaryToo, signal }: SearchOptions,
): Promise<Search> {
  let [leftMs, last] = [maxSearchMs, performance.now()];
  const matches: Match[] = [];
  let [current, count, linesToFollow, isDone] = ["", 0, 0, false];
  /** The latest lines that have not been given. A file's pieces come in order, so they can be from the piece before. */
  let passed: string[] = [];
  const searchBatch = (batch: readonly Piece[]) => {
    for (const { name, firstNumber, lines } of batch) {
      if (name !== current) [current, passed, linesToFollow, isDone] = [name, [], 0, false];
      for (const [index, line] of lines.entries()) {
        if (isDone) break;
        const [number, column] = [firstNumber + index, line.search(regex)];
        if (column >= 0) {
          const leading = passed.splice(0);
          matches.push(
            ...leading.map((text, at) => ({ name, number: number - leading.length + at, line: text, column: -1 })),
          );
          matches.push({ name, number, line, column });
          if (++count === most) return;
          [linesToFollow, isDone] = [after, firstOnly];
        } else if (linesToFollow > 0) {
          linesToFollow--;
          matches.push({ name, number, line, column });
        } else if (before > 0 && passed.push(line) > before) passed.shift();
      }
    }
  };
  for (const batch of batchesOf(files, binaryToo)) {
    leftMs -= Math.min(performance.now() - last, maxBatchMs);
    last = performance.now();
    if (leftMs < 0 || !finishesInTime(() => searchBatch(batch))) return { matches, gaveUpIn: current };
    if (count === most) break;
    await yieldToEventLoop(undefined, { signal });
  }
  return { matches };
}

function* batchesOf(files: readonly Listed[], binaryToo: boolean): Generator<Piece[]> {
  let batch: Piece[] = [];
  let chars = 0;
  for (const file of files) {
    for (const piece of piecesOf(file, binaryToo)) {
      for (const line of piece.lines) chars += line.length + 1;
      if (batch.push(piece) < batchPieces && chars < batchChars) continue;
      yield batch;
      [batch, chars] = [[], 0];
    }
  }
  yield batch;
}

function* piecesOf({ name, path }: Listed, binaryToo: boolean): Generator<Piece> {
  try {
    using file = new FileReader(path);
    let firstNumber = 1;
    for (const lines of file.isBinary && !binaryToo ? [[]] : file.lines()) {
      yield { name, firstNumber, lines };
      firstNumber += lines.length;
    }
  } catch (error) {
    if (!["ELOOP", "ENOENT", "EACCES", "EPERM"].includes(systemCode(error) ?? "")) throw error;
  }
}
