import { statSync } from "node:fs";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { orUndefined, toFailure } from "../core/errors.ts";
import { defaultFileSettings, type FileSettings } from "../core/file-settings.ts";
import { loadConfig } from "./config.ts";
import type { Config } from "./formats.ts";
import { configNames } from "./settings-files.ts";
import { trustRecordOf } from "./trust-record.ts";

/**
 * Makes a function that gives a repository's file settings. Every step asks, so the config is parsed again only when
 * one of its files, or the trust in it, has changed.
 */
export function fileSettingsReader(
  home: string,
  notify: (text: string) => void,
): (repository: string) => Promise<FileSettings> {
  const known = new LRUCache<string, { stamp: string; settings: FileSettings }>({ max: 100 });
  return async (repository) => {
    const configs = [home, join(repository, ".offshoot")].flatMap((dir) => configNames.map((name) => join(dir, name)));
    const stamp = [...configs, await trustRecordOf(home, repository)].map(stampOf).join();
    const last = known.get(repository);
    if (last?.stamp === stamp) return last.settings;
    const settings = await loadConfig({ home, repository }).then(
      ({ config }) => fileSettingsOf(config),
      (error) => {
        // The defaults cannot stand in, since they would store and rewind what the user has excluded.
        if (!last) throw error;
        // A typing mistake in the config must not cost a running session its checkpoint.
        notify(`${toFailure(error).message} The earlier 'exclude' and 'limits' stay in use.`);
        return last.settings;
      },
    );
    known.set(repository, { stamp, settings });
    return settings;
  };
}

function fileSettingsOf({ exclude = [], limits = {}, allow_read = [] }: Config): FileSettings {
  const usual = defaultFileSettings.limits;
  return {
    exclude,
    allowRead: allow_read,
    limits: {
      fileBytes: limits.file ?? usual.fileBytes,
      localBytes: limits.localSize ?? usual.localBytes,
      localPaths: limits.localPaths ?? usual.localPaths,
      historyBytes: limits.history ?? usual.historyBytes,
      databaseBytes: limits.database ?? usual.databaseBytes,
    },
  };
}

function stampOf(path: string): string {
  // Reading the config reports a path that cannot be reached, where that matters.
  const stats = orUndefined(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
  return stats ? `${stats.ino}:${stats.size}:${stats.ctimeNs}` : "";
}
