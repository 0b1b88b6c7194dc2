// File calls on byte paths. They are synchronous, which for many small files is several times quicker.
import {
  chmodSync,
  constants,
  cpSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { orUndefined, systemCode } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, toText } from "../../core/files.ts";
import { isMissing } from "../../core/paths.ts";
import { openFile } from "../../store/files/open-file.ts";
import { Stat } from "./stat.ts";

/** Where `path` is on disk. A string where it can be, since those are quicker. */
export function locate(root: string, path: BytePath): string | Buffer {
  if (!/[\x80-\xff]/.test(path)) return `${root}/${path}`;
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);
}

/** `path` with no link in it, as far as it exists. */
export const realPathOf = (path: string): string =>
  orUndefined(() => realpathSync.native(path)) ??
  (dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path)));

/** What is at `path` itself, never a link's target. */
export function statOf(root: string, path: BytePath): Stat | undefined {
  try {
    const stats = lstatSync(locate(root, path), { throwIfNoEntry: false });
    return stats && new Stat(stats);
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** As `statOf`, for a path that no walk has led to: nothing counts as there if it lies behind a link. */
export function statInside(root: string, path: BytePath): Stat | undefined {
  return ancestorsOf(path).every((folder) => statOf(root, folder)?.isDirectory()) ? statOf(root, path) : undefined;
}

export const namesIn = (root: string, folder: BytePath): string[] => readdirSync(locate(root, folder), "latin1");

/** A text that changes when anything directly in `folder` is written, added or removed. Undefined if it is unreadable. */
export const signatureOf = (folder: string): string | undefined =>
  orUndefined(() => JSON.stringify(namesIn(folder, "").map((name) => [name, statOf(folder, name)])));

/** All but the folders at or below `path`. */
export function leavesAt(root: string, path: BytePath): BytePath[] {
  const stat = statOf(root, path);
  if (!stat?.isDirectory()) return stat ? [path] : [];
  return namesIn(root, path).flatMap((name) => leavesAt(root, `${path}/${name}`));
}

/** What is neither a plain file nor a folder, at or below `path`. A folder may be deleted meanwhile. */
export function oddPathsAt(root: string, path: BytePath): BytePath[] {
  const stat = statOf(root, path);
  if (!stat?.isDirectory()) return !stat || stat.isFile() ? [] : [path];
  try {
    return namesIn(root, path).flatMap((name) => oddPathsAt(root, `${path}/${name}`));
  } catch (error) {
    if (isMissing(error)) return [];
    throw error;
  }
}

/** What would have to go for a file to be written at `path`: a file or a link above it, or all that is there. */
export function inTheWayOf(root: string, path: BytePath): BytePath[] {
  const above = ancestorsOf(path).find((folder) => !statOf(root, folder)?.isDirectory());
  return leavesAt(root, above ?? path);
}

/** Makes the folders above `path`. False if a file or a link is in the way. */
export function makeParents(root: string, path: BytePath): boolean {
  for (const folder of ancestorsOf(path)) {
    const stat = statOf(root, folder);
    if (!stat) mkdirSync(locate(root, folder));
    else if (!stat.isDirectory()) return false;
  }
  return true;
}

/** What `path` leads to, through any link. Undefined if that is missing or out of reach. */
export const statOfTarget = (path: string) => orUndefined(() => statSync(path, { throwIfNoEntry: false }));

/** The text of the file that `path` leads to. Empty if it is no file, is larger than `maxBytes`, or cannot be read. */
export function readIfSmall(path: string, maxBytes: number): string {
  const stat = statOfTarget(path);
  return (stat?.isFile() && stat.size <= maxBytes && orUndefined(() => readFileSync(path, "utf8"))) || "";
}

export function readIfThere(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

/** The first bytes of a file, as text with one character for each. Empty if it is no file, or cannot be read. */
export function readStart(root: string, path: BytePath, length: number): string {
  try {
    using file = openFile(locate(root, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    const start = Buffer.alloc(length);
    return start.toString("latin1", 0, readSync(file.descriptor, start));
  } catch {
    return "";
  }
}

/** The folder that holds the HEAD and the index of the work tree at `root`. */
export function gitDirAt(root: string): string {
  const pointer = toText(readStart(root, ".git", 4096));
  return resolve(root, pointer.match(/^gitdir: (.*?)\r?$/m)?.[1] ?? ".git");
}

/** Removes a folder, even one that holds read-only folders. */
export function removeFolder(root: string, inner?: BytePath): void {
  const folder = inner ? locate(root, inner) : root;
  const unlock = (path: BytePath): void => {
    if (!statOf(root, path)?.isDirectory()) return;
    chmodSync(locate(root, path), 0o700);
    for (const name of namesIn(root, path)) unlock(`${path}/${name}`);
  };
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    unlock(inner ?? ".");
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Renames a folder, or copies and then removes it where `to` is on another file system. `to` appears only when whole. */
export function moveFolder(from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch (error) {
    if (systemCode(error) !== "EXDEV") throw error;
    const partial = `${to}.partial`;
    const filter = (path: string) => !lstatSync(path).isSocket() && !lstatSync(path).isFIFO();
    removeFolder(partial);
    cpSync(from, partial, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
    renameSync(partial, to);
    removeFolder(from);
  }
}

/** The bytes in a folder's files. What cannot be read counts for nothing. */
export function sizeOfFolder(root: string, path: BytePath = "."): number {
  try {
    const stat = statOf(root, path);
    if (!stat?.isDirectory()) return stat?.size ?? 0;
    return namesIn(root, path).reduce((sum, name) => sum + sizeOfFolder(root, `${path}/${name}`), 0);
  } catch {
    return 0;
  }
}

/** The text of a plain file in `root`, or else empty. An agent can put a pipe or a link in a file's place. */
export const readInside = (root: string, path: BytePath): string =>
  (statInside(root, path)?.isFile() && readIfThere(join(root, toText(path)))) || "";

/** A path from a setting or a person, with `~` for their home folder. */
export const expandHome = (path: string, env: Environment): string =>
  path.replace(/^~(?=\/|$)/, () => env.HOME || homedir());
