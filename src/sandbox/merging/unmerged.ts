// The one list of the work that only a sandbox has. Every check for unmerged work uses it.
import { isLeaf } from "../../core/files.ts";
import { type Checkpoint, type Files, filesOf } from "../checkpoints/checkpoint.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { unsavedIn } from "../folders/unsaved.ts";
import type { Checkout } from "../git/checkout.ts";
import { otherWorktree } from "../local/reasons.ts";
import { treeOf, type Work, workOf } from "./commits.ts";
import { unlandedPaths } from "./own-changes/own-changes.ts";
import { unmergedInGit } from "./unmerged-git.ts";

export interface Unmerged {
  /**
   * A merge lands only the first of these.
   * - `change`: a path that differs from the base branch.
   * - `staged`: a version of a path that only the index has.
   * - `commits`: on a branch, a tag, another ref or a detached HEAD, in the checkout or in a nested repository.
   * - `stash`: a repository's stash, or the autostash of an operation in progress.
   * - `submodule`: an edited path that a submodule would have to commit.
   * - `worktree`, `skipped`: a git worktree, or other data, that no checkpoint holds. No undo brings these back.
   * - `unreadable`: whatever a folder holds whose repository is gone, since there is nothing to compare it with.
   */
  readonly kind: "change" | "staged" | "commits" | "stash" | "submodule" | "worktree" | "skipped" | "unreadable";
  /** A path from the sandbox's folder, or a few words such as "the branch side in lib". */
  readonly name: string;
  /** Identifies the item in a confirmation. The id changes when checkpoints show that the item gained work. */
  readonly id: string;
  /** Why no checkpoint holds the item. It is set only on what no undo brings back. */
  readonly reason?: string;
}

/** An item with the version of its content, such as a commit's id. */
export type UnmergedItem = Omit<Unmerged, "id"> & { readonly version?: string | null };

/** All the work that the user's repository lacks. `checkpoint` must be the latest, and match any folder. */
export async function unmergedIn(sandbox: Sandbox, checkpoint: Checkpoint): Promise<Unmerged[]> {
  const { here, written } = sandbox.record;
  if (here) return [];
  const inCheckouts: UnmergedItem[][] = [];
  // A standalone checkout has nowhere to merge to, so only what no undo brings back counts.
  for (const checkout of sandbox.checkouts.filter(({ isStandalone }) => !isStandalone))
    inCheckouts.push(await unmergedInCheckout(checkout, filesOf(checkpoint, checkout), sandbox.hasFolder));
  // Skipped data is only ever in a folder, though that may be on another machine.
  const unsaved = (written && !written.freed ? unsavedIn(sandbox, checkpoint) : []).map(
    ({ path, reason }): UnmergedItem => ({
      kind: reason === otherWorktree ? "worktree" : "skipped",
      name: path,
      reason,
    }),
  );
  return [...unsaved, ...inCheckouts.flat()].map(({ version, ...item }) => ({
    ...item,
    id: `${item.kind}:${item.name}${version ? `@${version.slice(-12)}` : ""}`,
  }));
}

async function unmergedInCheckout(checkout: Checkout, files: Files, hasFolder: boolean): Promise<UnmergedItem[]> {
  const { state, tree } = files;
  const pathAs = (kind: UnmergedItem["kind"]) => (path: string) => {
    const node = tree.get(path);
    return { kind, name: checkout.display(path), version: isLeaf(node) ? node.blob : null };
  };
  if (!state.base) {
    const paths = [...tree.entries()].flatMap(([path, node]) => (isLeaf(node) ? [path] : []));
    return [...paths.map(pathAs("change")), ...(await unmergedInGit(checkout, files, { hasFolder }))];
  }

  const work = await workOf(checkout, files);
  const changes = await unlandedPaths(checkout, state, work);
  // HEAD's commits land with the changes. They are named only if the files were reverted without a commit.
  const countsHead = changes.length === 0 && (await headHasChanges(checkout, files, work));
  return [
    ...changes.map(pathAs("change")),
    ...work.inSubmodules.map(pathAs("submodule")),
    ...(await unmergedInGit(checkout, files, { hasFolder, workTree: work.tree, countsHead })),
  ];
}

async function headHasChanges(checkout: Checkout, { state }: Files, work: Work): Promise<boolean> {
  if (work.committed || !state.head || state.head === state.base) return false;
  const tree = await treeOf(checkout, state.head);
  return (await unlandedPaths(checkout, state, { ...work, tree, committed: state.head })).length > 0;
}
