import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { ancestorsOf, type BytePath, type Conflict, childOf, isLeaf, isWithin } from "../../../core/files.ts";
import { nonEmpty } from "../../../core/groups.ts";
import type { Checkout } from "../../git/checkout.ts";
import type { Git } from "../../git/git.ts";
import { headFolderOf, operationIn } from "../../git/head.ts";
import { conflictsIn } from "../../git/trees.ts";
import { readInside } from "../../system/disk.ts";
import { cachePerStore } from "../../system/runtime.ts";
import type { Files } from "../checkpoint.ts";

export interface GitIndex {
  /** The indexed paths and the folders above them. A tracked path is never ignored. */
  readonly tracked: ReadonlySet<BytePath>;
  /** For each skip-worktree file, the folders above it that hold only such files, and then the file itself. */
  readonly hidden: readonly (readonly BytePath[])[];
  readonly unmerged: readonly Conflict[];
  /** The paths whose conflicts `git add` has settled. */
  readonly resolved: readonly BytePath[];
}

const indexes = cachePerStore<{ signature: string; index: GitIndex }>(32);

/** `top` is the repository's folder in the checkout. Git is started only if `file` has changed. */
export async function readIndex({ runtime }: Checkout, git: Git, file: string, top: BytePath): Promise<GitIndex> {
  const stat = statSync(file, { bigint: true, throwIfNoEntry: false });
  const signature = `${top} ${stat?.ino} ${stat?.size} ${stat?.ctimeNs}`;
  const cached = indexes(runtime).get(file);
  if (stat && cached?.signature === signature) return cached.index;

  const lines = await git.fields(["ls-files", "-z", "-t", "--cached", "--resolve-undo"]);
  const tagged = (tags: string) => lines.filter((line) => tags.includes(line.charAt(0)));
  const pathOf = (line: string) => childOf(top, line.slice("H ".length));
  const tracked = new Set<BytePath>();
  for (const path of tagged("HM").map(pathOf)) {
    tracked.add(path);
    if (!tracked.has(path.slice(0, path.lastIndexOf("/")))) for (const folder of ancestorsOf(path)) tracked.add(folder);
  }
  const hidden = tagged("S")
    .map(pathOf)
    .map((path) => [...ancestorsOf(path).filter((folder) => !tracked.has(folder)), path]);
  for (const path of hidden.flat()) tracked.add(path);
  const unmerged = tagged("M").length > 0 ? conflictsIn(await git.fields(["ls-files", "-z", "--unmerged"])) : [];
  const resolved = tagged("U").map((line) => childOf(top, line.slice(line.indexOf("\t") + 1)));

  const index = { tracked, hidden, unmerged, resolved };
  indexes(runtime).set(file, { signature, index });
  return index;
}

/** The parts of a checkout's state that follow from its index. */
export function stateOfIndex(checkout: Checkout, { hidden, unmerged, resolved }: GitIndex, { state, tree }: Files) {
  const gitDir = headFolderOf(checkout);
  // In a sparse checkout, git stops hiding a file as soon as it exists.
  const isSparse = hidden.length > 0 && isSparseCheckout(gitDir);
  const skipWorktree = hidden.flatMap(
    (trail) => trail.find((path) => !tree.get(path)) ?? (isSparse ? [] : trail.slice(-1)),
  );

  // The sides are swapped in a rebase, and in an applied stash, which is known by leaving no commit message.
  const isReversed = () =>
    operationIn(gitDir) === "rebase" || !["MERGE_MSG", "SQUASH_MSG"].some((name) => existsSync(join(gitDir, name)));
  const reversed = (unmerged.length > 0 && isReversed()) || undefined;
  const open = unmerged.map((each): Conflict => ({ ...each, left: each.ours ?? each.theirs, reversed }));
  return {
    skipWorktree: nonEmpty([...new Set(skipWorktree)]),
    conflicts: nonEmpty([...new Set([...(state.conflicts ?? []), ...open.map(({ path }) => path), ...resolved])]),
    openConflicts: nonEmpty([...(state.openConflicts?.filter(({ syncing }) => syncing) ?? []), ...open]),
  };
}

/** `git sparse-checkout disable` leaves the patterns where they are. */
export function isSparseCheckout(gitDir: string): boolean {
  const config = readInside(gitDir, "config.worktree");
  return existsSync(join(gitDir, "info/sparse-checkout")) && !/^\s*sparseCheckout = false$/im.test(config);
}

/** Returns a test for whether git would leave a path as it was committed, whatever the folder has there. */
export function hiddenIn({ state, tree }: Files): (path: BytePath) => boolean {
  const hidden = new Set(state.skipWorktree);
  return (path) => hidden.has(path) || (isWithin(hidden, path) && !isLeaf(tree.get(path)));
}

/** The files that have been edited although they are marked skip-worktree. */
export const hiddenEdits = ({ state, tree }: Files): BytePath[] =>
  (state.skipWorktree ?? []).filter((path) => {
    const node = tree.overlay.get(path);
    return isLeaf(node) && !node.pristine;
  });
