import { join } from "node:path";
import type { BytePath } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { cachePerStore } from "../../system/runtime.ts";
import { SavedCache } from "../../system/saved-cache.ts";
import type { Stat } from "../../system/stat.ts";

type Row = [size: number, ino: number, mtimeMs: number, ctimeMs: number, blob: string | null];

const caches = cachePerStore<StatCache>(16);

/** Remembers each file's content by its size, inode and times. */
export class StatCache extends SavedCache<Row> {
  static of(checkout: Checkout): StatCache {
    const file = join(checkout.stateFolder, "stats.json");
    const cache = caches(checkout.runtime).get(file) ?? new StatCache(file, (bytes) => JSON.parse(bytes.toString()));
    caches(checkout.runtime).set(file, cache);
    return cache;
  }

  /** A `Leaf`'s `blob`, or undefined if the file may have changed. */
  get(path: BytePath, stat: Stat): string | null | undefined {
    const row = this.rows.get(path);
    const isSame = row?.[0] === stat.size && row[1] === stat.ino && row[2] === stat.mtimeMs && row[3] === stat.ctimeMs;
    return isSame ? row[4] : undefined;
  }

  /** `knownAtMs` is a time at which the file is known to have held that content. */
  set(path: BytePath, stat: Stat, blob: string | null, knownAtMs: number): void {
    if (stat.isRecent(knownAtMs)) return void this.rows.delete(path);
    this.rows.set(path, [stat.size, stat.ino, stat.mtimeMs, stat.ctimeMs, blob]);
    this.noteRead({ files: 1, bytes: stat.size });
  }

  protected serialize(): string {
    return JSON.stringify([...this.rows]);
  }
}
