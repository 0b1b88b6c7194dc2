import { hash } from "node:crypto";
import { mkdir, realpath, rename, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { newId } from "../core/ids.ts";

/** A file for each repository, replaced whole, so that processes need no lock. */
export async function trustRecordOf(home: string, repository: string): Promise<string> {
  return join(home, "trust", hash("sha256", await realpath(repository).catch(() => resolve(repository))));
}

export async function replaceRecord(record: string, text: string): Promise<void> {
  const draft = `${record}.${newId()}`;
  await mkdir(dirname(record), { recursive: true, mode: 0o700 });
  await writeFile(draft, text);
  await rename(draft, record);
}
