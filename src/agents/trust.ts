import { hash } from "node:crypto";
import { mkdir, readFile, realpath, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { newId } from "../core/ids.ts";
import { type AgentFolder, repositoryAgents } from "./agent-folder.ts";
import type { Config } from "./formats.ts";
import { configNames, readRepositoryFiles, type SettingsFile } from "./settings-files.ts";

/** What trusting a repository allows, for the user to see. */
export interface Trusted extends AgentFolder {
  readonly config: Config;
  /** All that the trust covers, relative to the repository. */
  readonly files: readonly string[];
}

/** Trusts the files that are now under the repository's `.offshoot/`. Any change to them takes the trust away. */
export async function trust(home: string, repository: string): Promise<Trusted> {
  const files = await readRepositoryFiles(home, repository);
  // The config is parsed first, so that one that cannot be shown is not trusted.
  const config = await configAmong(files);
  const record = await trustRecordOf(home, repository);
  const draft = `${record}.${newId()}`;
  await mkdir(dirname(record), { recursive: true, mode: 0o700 });
  await writeFile(draft, digestOf(files));
  await rename(draft, record);
  return { config, files: [...files.keys()].map((name) => `.offshoot/${name}`), ...(await repositoryAgents(files)) };
}

export async function distrust(home: string, repository: string): Promise<void> {
  await rm(await trustRecordOf(home, repository), { force: true });
}

/** The repository's settings, if they are trusted. Use these very bytes: the files may have changed again by now. */
export async function trustedFiles(home: string, repository: string): Promise<Map<string, SettingsFile> | undefined> {
  const digest = await readFile(await trustRecordOf(home, repository), "utf8").catch(() => undefined);
  if (digest === undefined) return undefined;
  // What can no longer be read is not what was trusted; `trust` will say why.
  const files = await readRepositoryFiles(home, repository).catch(() => undefined);
  return files && digestOf(files) === digest ? files : undefined;
}

export async function configAmong(files: ReadonlyMap<string, SettingsFile>): Promise<Config> {
  const [file] = configNames.flatMap((name) => files.get(name) ?? []);
  return file ? (await import("./formats.ts")).parseRepositoryConfig(file) : {};
}

/** A file for each repository, replaced whole, so that processes need no lock. */
export async function trustRecordOf(home: string, repository: string): Promise<string> {
  return join(home, "trust", sha256(await realpath(repository).catch(() => resolve(repository))));
}

const digestOf = (files: ReadonlyMap<string, SettingsFile>): string =>
  sha256(JSON.stringify([...files].map(([name, { bytes }]) => [name, sha256(bytes)])));

const sha256 = (data: string | Uint8Array): string => hash("sha256", data);
