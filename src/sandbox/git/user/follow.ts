// Makes a checkout's git behave as the user's does. What this writes belongs to this machine, and is in no checkpoint.
import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { expandHome, statInside } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";
import { type ConfigEntry, configText, type GitConfig } from "../config.ts";
import { ensureFile, ensureLink } from "../ensure-file.ts";
import { gitCryptKeys, lfsAlternate, linkToUserRepository, overridesFile } from "../git-dir.ts";
import { overridesFor, userConfigOf } from "./config.ts";
import { shareHooks } from "./hooks.ts";

/** Runs before each command, since the user may have changed a hook or a setting, or moved their repository. */
export async function followUserGit(checkout: Checkout): Promise<void> {
  const { gitDir, here, record } = checkout;
  const source = record.repository.gitDir;
  if (!source || !existsSync(join(gitDir, "HEAD"))) return;
  linkToUserRepository(checkout);
  if (here || !existsSync(source)) return;
  const config = await userConfigOf(checkout);
  if (checkout.isStrict)
    return ensureFile(gitDir, overridesFile, configText([...strictSettings(config), ...shareHooks(checkout, config)]));
  const overrides = [
    ...(await overridesFor(checkout, config)),
    ...shareHooks(checkout, config),
    ...borrowLfs(checkout, source, config),
    ...withoutMonitor(config),
  ];
  ensureFile(gitDir, overridesFile, configText(overrides));
  linkFilterKeys(gitDir, source);
}

/** A strictly isolated command sees none of the user's config, which may hold tokens. It needs these keys to commit as we do. */
const strictSettings = (config: GitConfig): ConfigEntry[] =>
  ["user.name", "user.email", "core.autocrlf", "core.eol", "core.filemode"].flatMap((key) =>
    config.all(key).map((value) => ({ key, value })),
  );

/** A file system monitor would leave a daemon or a watch behind for each folder, and its hook is not where git looks. */
const withoutMonitor = ({ entries }: GitConfig): ConfigEntry[] =>
  entries.some(({ key, scope }) => key === "core.fsmonitor" && scope !== "command")
    ? [{ key: "core.fsmonitor", value: "false" }]
    : [];

/** The agent's git only reads the user's LFS objects, wherever they are, and keeps its own in its git directory. */
function borrowLfs(checkout: Checkout, source: string, config: GitConfig): ConfigEntry[] {
  const storage = config.get("lfs.storage");
  if (!storage) return [];
  ensureLink(checkout.gitDir, `${lfsAlternate}/lfs`, resolve(source, expandHome(storage, checkout.runtime.caller.env)));
  ensureFile(checkout.gitDir, `${lfsAlternate}/objects/info/alternates`, "");
  linkToUserRepository(checkout);
  return [{ key: "lfs.storage", value: "lfs" }];
}

/** Where git-crypt and transcrypt look for their keys and scripts. */
const filterFolders = [gitCryptKeys, "crypt"];

/** Each file gets a link of its own, so that `git-crypt lock` in the sandbox deletes only the link. */
function linkFilterKeys(gitDir: string, source: string): void {
  for (const folder of filterFolders.filter((each) => statInside(source, each)?.isDirectory())) {
    for (const name of readdirSync(join(source, folder))) {
      const path = `${folder}/${name}`;
      if (!statInside(gitDir, path)?.isFile()) ensureLink(gitDir, path, join(source, path));
    }
  }
}
