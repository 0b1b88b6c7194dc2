import { opendirSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { basename, join } from "node:path";
import { orUndefined } from "../../core/errors.ts";
import { isEnvFileName, type Secret, secretsInEnvFile } from "../../core/secrets/values.ts";
import { decodeText } from "../../core/text/text.ts";
import { maxSecretFileBytes } from "../local/secret-files.ts";
import { statOfTarget } from "../system/disk.ts";

/** A path's times move in ticks, so a path that changed this recently can change again and look the same. */
const racyMs = 50;

/** The `.env` files in a set of folders. Asking costs a stat for each, so it can be done for each piece of output. */
export class EnvFiles {
  /** Each path with what its stat said at the last look. */
  readonly #folders = new Map<string, string>();
  readonly #files = new Map<string, string>();

  /** The folder need not exist yet. */
  watch(folder: string): void {
    if (!this.#folders.has(folder)) this.#folders.set(folder, "");
  }

  /** The secrets of each file that is new or has changed since the last call. */
  *changes(): Generator<[file: string, Secret[]]> {
    // What we cannot read, a command cannot print.
    for (const [folder] of changedAmong(this.#folders))
      for (const name of orUndefined(() => readdirSync(folder)) ?? [])
        if (isEnvFileName(name) && !this.#files.has(join(folder, name))) this.#files.set(join(folder, name), "");
    for (const [file, stats] of changedAmong(this.#files)) {
      const bytes = stats.isFile() && stats.size <= maxSecretFileBytes && orUndefined(() => readFileSync(file));
      if (bytes) yield [file, secretsInEnvFile(decodeText(bytes))];
    }
  }
}

function* changedAmong(stamps: Map<string, string>): Generator<[string, Stats]> {
  for (const [path, before] of stamps) {
    const stats = statOfTarget(path);
    const stamp = stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
    if (!stats || !stamp || stamp === before) continue;
    stamps.set(path, Date.now() - stats.ctimeMs < racyMs ? "" : stamp);
    yield [path, stats];
  }
}

/** An ignored folder can hold millions of paths. Settings lie near its top, so that is all that is searched. */
const maxPathsSearched = 2000;

/** The folders that hold a `.env`, among `top` and those in it. */
export function foldersWithEnvFiles(top: string): string[] {
  const [queue, found] = [[top], new Set<string>()];
  let left = maxPathsSearched;
  for (const folder of queue) {
    const listing = left > 0 && basename(folder) !== "node_modules" && orUndefined(() => opendirSync(folder));
    if (!listing) continue;
    for (; left > 0; left--) {
      const entry = orUndefined(() => listing.readSync());
      if (!entry) break;
      if (entry.isDirectory()) queue.push(join(folder, entry.name));
      else if (isEnvFileName(entry.name)) found.add(folder);
    }
    listing.closeSync();
  }
  return [...found];
}
