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

/** A file, or a symbolic link, whose content is its target. */
export interface Leaf {
  readonly kind: "file" | "link";
  readonly mode: number;
  /** The SHA-256 of its content, or null where that is exactly the base commit's blob at this path. */
  readonly blob: string | null;
  /** Nobody's work: it is as git checked it out, with line endings or a filter applied, or in a submodule. */
  readonly pristine?: true;
  /** Pristine, and too large for the blob table: only git can write it again. */
  readonly unstored?: true;
}

/** A nested repository or a submodule, at the path of its `.git`. */
export interface NestedRepository {
  readonly kind: "repository";
  readonly head: string | null;
  readonly ref: string | null;
}

export type Node =
  | Leaf
  | NestedRepository
  | { readonly kind: "folder"; readonly mode: number }
  /** Something ignored was here. Nothing of it is kept; the mark lets a restore leave it alone. */
  | { readonly kind: "ignored" };

export const isLeaf = (node: Node | null | undefined): node is Leaf => node?.kind === "file" || node?.kind === "link";

export function sameNode(a: Node | null | undefined, b: Node | null | undefined): boolean {
  if (!a || !b) return !a && !b;
  switch (a.kind) {
    case "file":
    case "link":
      return b.kind === a.kind && b.mode === a.mode && b.blob === a.blob;
    case "folder":
      return b.kind === a.kind && b.mode === a.mode;
    case "repository":
      return b.kind === a.kind && b.head === a.head && b.ref === a.ref;
    case "ignored":
      return b.kind === a.kind;
  }
}

/** A path and what is there now: null where it was removed. */
export type Change = readonly [BytePath, Node | null];

export interface Skipped {
  readonly path: BytePath;
  readonly reason: string;
  /** The folder lacks it too. That must not be taken for a deletion, so the mark stays until the path changes. */
  readonly unwritten?: true;
}

/** Stands for a checkout's own branch in `ref`, so that a fork's HEAD names the fork's branch. */
export const ownBranch = "own";

/** All that a checkpoint knows about one checkout, but for its files. */
export interface CheckoutState {
  /** The commit whose raw blobs the files are compared with. Null where there is no git. */
  readonly base: string | null;
  /** Git has not yet checked the base out, so what it converts on the way is still unknown. */
  readonly fresh?: true;
  readonly head: string | null;
  /** The ref that HEAD names, or null where it is detached. */
  readonly ref: string | null;
  /** A merge in progress. Where a sync began it, `result` is a commit of what git made of it, markers included. */
  readonly merging?: { readonly head: string; readonly message: string; readonly result?: string };
  /** Files that a sync left with conflicts. They are checked for markers before anything is committed. */
  readonly conflicts?: readonly BytePath[];
  /** What the last merge landed, and the commit that it made. A squash leaves no other trace of that. */
  readonly landed?: { readonly commit: string; readonly as: string };
  /** Ignored files that are kept all the same, each with what was there before the session touched it. */
  readonly private?: readonly Change[];
  /** Paths that count as ignored although no rule says so any longer. */
  readonly spared?: readonly BytePath[];
  /** What could not be stored. The checkpoint holds each one's last stored form, if it has one. */
  readonly skipped?: readonly Skipped[];
}

/** One checkout's part of a stored checkpoint. */
export interface CheckoutDelta {
  readonly state: CheckoutState;
  /** Against the parent checkpoint. */
  readonly changes: readonly Change[];
}

/** The commits that must outlive `git gc` for a checkout to be rebuilt. */
export const commitsOf = ({ base, head, merging, landed }: CheckoutState): string[] =>
  [base, head, merging?.head, merging?.result, landed?.commit].filter((commit) => typeof commit === "string");
