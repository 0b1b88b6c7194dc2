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
  readonly column: number;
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

/** The first `most` lines that match. It skips symlinks, unreadable files and, unless `binaryToo`, binary files. */
export async function searchFiles(
  files: readonly Listed[],
  regex: RegExp,
  { most, binaryToo, signal }: { most: number; binaryToo: boolean; signal: AbortSignal },
): Promise<Search> {
  let [leftMs, last] = [maxSearchMs, performance.now()];
  const matches: Match[] = [];
  let current = "";
  const searchBatch = (batch: readonly Piece[]) => {
    for (const { name, firstNumber, lines } of batch) {
      current = name;
      for (const [index, line] of lines.entries()) {
        const column = line.search(regex);
        if (column >= 0 && matches.push({ name, number: firstNumber + index, line, column }) === most) return;
      }
    }
  };
  for (const batch of batchesOf(files, binaryToo)) {
    leftMs -= Math.min(performance.now() - last, maxBatchMs);
    last = performance.now();
    if (leftMs < 0 || !finishesInTime(() => searchBatch(batch))) return { matches, gaveUpIn: current };
    if (matches.length === most) break;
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
