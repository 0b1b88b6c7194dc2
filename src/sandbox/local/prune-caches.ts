// Caches are not stored. A rewind deletes the part of them that is from later, and their programs make that again.
import { rmdirSync, unlinkSync } from "node:fs";
import { Yielder } from "../../core/async/event-loop.ts";
import { systemCode } from "../../core/errors.ts";
import type { BytePath, TimeSpan } from "../../core/files.ts";
import { locate, namesIn, statInside, statOf } from "../system/disk.ts";
import type { Stat } from "../system/stat.ts";

/** A file's time comes from a clock that can be a tick behind ours. */
const tickMs = 10;

export const since = (time: number): TimeSpan[] => [[time, Number.MAX_SAFE_INTEGER]];

/** Deletes the files in `caches` that were written during any of `spans`, and the folders that this empties. */
export async function pruneCaches(
  root: string,
  caches: readonly BytePath[],
  spans: readonly TimeSpan[],
): Promise<void> {
  // This goes by the time of the last change, which no program can set.
  const isLater = ({ ctimeMs }: Stat) => spans.some(([from, to]) => ctimeMs >= from - tickMs && ctimeMs <= to);
  const yielder = new Yielder();

  /** Returns true if the path is gone. */
  async function prune(path: BytePath, stat: Stat | undefined): Promise<boolean> {
    if (yielder.isDue) await yielder.yield();
    try {
      if (stat?.isDirectory()) {
        const names = namesIn(root, path);
        let isEmpty = names.length > 0 || isLater(stat);
        for (const name of names)
          if (!(await prune(`${path}/${name}`, statOf(root, `${path}/${name}`)))) isEmpty = false;
        if (isEmpty) rmdirSync(locate(root, path));
        return isEmpty;
      }
      const isDoomed = stat !== undefined && (stat.isFile() || stat.isSymbolicLink()) && isLater(stat);
      if (isDoomed) unlinkSync(locate(root, path));
      return isDoomed || !stat;
    } catch (error) {
      if (!systemCode(error)?.startsWith("E")) throw error;
      return false;
    }
  }

  for (const path of spans.length > 0 ? caches : []) await prune(path, statInside(root, path));
}
