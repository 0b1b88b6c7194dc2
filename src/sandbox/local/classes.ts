// The class of each path in a folder, which decides what checkpoints, forks, rewinds and merges do with it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import ignore from "ignore";
import { type BytePath, nameOf, toText } from "../../core/files.ts";
import { formatBytes } from "../../core/text/text.ts";
import { gitDirAt, readStart } from "../system/disk.ts";
import type { Stat } from "../system/stat.ts";
import { excluded, otherWorktree } from "./reasons.ts";

export type PathClass =
  /** What git would commit. It is forked and rewound exactly, and is in diffs, merges and exports. */
  | { readonly name: "work" }
  /** An ignored path. It is forked and rewound exactly, with its times, and never merged or exported. */
  | { readonly name: "local" }
  /** An ignored folder that says that it can be made again. It is not stored. */
  | { readonly name: "cache" }
  /** A path that cannot be stored, or must not be, so it is never written, moved or deleted. */
  | { readonly name: "skipped"; readonly reason: string };

export interface FoundPath {
  readonly root: string;
  readonly path: BytePath;
  readonly stat: Stat;
  readonly git: "tracked" | "untracked" | "ignored";
  /** What a folder holds. Without it a folder is judged by its name, and must be judged again once it is listed. */
  readonly names?: readonly string[];
}

export interface ClassRules {
  readonly fileBytes: number;
  readonly isExcluded?: (path: BytePath, isFolder: boolean) => boolean;
}

/** A file that changes while it is read is tried this many times, and is then skipped in that checkpoint. */
export const readAttempts = 4;

export const cacheTag = "CACHEDIR.TAG";
const cacheSignature = "Signature: 8a477f597d28d172789f06886806bc55";
const knownCaches =
  /(^|\/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.parcel-cache|\.(next|angular|turbo)\/cache|node_modules\/\.(cache|vite))$/;

const [work, local, cache] = [{ name: "work" }, { name: "local" }, { name: "cache" }] as const;
const skipped = (reason: string): PathClass => ({ name: "skipped", reason });

export function classOf({ root, path, stat, git, names = [] }: FoundPath, rules: ClassRules): PathClass {
  const isFolder = stat.isDirectory();
  if (git === "ignored" && rules.isExcluded?.(path, isFolder)) return skipped(excluded);
  if (!isFolder) {
    if (!stat.isFile() && !stat.isSymbolicLink()) return skipped(stat.oddKind);
    if (stat.size > rules.fileBytes) return skipped(`over ${formatBytes(rules.fileBytes)}`);
    return git === "ignored" ? local : work;
  }
  // Git tracks a worktree as a submodule after a careless `git add -A`.
  if (names.includes(".git") && isLinkedWorkTree(join(root, toText(path)))) return skipped(otherWorktree);
  if (git === "tracked") return work;
  // Nobody means to commit an environment, and some of them carry a cache's tag.
  if (isEnvironment((name) => names.includes(name))) return local;
  if (git === "untracked") return work;
  const isTagged = names.includes(cacheTag) && readStart(root, `${path}/${cacheTag}`, 64).startsWith(cacheSignature);
  return isTagged || knownCaches.test(path) ? cache : local;
}

/** A Python virtual environment, or one of conda's. */
export const isEnvironment = (holds: (name: string) => boolean): boolean => environmentMarks.some(holds);

const environmentMarks = ["pyvenv.cfg", "conda-meta"];

/** The names in a folder that is not ignored which can decide its class. */
export const classMarkers = [".git", ...environmentMarks];

/** Whether writing this file can change the class of other paths. */
export const decidesClasses = (path: BytePath): boolean =>
  [".gitignore", cacheTag, ...environmentMarks].includes(nameOf(path));

/** A copy of a linked worktree would share its HEAD and its index with the original. */
export const isLinkedWorkTree = (folder: string): boolean => existsSync(join(gitDirAt(folder), "commondir"));

export function excludedBy(patterns: readonly string[]): ClassRules["isExcluded"] {
  if (patterns.length === 0) return undefined;
  const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add([...patterns]);
  return (path, isFolder) => rules.ignores(toText(path) + (isFolder ? "/" : ""));
}

const secretNames =
  /^(\.env.*|.*\.env|\.dev\.vars|\.(npmrc|pypirc|netrc|pgpass|git-credentials)|id_(rsa|dsa|ecdsa|ed25519).*|.*\.(pem|key|p8|p12|pfx|jks|keystore|kdbx|tfvars|tfstate(\.backup)?)|.*(secrets?|credentials?|service[-_]?account|token)([._-].*)?\.(json|ya?ml|toml|ini|txt)|\.?(secrets?|credentials|kubeconfig))$/i;

export const looksSecret = (path: BytePath): boolean => secretNames.test(nameOf(path));

export const isMarkdown = (path: string): boolean => /\.(md|mdx|mdc|markdown)$/i.test(path);

/** People also keep secrets in notes, such as `passwords.md`. Only a local file is judged by this. */
export const holdsSecretNotes = (path: string): boolean =>
  /(^|\/)\.?(secrets?|credentials?|passwords?|tokens?)\.\w+$/i.test(path);

/** A file such as `.env.example` is meant to be committed, even where it is ignored by mistake. */
export const isSample = (path: BytePath): boolean => /[._-](example|sample|template)(\.\w+)?$/.test(path);

/** `path` without what editors, `sed -i` and people add to the name of a backup. */
export const withoutBackupSuffix = (path: BytePath): BytePath =>
  path.replace(/(~|-e|[._-](bak|backup|bk|old|orig|save|copy|tmp))[\d._-]*$/i, "");

/** These files hold real secrets even where nothing ignores them, as in a folder with no git. */
export const isMeantToBeLocal = (path: BytePath): boolean =>
  /^\.env(.*\.local)?$/.test(nameOf(withoutBackupSuffix(path)));

/** The database whose log or index this file would be, by the names that SQLite and DuckDB use. */
export function databaseOf(path: BytePath): BytePath | undefined {
  const suffix = companionSuffixes.find((each) => path.endsWith(each));
  return suffix && path.slice(0, -suffix.length);
}

export const companionSuffixes = ["-wal", "-shm", "-journal", ".wal"];

/** A database and every file that could belong to it, given any one of them. */
export function withCompanions(path: BytePath): BytePath[] {
  const database = databaseOf(path) ?? path;
  return [database, ...companionSuffixes.map((suffix) => database + suffix)];
}

export const databaseSkipped = "its database is skipped";
