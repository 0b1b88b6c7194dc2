import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../core/errors.ts";
import { type CheckoutState, ownBranch } from "../../core/files.ts";
import { gitDirAt, readIfThere, readStart, statOf } from "../system/disk.ts";
import type { Checkout } from "./checkout.ts";
import type { Git } from "./git.ts";

export interface Head {
  /** Null before the first commit. */
  readonly head: string | null;
  /** Null if HEAD is detached. */
  readonly ref: string | null;
}

/** Returns undefined if git finds no repository. */
export async function headOf(git: Git): Promise<Head | undefined> {
  const [head, ref] = (await git.maybe(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"]))?.split("\n") ?? [];
  if (head && ref) return { head, ref: ref.startsWith("refs/") ? ref : null };
  const unborn = await git.maybe(["symbolic-ref", "--quiet", "HEAD"]);
  return unborn ? { head: null, ref: unborn } : undefined;
}

export const hasBranch = (git: Git, name: string): Promise<boolean> =>
  git.succeeds(["show-ref", "--verify", "--quiet", `refs/heads/${name}`]);

/** Returns null if HEAD is detached. */
export const currentBranch = async (git: Git): Promise<string | null> =>
  (await git.maybe(["symbolic-ref", "--quiet", "HEAD"]))?.replace(/^refs\/heads\//, "") ?? null;

/** Points HEAD and its ref at `head`. HEAD is detached if the ref cannot exist, as `a` cannot beside `a/b`. */
export async function setHead(git: Git, { head, ref }: Head): Promise<void> {
  if (ref && (await git.succeeds(head ? ["update-ref", ref, head] : ["update-ref", "-d", ref])))
    await git.run(["symbolic-ref", "HEAD", ref]);
  else if (head) await git.run(["update-ref", "--no-deref", "HEAD", head]);
}

export const headFolderOf = (checkout: Checkout): string =>
  checkout.here && checkout.record.repository.gitDir ? gitDirAt(checkout.folder) : checkout.gitDir;

/** Reads HEAD from its files, if it names a branch that is still at `commit`. That saves most checkpoints a process. */
function headIfAt(gitDir: string, commit: string | null): Head | undefined {
  const read = (path: string) => (statOf(gitDir, path)?.isFile() ? readIfThere(join(gitDir, path)) : undefined);
  const ref = read("HEAD")?.match(/^ref: (refs\/heads(?:\/\w[\w.-]*)+)\n$/)?.[1];
  if (!ref || !commit) return undefined;
  const isAt = statOf(gitDir, ref) ? read(ref) === `${commit}\n` : read("packed-refs")?.includes(`${commit} ${ref}\n`);
  return isAt ? { head: commit, ref } : undefined;
}

/** Returns `state` with HEAD and any operation in progress as they are now. */
export async function readHead(checkout: Checkout, state: CheckoutState): Promise<CheckoutState> {
  if (!checkout.record.repository.gitDir) return state;
  const folder = headFolderOf(checkout);
  const now = orUndefined(() => headIfAt(folder, state.head)) ?? (await headOf(checkout.refs));
  if (!now) return state;
  // A fork of the user's own folder gets its own branch, whichever one they were on, once any rebase ends.
  const isOwn = checkout.here ? rebaseIn(folder) === undefined : now.ref === `refs/heads/${checkout.record.branch}`;
  const moved = { ...state, head: now.head, ref: isOwn ? ownBranch : now.ref, operation: operationIn(folder) };

  const head = readIfThere(join(folder, "MERGE_HEAD"))?.match(/^[0-9a-f]{40,64}/)?.[0];
  if (!head) return { ...moved, merging: undefined };
  if (head === state.merging?.head) return moved;
  const message = readIfThere(join(folder, "MERGE_MSG"))?.replace(/^#.*\n/gm, "");
  return { ...moved, merging: { head, message: message?.trim() ?? "Merge" } };
}

/** The file that shows each operation but a merge to be in progress. The first one that exists decides. */
const operations = [
  ["rebase-apply/applying", "am"],
  ["rebase-apply", "rebase"],
  ["rebase-merge", "rebase"],
  ["CHERRY_PICK_HEAD", "cherry-pick"],
  ["REVERT_HEAD", "revert"],
  ["BISECT_LOG", "bisect"],
] as const;

export function operationIn(gitDir: string): CheckoutState["operation"] {
  const operation = operations.find(([file]) => existsSync(join(gitDir, file)))?.[1];
  if (operation || !existsSync(join(gitDir, "sequencer/todo"))) return operation;
  // Between two commits of a series, only the to-do list exists.
  return readStart(gitDir, "sequencer/todo", 6) === "revert" ? "revert" : "cherry-pick";
}

/** The rebase in progress in a git directory: the ref that it will move, and where that ref was. */
export function rebaseIn(gitDir: string): { readonly ref: string; readonly tip: string } | undefined {
  for (const folder of ["rebase-merge", "rebase-apply"]) {
    const [ref, tip] = ["head-name", "orig-head"].map((name) => readIfThere(join(gitDir, folder, name))?.trim());
    if (ref && tip) return { ref, tip };
  }
  return undefined;
}

/** The files in a git directory that belong to an operation in progress. */
export const operationFiles = [
  "MERGE_HEAD",
  "MERGE_MSG",
  "MERGE_MODE",
  "MERGE_AUTOSTASH",
  "AUTO_MERGE",
  "REBASE_HEAD",
  "CHERRY_PICK_HEAD",
  "REVERT_HEAD",
  "rebase-merge",
  "rebase-apply",
  "sequencer",
];

export const refOf = ({ record }: Checkout, { ref }: CheckoutState): string | null =>
  ref === ownBranch ? `refs/heads/${record.branch}` : ref;

/** Makes the checkout's own git directory agree with `state`. The index is left to the caller. */
export async function writeHead(checkout: Checkout, state: CheckoutState): Promise<void> {
  const { head, merging } = state;
  await setHead(checkout.refs, { head, ref: refOf(checkout, state) });
  for (const name of operationFiles) rmSync(join(checkout.gitDir, name), { recursive: true, force: true });
  if (!merging) return;
  writeFileSync(join(checkout.gitDir, "MERGE_MSG"), `${merging.message}\n`);
  writeFileSync(join(checkout.gitDir, "MERGE_HEAD"), `${merging.head}\n`);
}
