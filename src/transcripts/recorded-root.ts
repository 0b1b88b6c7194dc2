import { isAbsolute, resolve } from "node:path";
import { isInside } from "../core/paths.ts";
import { string } from "../formats/fields.ts";
import type { Source } from "../formats/source.ts";

const linesToLookAt = 1000;
const maxPathChars = 4096;

/**
 * The repository's root as a transcript knew it, if that was on another machine or in another clone. A transcript
 * gives only the folder that its program ran in, which is taken for the root unless it ends in the importer's subfolder.
 */
export function recordedRoot(given: string, ours: { root: string; subfolder?: string }): string | undefined {
  if (!isAbsolute(given) || given.length > maxPathChars) return undefined;
  if (isInside(ours.root, given) || isInside(given, ours.root)) return undefined;
  const [folder, ending] = [resolve(given), `/${ours.subfolder ?? ""}`];
  return (folder.endsWith(ending) ? folder.slice(0, -ending.length) : folder) || undefined;
}

export function folderInLines(source: Source): string {
  for (const [record] of source.intactRecords(linesToLookAt)) {
    const folder = string(record.cwd);
    if (folder) return folder;
  }
  return "";
}
