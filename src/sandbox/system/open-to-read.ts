// Closing any descriptor of a file drops all the locks that the process holds on it. A program that embeds us may have a
// database open in the very folder that we read, so a descriptor of such a file is never closed, as in SQLite itself.
import { closeSync, constants, fstatSync, openSync, readdirSync, readSync, type Stats } from "node:fs";
import { orUndefined } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";
import { locate, statOf } from "./disk.ts";
import { Stat } from "./stat.ts";

export interface OpenFile extends Disposable {
  /** The descriptor may have been used before, so every read must give its position. */
  readonly descriptor: number;
  /** The file as it was when it was opened. */
  readonly stat: Stat;
  /** This process has the file open elsewhere, so nothing may open it again by its path. */
  readonly isHeld: boolean;
  hasChanged(): boolean;
}

// Something else may have taken the file's place since it was listed: follow no link, and wait on no FIFO.
const readFlags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/** This thread's descriptors that must stay open, by the path that they were opened at. */
const kept = new Map<string, number>();

export function openToRead(root: string, path: BytePath): OpenFile {
  const key = `${root}/${path}`;
  const earlier = kept.get(key);
  const isKept = earlier !== undefined && fstatSync(earlier).ino === statOf(root, path)?.ino;
  if (earlier !== undefined && !isKept) {
    kept.delete(key);
    if (!isOpenElsewhere(earlier, fstatSync(earlier))) closeSync(earlier);
  }
  const descriptor = isKept ? earlier : openSync(locate(root, path), readFlags);
  const stats = fstatSync(descriptor);
  const isHeld = isKept || (mayBeDatabase(descriptor, stats) && isOpenElsewhere(descriptor, stats));
  if (isHeld) kept.set(key, descriptor);
  const stat = new Stat(stats);
  return {
    descriptor,
    stat,
    isHeld,
    hasChanged: () => !stat.isSameAs(new Stat(fstatSync(descriptor))),
    [Symbol.dispose]: () => (isHeld ? undefined : closeSync(descriptor)),
  };
}

/** A database and its shared memory are made of pages, and are binary. That spares nearly every other file the search. */
function mayBeDatabase(descriptor: number, stats: Stats): boolean {
  if (!stats.isFile() || stats.size === 0 || stats.size % 512 !== 0) return false;
  const start = Buffer.allocUnsafe(512);
  return start.subarray(0, readSync(descriptor, start, 0, start.length, 0)).some((byte) => byte < 9);
}

function isOpenElsewhere(descriptor: number, { dev, ino }: Stats): boolean {
  return readdirSync("/dev/fd").some((name) => {
    // The descriptor may have been closed meanwhile.
    const other = Number(name) !== descriptor && orUndefined(() => fstatSync(Number(name)));
    return other && other.dev === dev && other.ino === ino;
  });
}
