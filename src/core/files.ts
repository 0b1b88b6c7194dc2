import type { FileLimits } from "./file-settings.ts";

/**
 * A path inside a checkout, with one character for each byte. File names need not be UTF-8, and this form keeps
 * them exact while staying a plain string that can key a map and go into JSON.
 */
export type BytePath = string;

export const toBytePath = (path: string): BytePath => Buffer.from(path).toString("latin1");
/** For people and models. Bytes that are not UTF-8 become U+FFFD. */
export const toText = (path: BytePath): string => Buffer.from(path, "latin1").toString();

export const childOf = (dir: BytePath, name: string): BytePath => (dir ? `${dir}/${name}` : name);
export const parentOf = (path: BytePath): BytePath => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const nameOf = (path: BytePath): string => path.slice(path.lastIndexOf("/") + 1);

/** `a` and `a/b` for `a/b/c`, outermost first. */
export function ancestorsOf(path: BytePath): BytePath[] {
  const ancestors = [];
  for (let end = path.indexOf("/"); end >= 0; end = path.indexOf("/", end + 1)) ancestors.push(path.slice(0, end));
  return ancestors;
}

/** Whether `path` is one of `roots`, or lies below one. */
export const isWithin = (roots: { has(path: BytePath): boolean }, path: BytePath): boolean =>
  roots.has(path) || ancestorsOf(path).some((ancestor) => roots.has(ancestor));

export const byPath = (a: { readonly path: BytePath }, b: { readonly path: BytePath }): number =>
  a.path < b.path ? -1 : Number(a.path > b.path);

/** A work file, or a symbolic link, whose content is its target. */
export interface Leaf {
  readonly kind: "file" | "link";
  readonly mode: number;
  /** The SHA-256 of its content, or null where that is exactly the base commit's blob at this path. */
  readonly blob: string | null;
  /** The file is unchanged from git's checkout: line endings or a filter were applied, or it is in a submodule. */
  readonly pristine?: true;
  /** The file is pristine, and so large that it is not stored: git writes it again. */
  readonly unstored?: true;
  /** A copy of a local secret file, which a shared database does not get. Other machines lack its content. */
  readonly place?: "home";
}

export interface LocalFile {
  readonly type: "file";
  readonly mode: number;
  readonly blob: string;
  readonly size: number;
  /** The modification time in microseconds. Without it, the file gets the time at which it is written. */
  readonly mtime?: number;
  /** The blob has placeholders where the file had its own folder's path. */
  readonly template?: true;
}

export interface LocalLink {
  readonly type: "link";
  /** The target has a placeholder where it had its own folder's path. */
  readonly target: BytePath;
  /** Where a relative target led, if it went out of the folder. It has a placeholder if it came back in. */
  readonly outside?: BytePath;
}

export interface LocalFolder {
  readonly type: "folder";
  readonly mode: number;
  /** The tree of its entries, by name. Null if it has none. */
  readonly tree: string | null;
}

export type LocalEntry = LocalFile | LocalLink | LocalFolder;

/** Objects in the database reach every machine that shares it. Those in the home stay on one. */
export type ObjectPlace = "database" | "home";

/** An outermost local path, such as `node_modules` or `.env`. All the objects below it are in one place. */
export interface LocalRoot {
  readonly kind: "local";
  readonly entry: LocalEntry;
  readonly place: ObjectPlace;
  /** The size of its files together. */
  readonly bytes: number;
  /** The path is from the user's folder, or holds a copy of a secret file. By default, no shared database gets it. */
  readonly fromUser?: true;
}

/** A nested repository or a submodule, at the path of its `.git`. */
export interface NestedRepository {
  readonly kind: "repository";
  readonly head: string | null;
  readonly ref: string | null;
  /** The `.git` itself. Without it, the repository is made again from `head`. */
  readonly git?: LocalRoot;
}

export type Node =
  | Leaf
  | LocalRoot
  | NestedRepository
  | { readonly kind: "folder"; readonly mode: number }
  /** An ignored path whose content is not held: a cache, a skipped path, or any in a `partial` checkpoint. */
  | { readonly kind: "ignored" };

export const isLeaf = (node: Node | null | undefined): node is Leaf => node?.kind === "file" || node?.kind === "link";

export function sameEntry(a: LocalEntry | undefined, b: LocalEntry | undefined): boolean {
  if (!a || !b) return !a && !b;
  switch (a.type) {
    case "file":
      return (
        b.type === a.type && b.mode === a.mode && b.blob === a.blob && b.mtime === a.mtime && b.template === a.template
      );
    case "link":
      return b.type === a.type && b.target === a.target && b.outside === a.outside;
    case "folder":
      return b.type === a.type && b.mode === a.mode && b.tree === a.tree;
  }
}

export function sameNode(a: Node | null | undefined, b: Node | null | undefined): boolean {
  if (!a || !b) return !a && !b;
  switch (a.kind) {
    case "file":
    case "link":
      return b.kind === a.kind && b.mode === a.mode && b.blob === a.blob;
    case "local":
      return b.kind === a.kind && b.place === a.place && sameEntry(a.entry, b.entry);
    case "folder":
      return b.kind === a.kind && b.mode === a.mode;
    case "repository":
      return b.kind === a.kind && b.head === a.head && b.ref === a.ref && sameNode(a.git, b.git);
    case "ignored":
      return b.kind === a.kind;
  }
}

/** A path and what is there now: null where it was removed. */
export type Change = readonly [BytePath, Node | null];

export interface Skipped {
  readonly path: BytePath;
  readonly reason: string;
  /** Git ignores the path, so skipping it leaves nothing out of a commit. */
  readonly local?: true;
  /** The limit that the path exceeded, with its value then. The path stays skipped until that limit is changed. */
  readonly limit?: readonly [name: keyof FileLimits, value: number];
  /** The folder lacks the path too. That is not a deletion, so the mark stays until the path changes. */
  readonly unwritten?: true;
}

/** Stands for a checkout's own branch in `ref`, so that a fork's HEAD names the fork's branch. */
export const ownBranch = "own";

/** A checkout's git directory: its index, refs, config, objects and any operation in progress. */
export interface GitState {
  /** The parts of the git directory, by their paths from the checkout's state folder. */
  readonly parts: Readonly<Record<BytePath, LocalRoot>>;
  /** HEAD and MERGE_HEAD as `parts` have them. A commit or a sync of ours moves the state on without them. */
  readonly head: string | null;
  readonly mergeHead?: string;
  /** The name that `parts` have for the checkout's own branch. In the user's own folder, the branch that they were on. */
  readonly branch: string | null;
  readonly sandboxId: string;
  /** Commits of the user's repository that `parts` stand on, beside HEAD's. */
  readonly borrowed?: readonly string[];
  /** The state was read from the user's own git directory, so it has only the index and any operation in progress. */
  readonly fromUser?: true;
}

/** A file as git has it in a tree or an index: its mode, a space and its object's id. */
export type GitVersion = string;

/** A path that a merge, or the like, could not settle. A side without a version does not have the file. */
export interface Conflict {
  readonly path: BytePath;
  readonly ancestor?: GitVersion;
  readonly ours?: GitVersion;
  readonly theirs?: GitVersion;
  /** What git left at the path. While that is still there, nobody has settled the conflict. */
  readonly left?: GitVersion;
  /** The session's side is `theirs`, as in a rebase or when a stash is applied. */
  readonly reversed?: true;
  /** The commit that a sync was bringing in. Without it, the agent's own git met the conflict, and its index has it. */
  readonly syncing?: string;
}

/** A merge of the session's work. A squash, or one that was only staged, leaves no other trace of what it took. */
export interface Landed {
  /** The session's commit. */
  readonly commit: string;
  /** The commit that was made of it. */
  readonly as: string;
  /** The user's branch, and where it was before. Store 10 did not record that. */
  readonly onto?: { readonly branch: string; readonly tip: string };
  /** A forge made the merge, on the branch that has these names. The user's copy may lack `as`, and cannot throw it away. */
  readonly onForge?: readonly string[];
  /** The ref that the session's HEAD named, if that was not its own branch. */
  readonly ref?: string | null;
  /** No branch moved: the merge was left in the user's index. */
  readonly staged?: true;
  /** The agent has since reset to a branch by its name, to start again from there. That takes nothing back. */
  readonly restarted?: true;
  /** The merge before, which still counts if the user throws this one away. */
  readonly earlier?: Landed;
}

/** The session's merges, newest first. */
export const landingsOf = ({ landed }: { readonly landed?: Landed }): Landed[] =>
  landed ? [landed, ...landingsOf({ landed: landed.earlier })] : [];

/** A commit in the session's history that, with all before it, is somebody else's work. */
export interface Inherited {
  readonly commit: string;
  /** The user's branch from which a sync took it. Without it, the agent's own git brought it in. */
  readonly branch?: string;
}

/** All that a checkpoint knows about one checkout, but for its files. */
export interface CheckoutState {
  /** The commit whose raw blobs the files are compared with. Null where there is no git. */
  readonly base: string | null;
  /** Where the work started, if that is before `base`: a task can take over a branch that has commits already. */
  readonly began?: string;
  /** Git has not yet checked the base out, so what it converts on the way is still unknown. */
  readonly fresh?: true;
  /** Local files that the checkpoint lacks are unknown, not absent, because it is fresh, imported or from store 10. */
  readonly partial?: true;
  readonly head: string | null;
  /** The ref that HEAD names, or null where it is detached. */
  readonly ref: string | null;
  readonly git?: GitState;
  /** A merge in progress. If a sync started it, `result` is a commit of what git made of it, markers included. */
  readonly merging?: { readonly head: string; readonly message: string; readonly result?: string };
  /** Any other operation that git has in progress. */
  readonly operation?: "rebase" | "am" | "cherry-pick" | "revert" | "bisect";
  /** The paths that have had a conflict since our last commit. */
  readonly conflicts?: readonly BytePath[];
  /** Those conflicts that were open when git last reported them. Editing a file may have settled one since. */
  readonly openConflicts?: readonly Conflict[];
  /** The outermost paths that git has been told not to look at, by a sparse checkout or by `--skip-worktree`. */
  readonly skipWorktree?: readonly BytePath[];
  /** The last merge. */
  readonly landed?: Landed;
  /** The commits, besides `base`, that are somebody else's work. */
  readonly inherited?: readonly Inherited[];
  /** Paths that stay local although no ignore rule covers them. */
  readonly keptLocal?: readonly BytePath[];
  /** What could not be stored exactly. The checkpoint may hold an earlier or inexact form of each. */
  readonly skipped?: readonly Skipped[];
  /** The bytes that the changes of each local root have added to the store, in this sandbox. */
  readonly growth?: readonly (readonly [BytePath, number])[];
}

/** Who made the changes that a checkpoint adds to its parent. It is unknown for a call that a crash cut off. */
export type Author = "session" | "rewind" | "outside" | "unknown";

/** From and to, in Unix milliseconds. */
export type TimeSpan = readonly [number, number];

/** The commits that are somebody else's work, with all before them. */
export const inheritedBy = ({ base, began, inherited = [] }: CheckoutState): string[] =>
  [began ?? base, ...inherited.map(({ commit }) => commit)].filter((commit) => commit !== null);

/** The commits that must outlive `git gc` for a checkout to be rebuilt. */
export const commitsOf = ({ base, head, merging, landed, inherited = [], git }: CheckoutState): string[] =>
  [
    ...[base, head, merging?.head, merging?.result],
    ...landingsOf({ landed }).flatMap(({ commit, as, onto }) => (onto ? [commit, as] : [commit])),
    ...inherited.map(({ commit }) => commit),
    ...(git?.borrowed ?? []),
  ].filter((commit) => typeof commit === "string");
