import { hash } from "node:crypto";
import { readFile, rm } from "node:fs/promises";
import type { Environment } from "../core/environment.ts";
import { type AgentFolder, repositoryAgents } from "./agent-folder.ts";
import { fileTrustRecordOf, trustFiles } from "./file-trust.ts";
import type { Config } from "./formats.ts";
import { configNames, readRepositoryFiles, type SettingsFile } from "./settings-files.ts";
import { checkoutSource } from "./sources/disk.ts";
import { replaceRecord, trustRecordOf } from "./trust-record.ts";

/** What trusting a repository allows, for the user to see. */
export interface Trusted extends AgentFolder {
  readonly config: Config;
  /** All that the trust covers, relative to the repository. */
  readonly files: readonly string[];
  /** What the files outside its settings can run, a line for each. */
  readonly runs: readonly string[];
  /** Why some of those files cannot be used. */
  readonly passedOver: readonly string[];
}

/**
 * Trusts the files that are now under the repository's `.offshoot/`, together: a change to any takes the trust in all
 * away. It also trusts `.mcp.json`, the Markdown agents and the commands that run something, each by itself.
 */
export async function trust(home: string, repository: string, env: Environment = process.env): Promise<Trusted> {
  const files = await readRepositoryFiles(home, repository);
  // The config is parsed first, so that one that cannot be shown is not trusted.
  const config = await configAmong(files);
  const others = await (await import("./trusted-files.ts")).filesToTrust(checkoutSource(repository, env));
  await replaceRecord(await trustRecordOf(home, repository), digestOf(files));
  await trustFiles(home, repository, others.files);
  const names = [...[...files.keys()].map((name) => `.offshoot/${name}`), ...others.files.map(({ name }) => name)];
  const { agents, problems } = await repositoryAgents(files);
  return { config, files: [...new Set(names)], agents, problems, runs: others.runs, passedOver: others.problems };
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
