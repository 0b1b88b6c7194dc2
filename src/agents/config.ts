import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "./formats.ts";
import { configIn, readSettingsFile, type SettingsFolders } from "./settings-files.ts";
import { configAmong, trustedFiles } from "./trust.ts";

/** The user's config, overlaid by the repository's. `untrusted` is the path of a config that was not trusted. */
export async function loadConfig({
  home,
  repository,
}: SettingsFolders): Promise<{ config: Config; untrusted?: string }> {
  const ownPath = configIn(home);
  const ownFile = ownPath && (await readSettingsFile(ownPath));
  const own = ownFile ? (await import("./formats.ts")).parseConfig(ownFile) : {};

  const path = repository && configIn(join(repository, ".offshoot"));
  if (!repository || !path || (ownPath && realpathSync(path) === realpathSync(ownPath))) return { config: own };
  const files = await trustedFiles(home, repository);
  return files ? { config: overlay(own, await configAmong(files)) } : { config: own, untrusted: path };
}

/** A repository adds to the user's patterns and changes single limits, so that it never drops the rest of theirs. */
function overlay(own: Config, theirs: Config): Config {
  return {
    ...own,
    ...theirs,
    ...(own.exclude && theirs.exclude && { exclude: [...own.exclude, ...theirs.exclude] }),
    ...(own.models && theirs.models && { models: { ...own.models, ...theirs.models } }),
    ...(own.limits && theirs.limits && { limits: { ...own.limits, ...theirs.limits } }),
  };
}
