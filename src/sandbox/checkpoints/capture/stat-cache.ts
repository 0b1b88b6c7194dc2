import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { BytePath } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { readIfThere } from "../../system/disk.ts";
import { cachePerStore } from "../../system/runtime.ts";
import type { Stat } from "../../system/stat.ts";

/** Reading this much again is cheaper for the next process than saving the whole cache is for this one. */
const unsavedBytesAllowed = 2 * 1024 * 1024;
const costPerFileInBytes = 16 * 1024;

type Row = [size: number, ino: number, mtimeMs: number, ctimeMs: number, blob: string | null];

const caches = cachePerStore<StatCache>(16);

/** Remembers each file's content by its size, inode and times. Losing this cache costs only time. */
export class StatCache {
  readonly #file: string;
  readonly #rows: Map<BytePath, Row>;
  #unsavedBytes = 0;

  private constructor(file: string) {
    this.#file = file;
    try {
      this.#rows = new Map(JSON.parse(readIfThere(file) ?? "[]"));
    } catch {
      this.#rows = new Map();
    }
  }

  static of(checkout: Checkout): StatCache {
    const file = join(checkout.stateFolder, "stats.json");
    const cache = caches(checkout.runtime).get(file) ?? new StatCache(file);
    caches(checkout.runtime).set(file, cache);
    return cache;
  }

  /** A `Leaf`'s `blob`, or undefined if the file may have changed. */
  get(path: BytePath, stat: Stat): string | null | undefined {
    const row = this.#rows.get(path);
    const isSame = row?.[0] === stat.size && row[1] === stat.ino && row[2] === stat.mtimeMs && row[3] === stat.ctimeMs;
    return isSame ? row[4] : undefined;
  }

  /** `knownAtMs` is a time at which the file is known to have held that content. */
  set(path: BytePath, stat: Stat, blob: string | null, knownAtMs: number): void {
    if (stat.isRecent(knownAtMs)) return void this.#rows.delete(path);
    this.#rows.set(path, [stat.size, stat.ino, stat.mtimeMs, stat.ctimeMs, blob]);
    this.#unsavedBytes += stat.size + costPerFileInBytes;
  }

  save(): void {
    if (this.#unsavedBytes <= unsavedBytesAllowed) return;
    mkdirSync(dirname(this.#file), { recursive: true });
    // A dry run scans without the lock, so two processes can be here at once.
    const temporary = `${this.#file}.${process.pid}.tmp`;
    writeFileSync(temporary, JSON.stringify([...this.#rows]));
    renameSync(temporary, this.#file);
    this.#unsavedBytes = 0;
  }
}
