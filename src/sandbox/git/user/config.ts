import { existsSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "../../../core/errors.ts";
import { expandHome, gitDirAt } from "../../system/disk.ts";
import { cachePerStore } from "../../system/runtime.ts";
import type { Checkout } from "../checkout.ts";
import { type ConfigEntry, GitConfig } from "../config.ts";
import { ensureFile } from "../ensure-file.ts";
import { Git } from "../git.ts";
import { initGitDir } from "../git-dir.ts";

const known = cachePerStore<{ config: GitConfig; files: readonly string[]; signature: string }>(64);

/** Every command needs the config, so git is started only if one of the files behind it has changed. */
export async function userConfigOf(checkout: Checkout): Promise<GitConfig> {
  const { runtime, gitDir, userFolder } = checkout;
  const earlier = known(runtime).get(gitDir);
  if (earlier && signatureOf(earlier.files) === earlier.signature) return earlier.config;
  const config = await GitConfig.read(Git.in(existsSync(userFolder) ? userFolder : "/", runtime.caller.env));
  const files = filesBehind(checkout, config);
  known(runtime).set(gitDir, { config, files, signature: signatureOf(files) });
  return config;
}

const knownOverrides = new WeakMap<GitConfig, ConfigEntry[]>();

/** The settings that a checkout's git would miss, since it has another path and branch than the user's. */
export async function overridesFor(checkout: Checkout, config: GitConfig): Promise<ConfigEntry[]> {
  if (!config.entries.some(({ key, scope }) => key.startsWith("includeif.") || scope === "worktree")) return [];
  const overrides = knownOverrides.get(config) ?? differences(config, await seenFromElsewhere(checkout));
  knownOverrides.set(config, overrides);
  return overrides;
}

/** Missing files count too, since they may be written later. HEAD counts because it decides `onbranch:`. */
function filesBehind({ runtime: { caller }, userFolder, record }: Checkout, { entries }: GitConfig): string[] {
  const files = entries.flatMap(({ key, value, file }) => {
    if (!file) return [];
    const path = resolve(userFolder, file);
    return /^include(if\..*)?\.path$/.test(key) ? [path, resolve(dirname(path), expandHome(value, caller.env))] : path;
  });
  return [
    ...new Set(files),
    caller.env.GIT_CONFIG_GLOBAL ?? expandHome("~/.gitconfig", caller.env),
    join(caller.env.XDG_CONFIG_HOME || expandHome("~/.config", caller.env), "git/config"),
    join(record.repository.gitDir ?? userFolder, "config"),
    ...["HEAD", "config.worktree"].map((name) => join(gitDirAt(userFolder), name)),
  ];
}

function signatureOf(files: readonly string[]): string {
  const stats = files.map((file) => orUndefined(() => statSync(file, { bigint: true })));
  return stats.map((stat) => stat && `${stat.ino} ${stat.size} ${stat.ctimeNs}`).join();
}

/** The settings that a git directory beside the checkout's gets by including the user's config, without the agent's. */
async function seenFromElsewhere(checkout: Checkout): Promise<GitConfig> {
  using scratch = checkout.scratch();
  initGitDir(scratch.path, { sha256: false, settings: [`include.path=${checkout.record.repository.gitDir}/config`] });
  // HEAD is detached, so that `onbranch:` settings for the agent's branch are not overridden.
  ensureFile(scratch.path, "HEAD", `${"0".repeat(40)}\n`);
  return await GitConfig.read(Git.in("/", checkout.runtime.caller.env).with({ env: { GIT_DIR: scratch.path } }));
}

/** These keys describe the user's git directory and work tree, and not their preferences. */
const layoutKeys =
  /^(include|includeif|extensions)\.|^core\.(worktree|bare|repositoryformatversion|sparsecheckout\w*)$/;

/** A setting cannot be unset, so those that would do harm where they do not apply are set to git's default. */
const defaults: Readonly<Record<string, string>> = {
  "commit.gpgsign": "false",
  "tag.gpgsign": "false",
  "gpg.format": "openpgp",
};

/** What to add to `seen` to get `wanted`. A value is not repeated needlessly, since some keys use all of theirs. */
function differences(wanted: GitConfig, seen: GitConfig): ConfigEntry[] {
  return [...new Set([...wanted.keys(), ...seen.keys()])].flatMap((key) => {
    const last = wanted.get(key) ?? defaults[key];
    if (last === undefined || layoutKeys.test(key)) return [];
    const values = wanted.all(key).filter((value) => !seen.all(key).includes(value));
    if ((values.at(-1) ?? seen.get(key)) !== last) values.push(last);
    return values.map((value) => ({ key, value }));
  });
}
