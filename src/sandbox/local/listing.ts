// Lists local roots on several threads, and gives up on the largest as soon as they pass a limit together.
import type { FileLimits } from "../../core/file-settings.ts";
import { ancestorsOf, type BytePath, isWithin, type Skipped } from "../../core/files.ts";
import { formatBytes, plural } from "../../core/text/text.ts";
import type { Area } from "./area.ts";
import type { ListedFolder, ListResult } from "./jobs/list.ts";
import { runJob, threadCount } from "./jobs/threads.ts";

export interface Totals {
  bytes: number;
  paths: number;
}

export interface LocalListing {
  readonly asked: ReadonlySet<BytePath>;
  readonly roots: ListedFolder;
  /** Null for a folder that its parent lists, and that has turned out not to be local. */
  readonly folders: ReadonlyMap<BytePath, ListedFolder | null>;
  /** The totals of each root that is local and within the limits. */
  readonly totals: ReadonlyMap<BytePath, Totals>;
  readonly caches: readonly BytePath[];
  readonly skipped: readonly Skipped[];
}

/** This many paths are listed before any thread is started. */
const firstBudget = 1500;
/** A thread's share grows up to this, so that it seldom waits for the main one, which may be busy. */
const maxBudget = 20_000;

const limitReasons = {
  localBytes: (limit: number) => `the largest of local files that pass ${formatBytes(limit)}`,
  localPaths: (limit: number) => `the largest of local files that pass ${plural(limit, "path")}`,
  historyBytes: (limit: number) => `its changes were the most of the ${formatBytes(limit)} that a history may add`,
};

export const pastLimit = (path: BytePath, name: keyof typeof limitReasons, limits: FileLimits): Skipped => ({
  path,
  reason: limitReasons[name](limits[name]),
  local: true,
  limit: [name, limits[name]],
});

export async function listLocal(area: Area, paths: readonly BytePath[], only?: readonly BytePath[]) {
  const { root, kind, settings } = area;
  const request = { root, kind, settings, only };
  const lister = new Lister(paths, settings.limits);
  const first = { ...request, paths: paths.toSorted(), areRoots: true, budget: firstBudget } as const;
  lister.take(await runJob("list", first, { small: true }));

  let budget = firstBudget;
  const running = new Set<Promise<void>>();
  while (lister.queue.length > 0 || running.size > 0) {
    while (lister.queue.length > 0 && running.size < threadCount) {
      const share = lister.queue.splice(-Math.ceil(lister.queue.length / (threadCount - running.size)));
      budget = Math.min(maxBudget, Math.round(budget * 1.3));
      const job = runJob("list", { ...request, paths: share, budget }, { small: false });
      const taken: Promise<void> = job.then((result) => lister.take(result)).finally(() => running.delete(taken));
      running.add(taken);
    }
    await Promise.race(running);
  }
  return lister.finish();
}

class Lister {
  /** Folders that are yet to be listed. */
  queue: BytePath[] = [];
  readonly #limits: FileLimits;
  readonly #roots: ReadonlySet<BytePath>;
  readonly #folders = new Map<BytePath, ListedFolder | null>();
  readonly #totals = new Map<BytePath, Totals>();
  readonly #sum: Totals = { bytes: 0, paths: 0 };
  readonly #dropped = new Map<BytePath, Skipped>();
  readonly #caches: BytePath[] = [];
  readonly #skipped: Skipped[] = [];

  constructor(roots: readonly BytePath[], limits: FileLimits) {
    this.#roots = new Set(roots);
    this.#limits = limits;
  }

  take({ listed, rest, omitted, overfull, caches, skipped }: ListResult): void {
    for (const folder of listed) {
      this.#folders.set(folder.path, folder);
      if (folder.path) this.#count(this.#rootOf(folder.path), folder.stats);
      else for (const [index, name] of folder.names.entries()) this.#addRoot(name, folder.stats, index);
    }
    for (const path of omitted) {
      this.#folders.set(path, null);
      this.#forget(path);
    }
    for (const path of rest) this.queue.push(path);
    for (const path of caches) this.#caches.push(path);
    for (const each of skipped) this.#skipped.push(each);

    for (const path of overfull) this.#drop(this.#rootOf(path), "localPaths");
    this.#dropLargest("paths", "localPaths");
    this.#dropLargest("bytes", "localBytes");
    if (this.#dropped.size > 0) this.queue = this.queue.filter((path) => !isWithin(this.#dropped, path));
  }

  finish(): LocalListing {
    const isKept = (path: BytePath) => !isWithin(this.#dropped, path);
    return {
      asked: this.#roots,
      roots: this.#folders.get("") as ListedFolder,
      folders: this.#folders,
      totals: this.#totals,
      caches: this.#caches.filter(isKept),
      skipped: [...this.#dropped.values(), ...this.#skipped.filter(({ path }) => isKept(path))],
    };
  }

  #rootOf(path: BytePath): BytePath {
    return ancestorsOf(path).find((ancestor) => this.#roots.has(ancestor)) ?? path;
  }

  #addRoot(root: BytePath, stats: Float64Array, index: number): void {
    this.#totals.set(root, { bytes: 0, paths: 0 });
    this.#count(root, stats.subarray(2 * index, 2 * index + 2));
  }

  #count(root: BytePath, stats: Float64Array): void {
    const totals = this.#totals.get(root);
    if (!totals) return;
    let bytes = 0;
    for (let index = 1; index < stats.length; index += 2) bytes += Math.max(0, stats[index] as number);
    for (const each of [totals, this.#sum]) {
      each.bytes += bytes;
      each.paths += stats.length / 2;
    }
  }

  /** The roots are sorted once, since a rule such as `*.jpg` can make each of a million files a root. */
  #dropLargest(measure: keyof Totals, limit: "localBytes" | "localPaths"): void {
    const isOver = () => this.#sum[measure] > this.#limits[limit];
    if (!isOver()) return;
    for (const [root] of [...this.#totals].sort(([, a], [, b]) => b[measure] - a[measure])) {
      this.#drop(root, limit);
      if (!isOver()) return;
    }
  }

  #drop(root: BytePath, limit: "localBytes" | "localPaths"): void {
    this.#forget(root);
    this.#dropped.set(root, pastLimit(root, limit, this.#limits));
  }

  #forget(root: BytePath): void {
    this.#sum.bytes -= this.#totals.get(root)?.bytes ?? 0;
    this.#sum.paths -= this.#totals.get(root)?.paths ?? 0;
    this.#totals.delete(root);
  }
}
