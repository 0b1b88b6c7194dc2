// Deleting takes a little room first: for a lease, a last checkpoint and the database's log. So a file in the home holds
// that room back, and the commands that free space delete it while they work.
import { randomBytes } from "node:crypto";
import { ftruncateSync, rmSync, statfsSync, statSync, unlinkSync, writeSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../core/errors.ts";
import { openFile } from "../files/open-file.ts";

export const reserveBytes = 4 * 1024 * 1024;
/** The reserve never takes the last of the disk, so that `list` can still show which session to remove. */
const spareBytes = 256 * 1024;

const reserveFile = (home: string) => join(home, "disk-reserve");

/** Makes the reserve, or tops it up. It leaves a disk with little room alone, since a `gc` may be using that room. */
export function keepReserve(home: string): void {
  const size = statSync(reserveFile(home), { throwIfNoEntry: false })?.size ?? 0;
  if (size < reserveBytes && freeBytes(home) >= 2 * reserveBytes) writeReserve(home);
}

/** Gives the reserve's room to this operation, and takes back what is left afterwards. Calls may nest. */
export function releaseReserve(home: string): Disposable {
  try {
    unlinkSync(reserveFile(home));
    return { [Symbol.dispose]: () => writeReserve(home) };
  } catch {
    return { [Symbol.dispose]() {} }; // There is none, or whoever released it will make it again.
  }
}

/** Takes back up to half of the room, around a write that may fill the disk and that the operation can do without. */
export function holdBackRoom(home: string): Disposable {
  writeReserve(home, freeBytes(home) / 2);
  return { [Symbol.dispose]: () => rmSync(reserveFile(home), { force: true }) };
}

/** Explains an error that does not say why a write failed. */
export const isDiskFull = (folder: string): boolean => freeBytes(folder) < spareBytes / 4;

function writeReserve(home: string, atMost = Infinity): void {
  const wanted = Math.min(reserveBytes, Math.floor(atMost), freeBytes(home) - spareBytes);
  if (wanted <= 0) return;
  try {
    using file = openFile(reserveFile(home), "w", 0o600);
    // The bytes are random because a file system that compresses would give zeros no room.
    const written = writeSync(file.descriptor, randomBytes(wanted));
    // A quota can end the write before the disk is full.
    if (written < wanted) ftruncateSync(file.descriptor, Math.max(0, written - spareBytes));
  } catch {
    // No command should fail for lack of a reserve. The next one that finds room makes it.
  }
}

export function freeBytes(folder: string): number {
  const stats = orUndefined(() => statfsSync(folder));
  // Some virtual file systems report no size at all.
  return stats?.blocks ? stats.bavail * stats.bsize : Infinity;
}
