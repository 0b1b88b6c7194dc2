import { existsSync } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { badInput, messageOf, type OffshootError, systemCode } from "../core/errors.ts";
import { formatBytes, plural } from "../core/text/text.ts";

/** Bounds on a repository's `.offshoot/`, which is read before anyone has trusted it. */
const maxSettingsEntries = 1000;
export const maxSettingsBytes = 16 * 1024 * 1024;

export interface SettingsFile {
  readonly path: string;
  readonly bytes: Uint8Array;
}

/** Where settings come from. */
export interface SettingsFolders {
  /** `OFFSHOOT_HOME`. */
  readonly home: string;
  /** The root of the user's checkout. */
  readonly repository?: string;
}

export const configNames = ["config.yaml", "config.yml"];

export const configIn = (folder: string): string | undefined =>
  configNames.map((name) => join(folder, name)).find((path) => existsSync(path));

/** Editors and macOS leave hidden files beside the real ones. */
export const isAgentFileName = (name: string): boolean => /^[^./][^/]*\.ya?ml$/i.test(name);

/** Undefined where there is no regular file. */
export async function readSettingsFile(path: string): Promise<SettingsFile | undefined> {
  const stats = await unlessMissing(path, stat(path));
  if (!stats?.isFile()) return undefined;
  if (stats.size > maxSettingsBytes) throw tooLarge(path);
  const bytes = await unlessMissing(path, readFile(path));
  return bytes && { path, bytes };
}

export const namesIn = async (folder: string): Promise<string[]> =>
  ((await unlessMissing(folder, readdir(folder))) ?? []).sort();

/** Every file under a repository's `.offshoot/`, by its name there. Symlinks are followed, as they are when it is used. */
export async function readRepositoryFiles(home: string, repository: string): Promise<Map<string, SettingsFile>> {
  const root = join(repository, ".offshoot");
  const files = new Map<string, SettingsFile>();
  const [realRoot, realHome] = await Promise.all([root, home].map((path) => unlessMissing(path, realpath(path))));
  // In a repository of dotfiles, `.offshoot/` is the home itself.
  if (realRoot === undefined || realRoot === realHome) return files;

  const names = await namesIn(root);
  let bytes = 0;
  for (const name of names) {
    if (names.length > maxSettingsEntries || bytes > maxSettingsBytes) throw tooLarge(root);
    if (name.endsWith(".DS_Store")) continue;
    const file = await readSettingsFile(join(root, name));
    if (file) files.set(name, file);
    else names.push(...(await namesIn(join(root, name))).map((inner) => `${name}/${inner}`));
    bytes += file?.bytes.length ?? 0;
  }
  return files;
}

function tooLarge(path: string): OffshootError {
  const limits = `${formatBytes(maxSettingsBytes)} or ${plural(maxSettingsEntries, "file")}`;
  return badInput(`${path} is too large for settings: over ${limits}.`, "Keep only settings there.");
}

async function unlessMissing<Value>(path: string, attempt: Promise<Value>): Promise<Value | undefined> {
  try {
    return await attempt;
  } catch (cause) {
    if (["ENOENT", "ENOTDIR", "ELOOP"].includes(systemCode(cause) ?? "")) return undefined;
    const message = `${path} cannot be read (${systemCode(cause) ?? messageOf(cause)}).`;
    throw badInput(message, "Check its owner and permissions.", { cause });
  }
}
