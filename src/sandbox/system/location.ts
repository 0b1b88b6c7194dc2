// Where sandboxes' folders are on this machine. A record names its folder from a root, such as `sandboxes/NAME-ID`, since
// machines that share a store each have their own roots.
import { appendFileSync, chmodSync, lstatSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { badInput, messageOf, orUndefined, systemCode } from "../../core/errors.ts";
import type { SandboxRecord } from "../../store/files/sandboxes.ts";
import { readIfThere } from "./disk.ts";
import type { SandboxRuntime } from "./runtime.ts";

type Roots = Pick<SandboxRuntime, "home" | "foldersRoot">;

/** The folders in a root that hold sandboxes' folders: those of sessions, of tasks, and of bisects. */
export const groups = { sessions: "sandboxes", tasks: "tasks", scratch: "scratch" } as const;
const groupNames: readonly string[] = Object.values(groups);

export const stateFolderOf = (home: string, sandboxId: string): string => join(home, "state", sandboxId);

/** The one part of the home that agents can read, since a skill's instructions name the files beside them. */
export const ownSkillsFolder = (home: string): string => join(home, "skills");

/** Names the root that a sandbox's folder was last written in. It is empty for the home, so that the home can move. */
const pointerFile = (home: string, sandboxId: string) => join(stateFolderOf(home, sandboxId), "root");

/** Lists every root that has been used, one on each line. */
const rootsFile = (home: string) => join(home, "folder-roots");

/** The root in which the sandbox's folder lies. Where there is no folder, the root in which it would be written. */
export function rootOf(runtime: Roots, { id, folder }: Pick<SandboxRecord, "id" | "folder">): string {
  const last = readIfThere(pointerFile(runtime.home, id)) || runtime.home;
  return isTaken(join(last, folder)) ? last : runtime.foldersRoot();
}

/** Prepares `root` for the sandbox's folder, and records the choice. Call it before writing, so that no folder is ever lost. */
export function claimRoot(runtime: Roots, { id, folder }: Pick<SandboxRecord, "id" | "folder">, root: string): void {
  try {
    makeRoot(root);
    mkdirSync(dirname(join(root, folder)), { recursive: true, mode: 0o700 });
  } catch (cause) {
    if (systemCode(cause) === "ENOSPC") throw cause;
    const hint = `Set 'folders' in ${join(runtime.home, "config.yaml")} to a folder that you can write to.`;
    const message = `Cannot keep sessions' folders in ${root}: ${messageOf(cause)}.`;
    throw badInput(message, hint, { cause });
  }
  if (!usedRoots(runtime).includes(root)) appendFileSync(rootsFile(runtime.home), `${root}\n`);
  mkdirSync(stateFolderOf(runtime.home, id), { recursive: true });
  writeFileSync(pointerFile(runtime.home, id), root === runtime.home ? "" : root);
}

/** The home, and every other root in which a folder has been written. */
export function usedRoots({ home }: Pick<Roots, "home">): string[] {
  return [...new Set([home, ...(readIfThere(rootsFile(home))?.split("\n").filter(Boolean) ?? [])])];
}

/** The folders in which sandboxes' folders lie. */
export const groupFolders = (host: Pick<Roots, "home">): string[] => usedRoots(host).flatMap(groupsIn);

/** The folders that hold only Offshoot's own files. Commands cannot see them, and they are never the user's work. */
export function ownFolders(runtime: Roots): string[] {
  const outside = [...new Set([...usedRoots(runtime), runtime.foldersRoot()])].filter((root) => root !== runtime.home);
  return [runtime.home, ...outside.flatMap((root) => (isOursAlone(root) ? [root] : groupsIn(root)))];
}

/** As `ownFolders`, for confining a process. A folder that is made after the process has started would not be hidden. */
export function foldersToHide(runtime: Roots): string[] {
  const root = runtime.foldersRoot();
  try {
    if (root !== runtime.home) makeRoot(root);
    for (const folder of ownFolders(runtime).filter((folder) => groupsIn(root).includes(folder))) makePrivate(folder);
  } catch {
    // No folder can be written there either, so there is nothing to hide.
  }
  return ownFolders(runtime);
}

const groupsIn = (root: string): string[] => groupNames.map((name) => join(root, name));

/** Folders hold copies of `.env` files and the like, so only their owner may enter. */
function makeRoot(root: string): void {
  mkdirSync(root, { recursive: true, mode: 0o700 });
  if (isOursAlone(root)) makePrivate(root);
}

function makePrivate(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { mode, uid } = statSync(folder);
  // A sticky folder, such as /tmp, is everyone's.
  if (mode & 0o077 && !(mode & 0o1000) && uid === process.getuid?.()) chmodSync(folder, 0o700);
}

/** `folders` may name a place such as `~/work`, whose other contents must be neither hidden nor locked. */
const isOursAlone = (root: string): boolean =>
  orUndefined(() => readdirSync(root))?.every((name) => groupNames.includes(name) || name === ".DS_Store") ?? false;

function isTaken(path: string): boolean {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    // A folder that cannot be looked at may well be there, and must not be replaced by another elsewhere.
    return systemCode(error) !== "ENOTDIR";
  }
}
