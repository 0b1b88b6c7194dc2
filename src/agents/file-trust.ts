// Trust in the files that a repository keeps for other programs too: `.mcp.json`, Markdown agents and commands. Each is
// trusted by itself, so that a change to one command does not take the repository's config away.
import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { SourceFile } from "./sources/source.ts";
import { replaceRecord, trustRecordOf } from "./trust-record.ts";

export const fileTrustRecordOf = async (home: string, repository: string): Promise<string> =>
  `${await trustRecordOf(home, repository)}.files`;

const digestOf = ({ name, bytes }: SourceFile): string => hash("sha256", `${name}\0${hash("sha256", bytes)}`);

export async function trustFiles(home: string, repository: string, files: readonly SourceFile[]): Promise<void> {
  await replaceRecord(await fileTrustRecordOf(home, repository), files.map(digestOf).join("\n"));
}

/** Makes a function that says whether the user has trusted these very bytes, under this name. */
export async function fileTrust(home: string, repository: string): Promise<(file: SourceFile) => boolean> {
  const digests = new Set(
    (await readFile(await fileTrustRecordOf(home, repository), "utf8").catch(() => "")).split("\n"),
  );
  return (file) => digests.has(digestOf(file));
}
