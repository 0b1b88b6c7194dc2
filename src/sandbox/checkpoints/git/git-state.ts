// Saves and restores a checkout's git directory. It is stored as local files are, so no code is needed for each
// operation that git can leave in progress.
import { existsSync } from "node:fs";
import { join } from "node:path";
import {
  type BytePath,
  type CheckoutState,
  commitsOf,
  type GitState,
  type LocalRoot,
  sameNode,
  toBytePath,
} from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { nulSeparated } from "../../git/git.ts";
import { clearGitLocks, markRestored, needsRestoring } from "../../git/git-dir.ts";
import { headFolderOf, operationFiles, readHead, rebaseIn, refOf, setHead, writeHead } from "../../git/head.ts";
import { pinBorrowed } from "../../git/pins/borrowed.ts";
import { renameMentions, unpackWorktreeBranches } from "../../git/refs.ts";
import { commitOf } from "../../git/repository.ts";
import { applicableChanges, removeLocal, writeLocal } from "../../local/apply.ts";
import { type LocalRoots, localChanges } from "../../local/changes.ts";
import { LocalObjects } from "../../local/objects.ts";
import { scanLocal } from "../../local/scan.ts";
import { namesIn, readIfThere, statInside } from "../../system/disk.ts";
import { areaOf } from "../areas.ts";
import type { SecretCopies } from "../capture/secret-copies.ts";
import type { Files } from "../checkpoint.ts";
import { hiddenIn } from "./git-index.ts";
import { gitTreeOf } from "./git-tree.ts";

/** The paths in the checkout's state folder that are restored exactly. */
const exactParts = ["git", "copied-refs"];
/** These paths only grow. A new object matters only once something names it, so it alone causes no checkpoint. */
const objectParts = ["git/objects", "git/lfs"];

/** Selects what is read of the user's own git directory. Their refs, config and stash are not read. */
const isTakenFromUser = (name: string) =>
  operationFiles.includes(name) || /^(index|sharedindex\.\w+|ORIG_HEAD|BISECT_\w+)$/.test(name);

/**
 * Stores the git directory as it is now. `state` has the current HEAD and the last checkpoint's git state. Once the
 * objects hold one of the secret `copies`, they stay in the home for good, since git does not forget them.
 */
export async function readGitState(
  checkout: Checkout,
  state: CheckoutState,
  objects: LocalObjects,
  copies?: SecretCopies,
): Promise<GitState | undefined> {
  if (!checkout.record.repository.gitDir) return undefined;
  const previous = new Map(Object.entries(state.git?.parts ?? {}));
  const about = { head: state.head, mergeHead: state.merging?.head, sandboxId: checkout.sandboxId };
  if (checkout.here) {
    const folder = headFolderOf(checkout);
    const ref = rebaseIn(folder)?.ref ?? readIfThere(join(folder, "HEAD"))?.match(/^ref: (.*)$/m)?.[1];
    const branch = ref?.startsWith("refs/heads/") ? ref.slice("refs/heads/".length) : null;
    const names = namesIn(folder, "").filter(isTakenFromUser);
    const { roots } = await scanLocal(await areaOf(checkout, folder, "own git"), objects, names, { previous });
    return { parts: sorted(roots), ...about, branch, fromUser: true };
  }

  const area = await areaOf(checkout, checkout.stateFolder, "own git");
  const { roots } = await scanLocal(area, objects, exactParts, { previous });
  const isSame = !state.git?.fromUser && exactParts.every((path) => sameNode(roots.get(path), previous.get(path)));
  const fromUser = !previous.get("git/objects")?.fromUser && (await copies?.areInGit());
  const stores =
    isSame && !fromUser ? previous : (await scanLocal(area, objects, objectParts, { previous, fromUser })).roots;
  const earlier = state.git?.borrowed;
  const pinned = commitsOf({ ...state, git: undefined });
  // The files matter more than a pin, which is tried again when the git directory next changes.
  const borrowed = isSame ? earlier : await pinBorrowed(checkout, pinned, earlier).catch(() => earlier);
  const parts = sorted(new Map([...stores, ...roots]));
  return { parts, ...about, branch: checkout.record.branch, borrowed: borrowed?.length ? borrowed : undefined };
}

/** Whether the checkout's own git directory has a ref, or a stash, that `state` does not. */
export async function haveRefsChanged(checkout: Checkout, { git }: CheckoutState): Promise<boolean> {
  if (!git || git.fromUser || needsRestoring(checkout)) return false;
  const objects = await LocalObjects.open(checkout.runtime);
  const then = new Map(Object.entries(git.parts).filter(([path]) => path === "git"));
  const area = await areaOf(checkout, checkout.stateFolder, "own git");
  const { roots } = await scanLocal(area, objects, ["git"], { previous: then });
  const { changes } = await localChanges(objects, then, roots);
  return changes.some(({ path, to }) => to?.type === "file" && /^git\/(refs\/|packed-refs$)/.test(path));
}

const sorted = (roots: LocalRoots) => Object.fromEntries([...roots].sort(([a], [b]) => (a < b ? -1 : 1)));

/** Restores the checkout's git directory from `files`, whose work files are in `root`. This is safe to repeat. */
export async function restoreGitState(checkout: Checkout, root: string, files: Files): Promise<void> {
  if (checkout.here || !checkout.record.repository.gitDir) return;
  const { state } = files;
  const { git } = state;
  // A git that a stop or a timeout killed has left its locks, which would fail every try at this restore.
  clearGitLocks(checkout);
  const isWritten = git !== undefined && (await writeParts(checkout, git));
  if (isWritten) await adoptBranch(checkout, git);

  const isCurrent = isWritten && git.head === state.head && git.mergeHead === state.merging?.head;
  if (isCurrent && (await hasUsableIndex(checkout, root, git))) {
    const now = await readHead(checkout, state);
    if (now.head !== state.head || now.ref !== state.ref)
      await setHead(checkout.refs, { head: state.head, ref: refOf(checkout, state) });
  } else {
    await writeHead(checkout, state);
    await resetIndex(checkout, root, files);
  }
  markRestored(checkout);
}

/** Rebuilds the index from HEAD, or during a merge from the files, as `git merge` leaves it. */
export async function resetIndex(checkout: Checkout, root: string, files: Files): Promise<void> {
  if (checkout.here || !checkout.record.repository.gitDir) return;
  const tree = files.state.merging ? (await gitTreeOf(checkout, files)).id : files.state.head;
  const git = checkout.workTree(root);
  // Without `-i`, git refuses to replace the entry of a hidden file that exists.
  await git.run(["read-tree", ...(tree ? ["-i", "--reset", tree] : ["--empty"])]);
  if (!files.state.skipWorktree) return;
  // Without the mark, the files that a sparse checkout hides would look deleted.
  const hidden = (await git.fields(["ls-files", "-z"])).filter(hiddenIn(files));
  await git.run(["update-index", "--skip-worktree", "-z", "--stdin"], { input: nulSeparated(hidden) });
}

/** Returns false, and writes nothing, if the content of the parts is not on this machine. */
async function writeParts(checkout: Checkout, { parts, fromUser }: GitState): Promise<boolean> {
  const { stateFolder, gitDir, runtime } = checkout;
  const objects = await LocalObjects.open(runtime);
  const area = await areaOf(checkout, stateFolder, "own git");
  const wanted = new Map(Object.entries(parts).map(([path, root]) => [fromUser ? `git/${path}` : path, root]));
  const [exact, added] = [new Map<BytePath, LocalRoot>(), new Map<BytePath, LocalRoot>()];
  for (const [path, root] of wanted) (objectParts.includes(path) ? added : exact).set(path, root);
  if (!fromUser && !exact.has("git")) return false; // The git directory was past a limit.

  // Another worktree must stay as it is, so its branch is not moved back.
  const held = new Set(unpackWorktreeBranches(checkout).map((path) => toBytePath(`git/${path}`)));
  const taken = () => namesIn(gitDir, "").flatMap((name) => (isTakenFromUser(name) ? `git/${name}` : []));
  const now = await scanLocal(area, objects, fromUser ? taken() : exactParts, { previous: exact });
  const [ofExact, ofAdded] = [
    await localChanges(objects, now.roots, exact),
    await localChanges(objects, new Map(), added),
  ];
  const { changes, left } = applicableChanges(area, objects, {
    changes: [
      ...ofAdded.changes.filter(({ path }) => !statInside(stateFolder, path)),
      ...ofExact.changes.filter(({ path }) => !held.has(path)),
    ],
    missing: [...ofExact.missing, ...ofAdded.missing],
  });
  if (left.length > 0) return false;
  await removeLocal(area, objects, changes);
  await writeLocal(area, objects, changes);
  return true;
}

/** The user's index names blobs that only their repository has, and nothing keeps those from their `git gc`. */
async function hasUsableIndex(checkout: Checkout, root: string, { fromUser, head }: GitState): Promise<boolean> {
  if (!existsSync(join(checkout.gitDir, "index"))) return false;
  return !fromUser || !head || checkout.workTree(root).succeeds(["diff-index", "--cached", "--shortstat", head]);
}

/** Moves the checkout's branch to where its earlier name was: its source's, or its own before a rename. */
async function adoptBranch(checkout: Checkout, { branch: earlier, sandboxId }: GitState): Promise<void> {
  const { refs, gitDir, record } = checkout;
  if (!earlier || !record.branch || earlier === record.branch) return;
  const [from, to] = [`refs/heads/${earlier}`, `refs/heads/${record.branch}`];
  const rebase = rebaseIn(gitDir);
  const tip = rebase?.ref === from ? rebase.tip : await commitOf(refs, from);
  if (tip) await refs.succeeds(["update-ref", to, tip]);
  renameMentions(gitDir, earlier, record.branch);
  // A fork keeps its source's branch too, since its conversation uses that name.
  if (sandboxId === checkout.sandboxId) await refs.succeeds(["update-ref", "-d", from]);
}
