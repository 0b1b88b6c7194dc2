import { hash } from "node:crypto";
import { readFile, rm } from "node:fs/promises";
import type { Environment } from "../core/environment.ts";
import { type AgentFolder, repositoryAgents } from "./agent-folder.ts";
import { loadCommand, repositoryCommandPlaces } from "./commands/list.ts";
import { scriptsIn } from "./commands/template.ts";
import { fileTrustRecordOf, trustFiles } from "./file-trust.ts";
import type { Config } from "./formats.ts";
import { configNames, readRepositoryFiles, type SettingsFile } from "./settings-files.ts";
import { checkoutSource } from "./sources/disk.ts";
import { orReport, type SourceFile } from "./sources/source.ts";
import { replaceRecord, trustRecordOf } from "./trust-record.ts";

/** What trusting a repository allows, for the user to see. */
export interface Trusted extends AgentFolder {
  readonly config: Config;
  /** All that the trust covers, relative to the repository. */
  readonly files: readonly string[];
}

/** Trusts the files that are now under the repository's `.offshoot/`. Any change to them takes the trust away. */
export async function trust(home: string, repository: string, env: Environment = {}): Promise<Trusted> {
  const files = await readRepositoryFiles(home, repository);
  // The config is parsed first, so that one that cannot be shown is not trusted.
  const config = await configAmong(files);
  const { files: others } = await filesToTrust(repository, env);
  await replaceRecord(await trustRecordOf(home, repository), digestOf(files));
  await trustFiles(home, repository, others);
  const names = [...[...files.keys()].map((name) => `.offshoot/${name}`), ...others.map(({ name }) => name)];
  return { config, files: [...new Set(names)], ...(await repositoryAgents(files)) };
}

/** The repository's files outside its settings that can run something. A damaged one is left out. */
async function filesToTrust(repository: string, env: Environment): Promise<{ files: SourceFile[] }> {
  const source = checkoutSource(repository, env);
  const files: SourceFile[] = [];
  const ignore = () => {};
  for (const place of await repositoryCommandPlaces(source, ignore)) {
    const command = await orReport(ignore, () => loadCommand(place));
    if (command && scriptsIn(command).length > 0) files.push(command.content);
  }
  return { files };
}

export async function distrust(home: string, repository: string): Promise<void> {
  await rm(await trustRecordOf(home, repository), { force: true });
  await rm(await fileTrustRecordOf(home, repository), { force: true });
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

const digestOf = (files: ReadonlyMap<string, SettingsFile>): string =>
  sha256(JSON.stringify([...files].map(([name, { bytes }]) => [name, sha256(bytes)])));

const sha256 = (data: string | Uint8Array): string => hash("sha256", data);
