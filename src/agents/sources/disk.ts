import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { orUndefined, systemCode } from "../../core/errors.ts";
import { isMissing } from "../../core/paths.ts";
import { Git } from "../../sandbox/git/git.ts";
import type { FileSource, SourceEntry } from "./source.ts";

/** The files of a checkout, as they are on disk. `git` is one that may be run there. */
export function repositorySource(root: string, git: Git): FileSource {
  const isLocal = async (path: string) => {
    const args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", `:(literal)${path}`];
    return (await git.fields(args, { allow: "any" })).length > 0;
  };
  return {
    isRepository: true,
    entryAt: async (path) => entryOnDisk(join(root, path), () => isLocal(path)),
    display: (path) => path,
  };
}

/** The user's own checkout. */
export const checkoutSource = (root: string, env: Environment): FileSource => repositorySource(root, Git.in(root, env));

/** The calls are synchronous, since a folder of hundreds of small files is read several times faster that way. */
export function entryOnDisk(path: string, isLocal: () => Promise<boolean>): SourceEntry | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (stats.isSymbolicLink()) return { kind: "link", target: readlinkSync(path) };
    if (stats.isDirectory()) return { kind: "folder", names: async () => orUndefined(() => readdirSync(path)) ?? [] };
    if (!stats.isFile()) return { kind: "unreadable", cause: "this is a pipe, a socket or a device" };
    return { kind: "file", size: stats.size, isLocal, read: async () => orUndefined(() => readFileSync(path)) };
  } catch (error) {
    if (isMissing(error) || systemCode(error) === "ENAMETOOLONG") return undefined;
    return { kind: "unreadable", cause: `this cannot be read (${systemCode(error)})` };
  }
}
