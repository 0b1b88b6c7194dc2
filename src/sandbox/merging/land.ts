// The one place where the user's branches, index and files are changed.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { crashPoint } from "../../core/crash-point.ts";
import { conflict, refused } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, isWithin, landingsOf, toText } from "../../core/files.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { noteMerged } from "../../store/board/task-sessions.ts";
import type { MergedInto } from "../../store/files/merges.ts";
import type { Landing, SandboxRecord } from "../../store/files/sandboxes.ts";
import { setBranchAt } from "../../store/files/shared-commits.ts";
import { draftOf, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import { gitTreeOf } from "../checkpoints/git/git-tree.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { gitlinkMode } from "../checkpoints/tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { Git, nulSeparated } from "../git/git.ts";
import { operationIn } from "../git/head.ts";
import { nestedGit } from "../git/nested/repositories.ts";
import { hasObject } from "../git/objects.ts";
import { commitOf, ignoresCase, uncommittedPaths, workTreeOn, workTreesOf } from "../git/repository.ts";
import { changesOfEach, differingPaths, type TreeChange, treeChanges, versionsIn } from "../git/trees.ts";
import { gitDirAt, inTheWayOf, readIfThere, statInside } from "../system/disk.ts";
import { isAncestor } from "./commits.ts";
import { landingAction } from "./own-changes/successors.ts";
import { planRaceLanding } from "./race-landing.ts";

interface CheckedLanding {
  readonly changes: readonly TreeChange[];
  /** The user's work tree that has the branch, if one does. */
  readonly folder: string | undefined;
  /** Uncommitted files there that may be replaced, because the landing already holds their content. */
  readonly superseded: readonly BytePath[];
}

/** Checks, without changing anything, that a landing would lose nothing. `to` may be a tree. */
export async function checkLanding(sandbox: Sandbox, checkout: Checkout, landing: Landing): Promise<CheckedLanding> {
  const changes = await treeChanges(checkout.objects, landing.from, landing.to);
  await checkGitlinks(checkout, changes);
  const workTrees = await workTreesOf(checkout);
  for (const { folder } of workTrees) checkNotRebasing(folder, landing.branch);
  const folder = workTrees.find(({ ref }) => ref === `refs/heads/${landing.branch}`)?.folder;
  if (!folder && landing.uncommitted) {
    const message = phrase`${option("noCommit")} needs '${landing.branch}' to be checked out, and it is not.`;
    throw refused(message, `Run 'git switch ${landing.branch}' first.`);
  }
  if (!folder) return { changes, folder, superseded: [] };
  const operation = existsSync(join(gitDirAt(folder), "MERGE_HEAD")) ? "merge" : operationIn(gitDirAt(folder));
  if (operation) {
    const message = `A 'git ${operation}' is in progress in ${folder}.`;
    throw refused(message, "Finish it or abort it, then try again.");
  }

  const changed = new Set(changes.map(({ path }) => path));
  const folders = new Set(changes.flatMap(({ path, status }) => (status === "D" ? [] : ancestorsOf(path))));
  // `git status` does not list ignored files, which git would overwrite to make room for a new one.
  const spelling = ignoresCase(checkout.record.repository.gitDir)
    ? (path: BytePath) => toText(path).toLowerCase()
    : (path: BytePath) => path;
  const tracked = new Set(changes.flatMap(({ path, status }) => (status === "A" ? [] : [spelling(path)])));
  const inTheWay = changes
    .flatMap(({ path, status, mode }) => (status === "A" && mode !== gitlinkMode ? inTheWayOf(folder, path) : []))
    .filter((path) => !isWithin(tracked, spelling(path)));
  const dirty = new Set([...(await uncommittedPaths(Git.in(folder, checkout.runtime.caller.env))), ...inTheWay]);
  const touched = [...dirty].filter((path) => isWithin(changed, path) || folders.has(path));
  // This merge replaces what an earlier one staged, even where the session has since reverted that.
  const staged = await stagedEarlier(sandbox, checkout, landing);
  const replaceable = [...dirty].filter((path) => changed.has(path) || staged?.paths.has(path));
  const superseded = await alreadyHeld(sandbox, checkout, { ...landing, folder, staged: staged?.commit }, replaceable);
  const overlap = touched.filter((path) => !superseded.has(path)).map(checkout.display);
  if (overlap.length === 0) return { changes, folder, superseded: [...superseded] };
  throw conflict(
    `The merge would overwrite your uncommitted changes to ${listSome(overlap, 50)}. Nothing was changed.`,
    "Commit or stash them, then merge again.",
  );
}

/** What the session's last merge without a commit left in the index, if none of it has been committed since. */
async function stagedEarlier(sandbox: Sandbox, checkout: Checkout, { branch, from, to }: Landing) {
  const { state } = filesOf(await loadCheckpoint(sandbox), checkout);
  const earlier = landingsOf(state).find(({ as, onto }) => as !== to && onto?.branch === branch);
  if (!earlier?.staged || !earlier.onto) return undefined;
  const { tip } = earlier.onto;
  const [staged = [], since = []] = await changesOfEach(checkout.objects, [
    [tip, earlier.as],
    [tip, from],
  ]);
  const paths = new Set(staged.map(({ path }) => path));
  return since.some(({ path }) => paths.has(path)) ? undefined : { commit: earlier.as, paths };
}

/** The user's `paths` whose content the session copied from them, staged for them, or is about to land. */
async function alreadyHeld(
  sandbox: Sandbox,
  checkout: Checkout,
  { folder, from, to, staged }: { folder: string; from: string; to: string; staged?: string },
  paths: readonly BytePath[],
): Promise<Set<BytePath>> {
  if (paths.length === 0) return new Set();
  using scratch = checkout.scratch();
  const git = checkout.workTree(folder, join(scratch.path, "index"));
  await git.run(["read-tree", from]);
  if (!(await stage(git, paths, "any"))) return new Set();
  const theirs = await git.text(["write-tree"]);

  const { broughtCheckpointId: id } = checkout.record;
  const brought = id && (await gitTreeOf(checkout, filesOf(await loadCheckpoint(sandbox, id), checkout))).id;
  const held = new Set<BytePath>();
  for (const tree of [to, brought, staged].flatMap((each) => each ?? [])) {
    const differing = new Set(await differingPaths(git, theirs, tree));
    for (const path of paths) if (!differing.has(path)) held.add(path);
  }

  // A version that the user has only staged would be lost with its index entry.
  const env = { GIT_OBJECT_DIRECTORY: join(checkout.gitDir, "objects") };
  const index = Git.in(folder, checkout.runtime.caller.env).with({ env });
  const differing = async (tree: string) =>
    new Set(await index.fields(["diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", tree]));
  const unlike = await Promise.all([from, theirs, to].map(differing));
  return new Set([...held].filter((path) => !unlike.every((paths) => paths.has(path))));
}

/** Makes the index agree with the files at these paths. */
export async function stage(git: Git, paths: readonly BytePath[], allow?: "any"): Promise<boolean> {
  const args = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
  return (await git.run(args, { input: nulSeparated(paths), allow })).code === 0;
}

/** A submodule's new commit must be in the user's copy of it, or nobody could check the branch out. */
export async function checkGitlinks(checkout: Checkout, changes: readonly TreeChange[]): Promise<void> {
  for (const { path, mode, id } of changes) {
    if (mode !== gitlinkMode) continue;
    const folder = join(checkout.record.userFolder, toText(path));
    if (existsSync(join(folder, ".git")) && (await hasObject(nestedGit(checkout, folder), id))) continue;
    throw refused(
      `The submodule ${toText(path)} would point at ${id.slice(0, 12)}, which your copy of it lacks. Nothing was changed.`,
      `Fetch that commit into it, from ${join(checkout.folder, toText(path))} or from its remote, then try again.`,
    );
  }
}

/** A rebase detaches HEAD, so the branch looks free; moving it would make the rebase fail at its very end. */
function checkNotRebasing(folder: string, branch: string): void {
  const rebased = ["rebase-merge", "rebase-apply"].map((name) =>
    readIfThere(join(gitDirAt(folder), name, "head-name")),
  );
  if (!rebased.includes(`refs/heads/${branch}\n`)) return;
  throw refused(`'${branch}' is being rebased in ${folder}.`, "Finish or abort that, then try again.");
}

/** Moves the branch, and the work tree that has it. This is safe to repeat. */
export async function land(sandbox: Sandbox, checkout: Checkout, landing: Landing): Promise<void> {
  await moveUsersBranch(sandbox, checkout, landing);
  const { store } = checkout.runtime;
  // A machine that has only a mirror would otherwise keep counting the work as unmerged.
  if (store.isShared && !landing.uncommitted)
    await setBranchAt(store.db, checkout.record.repository.id, landing.to, landing.branch);
}

async function moveUsersBranch(sandbox: Sandbox, checkout: Checkout, landing: Landing): Promise<void> {
  const { branch, from, to } = landing;
  await waitForIndex(await workTreeOn(checkout, branch));
  const tip = await commitOf(checkout.user, `refs/heads/${branch}`);
  if (tip !== from) {
    if (tip && (await isAncestor(checkout, to, tip))) return;
    throw conflict(`${branch} moved during the merge, which was not made.`, "Merge again.");
  }

  const { folder, superseded } = await checkLanding(sandbox, checkout, landing);
  if (!folder) {
    await checkout.user.run(["update-ref", "-m", landingAction, `refs/heads/${branch}`, to, from]);
    return;
  }
  const git = Git.in(folder, checkout.runtime.caller.env).with({
    env: { GIT_REFLOG_ACTION: landingAction, GIT_LITERAL_PATHSPECS: "1" },
  });
  if (superseded.length > 0) {
    // Git accepts a changed file only if it already has its final content.
    await stage(git, superseded);
    const wanted = await versionsIn(checkout.objects, to);
    const paths = superseded.filter((path) => wanted.has(path) || statInside(folder, path));
    const restore = ["restore", `--source=${to}`, "--staged", "--worktree"];
    const fromStdin = ["--pathspec-from-file=-", "--pathspec-file-nul"];
    if (paths.length > 0) await git.run([...restore, ...fromStdin], { input: nulSeparated(paths) });
    crashPoint("land_half_done");
  }
  if (landing.uncommitted) {
    await git.run(["update-index", "-q", "--refresh"], { allow: [1] });
    await git.run(["read-tree", "-m", "-u", from, to]);
  } else {
    // The branch's `mergeOptions` could ask for a squash, or for a merge commit of git's own.
    const plain = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"];
    await git.run(["merge", ...plain, "--quiet", to]);
  }
}

export const mergedInto = ({ checkouts }: SandboxRecord, landings: readonly Landing[]): MergedInto[] =>
  landings.map(({ position, branch, to }) => ({
    repositoryId: checkouts[position]?.repository.id ?? "",
    branch,
    commit: to,
  }));

/** Clears the pending row of a finished merge, and notes the merge. */
export async function endLandings(
  lock: SandboxLock,
  first: Landing & { readonly others?: readonly Landing[] },
): Promise<void> {
  const { runtime, record } = lock.sandbox;
  const landings = [first, ...(first.others ?? [])];
  // Work that is only staged is there to be tried, and may yet be thrown away.
  const noteForRace = await planRaceLanding(lock.sandbox, first.uncommitted ? [] : landings);
  return lock.commit({ pending: null }, (write) =>
    runtime.store.transaction(async (tx) => {
      await write(tx);
      if (!first.uncommitted) await noteMerged(tx, record.id, mergedInto(record, landings));
      await noteForRace(tx);
    }),
  );
}

/** Clears the pending row, and removes the record of the landings that will not be made. */
export async function abandonLandings(lock: SandboxLock, unmade: readonly Landing[]): Promise<void> {
  const now = await lock.checkpoint();
  const checkouts = now.checkouts.map(({ tree, state }, position) => {
    const isUnmade = unmade.some((landing) => landing.position === position && landing.to === state.landed?.as);
    return { tree, state: isUnmade ? { ...state, landed: state.landed?.earlier } : state };
  });
  await lock.commit({ draft: draftOf(now, checkouts), pending: null });
}

/** A killed holder's git may still be landing, and editors briefly lock the index too. */
async function waitForIndex(folder: string | undefined): Promise<void> {
  const isLocked = () => folder && existsSync(join(gitDirAt(folder), "index.lock"));
  for (let waitedMs = 0; waitedMs < 5000 && isLocked(); waitedMs += 50) await sleep(50);
}
