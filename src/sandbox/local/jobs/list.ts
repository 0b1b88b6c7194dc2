// Lists local folders, with a stat for each path and no reading.
import { systemCode } from "../../../core/errors.ts";
import { ancestorsOf, type BytePath, childOf, isWithin, nameOf, type Skipped } from "../../../core/files.ts";
import { isMissing } from "../../../core/paths.ts";
import { namesIn, statOf } from "../../system/disk.ts";
import type { Area } from "../area.ts";
import { type ClassRules, classOf, databaseOf, databaseSkipped, excludedBy, type FoundPath } from "../classes.ts";
import { fingerprintOf, folderFingerprint } from "../fingerprint.ts";

/** The local entries of one folder. In the listing of the roots, `path` is empty and each name is a whole path. */
export interface ListedFolder {
  readonly path: BytePath;
  readonly mode: number;
  readonly names: readonly string[];
  /** For each name, its fingerprint and then its size, which is -1 for a folder. */
  readonly stats: Float64Array;
}

export interface ListRequest extends Pick<Area, "root" | "kind" | "settings"> {
  /** Folders to list with all below them, or roots to look at. */
  readonly paths: readonly BytePath[];
  readonly areRoots?: true;
  /** Enter only the folders that lead to these, or lie in them. */
  readonly only?: readonly BytePath[];
  /** About how many paths to look at before giving the rest back. */
  readonly budget: number;
}

export interface ListResult {
  readonly listed: ListedFolder[];
  /** Folders that were found and not listed. */
  readonly rest: BytePath[];
  /** Folders that have turned out not to be local, or are gone. */
  readonly omitted: BytePath[];
  /** Folders that pass the limit on paths by themselves. */
  readonly overfull: BytePath[];
  readonly caches: BytePath[];
  readonly skipped: Skipped[];
}

/** A running git's own files; and indexes of packs, which would name packs that a restore has not brought. */
const transientInGit =
  /\/(objects\/(pack\/|[0-9a-f]{2}\/)?tmp_[\w-]+|gc\.pid|multi-pack-index[^/]*|fsmonitor--daemon[^/]*|lfs\/(tmp|incomplete))$/;
/** The keys that decrypt a repository's files must reach no checkpoint. */
const filterKeys = /(?<!\/modules)\/git-crypt$|^git\/crypt$/;
/** What ties a checkout's git directory to this machine, is made anew, or is stored as a part of its own. */
const notInOwnGit =
  /^git\/(objects|objects\/info|lfs|worktrees|hooks|info\/lefthook\.checksum|user\.(config|overrides|lfs|hooks)|new)$|\.\d+\.tmp$/;

/** A ref can have any name but that of a lock, so nothing else among the refs is taken for git's own. */
const isLeftOutOfGit = (kind: Area["kind"], path: BytePath) =>
  path.endsWith(".lock") ||
  (!path.includes("/refs/") &&
    (transientInGit.test(path) || filterKeys.test(path) || (kind === "own git" && notInOwnGit.test(path))));

export function listFolders(request: ListRequest): ListResult {
  const { root, kind, settings, only } = request;
  const result: ListResult = { listed: [], rest: [], omitted: [], overfull: [], caches: [], skipped: [] };
  const isExcluded = kind === "ignored" ? excludedBy(settings.exclude) : undefined;
  const rules: ClassRules = { fileBytes: settings.limits.fileBytes, isExcluded };
  const [wanted, trail] = [new Set(only), new Set(only?.flatMap(ancestorsOf))];
  const isLeftOut = (path: BytePath) => kind !== "ignored" && isLeftOutOfGit(kind, path);
  const skip = (path: BytePath, reason: string) => result.skipped.push({ path, reason, local: true });
  let looked = 0;

  function isLocal(found: FoundPath): boolean {
    const pathClass = classOf(found, rules);
    if (pathClass.name === "skipped") skip(found.path, pathClass.reason);
    if (pathClass.name === "cache") result.caches.push(found.path);
    return pathClass.name === "local";
  }

  function listEntries(folder: BytePath, mode: number, candidates: readonly string[]): void {
    const [names, stats] = [[] as string[], [] as number[]];
    const skippedBefore = result.skipped.length;
    for (const name of candidates) {
      const path = childOf(folder, name);
      const stat = folder && isLeftOut(path) ? undefined : attempt(path, () => statOf(root, path));
      // Ours has only links to the user's keys. A nested repository's may be the only copy, and must not go unasked.
      if (kind === "nested git" && !path.includes("/refs/") && filterKeys.test(path))
        skip(path, "it holds a git-crypt key");
      if (!stat || !isLocal({ root, path, stat, git: "ignored" })) continue;
      const database = result.skipped.length > skippedBefore && databaseOf(path);
      if (database && result.skipped.slice(skippedBefore).some((each) => each.path === database)) {
        skip(path, databaseSkipped);
        continue;
      }
      names.push(name);
      if (!stat.isDirectory()) stats.push(fingerprintOf(folder ? name : nameOf(name), stat), stat.size);
      else {
        stats.push(folderFingerprint(name, stat.mode), -1);
        if (!only || trail.has(path) || isWithin(wanted, path) || !folder) result.rest.push(path);
      }
    }
    looked += candidates.length + 1;
    result.listed.push({ path: folder, mode, names, stats: Float64Array.from(stats) });
  }

  function listFolder(path: BytePath): void {
    const stat = attempt(path, () => statOf(root, path));
    const names = stat?.isDirectory() ? attempt(path, () => namesIn(root, path)) : undefined;
    if (!stat || !names || !isLocal({ root, path, stat, git: "ignored", names })) result.omitted.push(path);
    else if (names.length > settings.limits.localPaths) result.overfull.push(path);
    else listEntries(path, stat.mode, names);
  }

  function attempt<Value>(path: BytePath, read: () => Value): Value | undefined {
    try {
      return read();
    } catch (error) {
      if (!systemCode(error)?.startsWith("E")) throw error;
      if (!isMissing(error)) skip(path, `unreadable (${systemCode(error)})`);
      return undefined;
    }
  }

  if (request.areRoots) listEntries("", 0, request.paths);
  else for (const path of request.paths) result.rest.push(path);
  while (result.rest.length > 0 && looked < request.budget) listFolder(result.rest.pop() as BytePath);
  return result;
}
