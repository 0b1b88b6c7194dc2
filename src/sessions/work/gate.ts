// The one gate through which work becomes a commit of ours. Commit, sync and merge pass it, from every surface.
import { badInput, refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import { isSparseCheckout } from "../../sandbox/checkpoints/git/git-index.ts";
import { restoreGitState } from "../../sandbox/checkpoints/git/git-state.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { needsRestoring } from "../../sandbox/git/git-dir.ts";
import { checkGit } from "../../sandbox/git/repository.ts";
import { differingPaths, treeChanges } from "../../sandbox/git/trees.ts";
import { emptyTree } from "../../sandbox/merging/commits.ts";
import { type LeftOut, leftOutOf } from "../../sandbox/merging/left-out.ts";
import { startOf } from "../../sandbox/merging/own-changes/own-changes.ts";
import { findBranch, type TargetBranch } from "../../sandbox/merging/target-branch.ts";
import { checkHeadKept, checkNoOperation, checkNothingHidden, checkNothingSkipped, checkSettled } from "./checks.ts";
import { committer, hintsFor, type MakeCommit, runPreCommit } from "./hooks.ts";
import { describeCommit, messageText } from "./messages/plain.ts";
import type { Owner } from "./owner.ts";
import { loadReviewed } from "./reviewed.ts";
import { type CheckedWork, type SavedWork, workIn } from "./saved-work.ts";
import { checkNoSecrets } from "./secret-checks.ts";

export interface GateOptions {
  /** The message for the commit of any uncommitted work. */
  readonly message?: string;
  /** False skips the repository's commit hooks. */
  readonly verify?: boolean;
  /** Accepts lines that look like conflict markers. */
  readonly allowMarkers?: boolean;
  /** Accepts files that hold a secret of the session's, or the mask of one. */
  readonly allowSecrets?: boolean;
  /** The `checkpoint` of the diff that a person has read. Work that has changed since is refused. */
  readonly reviewed?: string;
  /** Stops a hook that is running. */
  readonly signal?: AbortSignal;
}

export interface CommittedWork extends CheckedWork {
  /** HEAD if that holds the work already, or else a new commit that no ref has yet. */
  readonly commit: string;
  readonly leftOut: readonly LeftOut[];
  /** Creates a squash or merge commit of the work, after running the message hooks. */
  readonly makeCommit: MakeCommit;
}

type NonEmpty<Work> = [Work, ...Work[]];

/** Returns the branch that a checkout's work is for, or refuses. */
type FindTarget = (checkout: Checkout) => Promise<TargetBranch | undefined>;

/** Checkpoints the folder, checks each checkout's work, and makes its commit. No ref moves. */
export async function passGate(
  owner: Owner,
  lock: SandboxLock,
  options: GateOptions,
  findTarget: FindTarget = findBranch,
): Promise<NonEmpty<CommittedWork>> {
  if (options.message?.trim() === "")
    throw badInput("The commit message is empty.", "Say in a few words what the work does.");
  const saved = await saveWork(owner, lock);
  if (options.reviewed !== undefined) await checkReviewed(owner, lock.sandbox, saved, options.reviewed);
  const check = (works: NonEmpty<SavedWork>) =>
    mapInOrder(works, async (work) => checkWork(owner, lock.sandbox, work, options, await findTarget(work.checkout)));
  const { verify = true, signal } = options;
  const hooks = verify ? { network: owner.network, signal, hints: hintsFor(owner) } : undefined;
  let checked = await check(saved);
  if (hooks) checked = await runPreCommit(lock, hooks, checked, async () => check(await saveWork(owner, lock)));
  return mapInOrder(checked, async (work) => {
    const makeCommit = committer(lock, hooks, work.checkout);
    const commit = work.committed ?? (await makeCommit(work.tree, work.parents, await messageOf(owner, work, options)));
    return { ...work, commit, makeCommit, leftOut: await leftOutOf(work.checkout, work.files, work) };
  });
}

export function checkHasBranch({ name, sessionName }: Owner, { main }: Sandbox): void {
  if (!main.here && main.record.branch) return;
  const origin = main.isStandalone ? "has files but no repository" : "was forked from a folder that is not in git";
  const where = main.here ? `works in ${main.folder} itself` : origin;
  const hint = main.here
    ? "Its changes are there already."
    : phrase`Copy what you want from ${action("path", sessionName)}.`;
  throw badInput(`${name} ${where}, so it has no branch.`, hint);
}

/** Checkpoints the folder, and works out what git would commit in each checkout. */
export async function saveWork(owner: Owner, lock: SandboxLock): Promise<NonEmpty<SavedWork>> {
  const { main, checkouts, runtime } = lock.sandbox;
  checkHasBranch(owner, lock.sandbox);
  await checkGit(runtime.caller.env);
  // Store 10 did not record what a sparse checkout hides. Only a scan of the folder distinguishes that from a deletion.
  const stored = await lock.checkpoint();
  if (checkouts.some((each) => !filesOf(stored, each).state.git && isSparseCheckout(each.gitDir)))
    await ensureFolder(lock);
  const checkpoint = await save(lock);
  return mapInOrder([main, ...checkouts.slice(1)], async (checkout) => {
    const work = await workIn(checkpoint, checkout);
    // A fork whose folder was never written has no objects yet, and its commits may need those of LFS.
    if (needsRestoring(checkout)) await restoreGitState(checkout, checkout.stateFolder, work.files);
    return work;
  });
}

async function checkWork(owner: Owner, sandbox: Sandbox, work: SavedWork, options: GateOptions, target?: TargetBranch) {
  const { checkout, files } = work;
  checkNoOperation(owner, work);
  checkHeadKept(owner, work);
  await checkNothingSkipped(owner, work);
  await checkNothingHidden(owner, work);
  const start = await startOf(checkout, files.state, work, target);
  const checked = { ...work, start, changes: await treeChanges(checkout.objects, start.commit, work.tree) };
  await checkSettled(owner, checked, options.allowMarkers);
  if (!options.allowSecrets) await checkNoSecrets(owner, sandbox, checked);
  return checked;
}

/** A later checkpoint that differs only in local files, or in git's own, has nothing new to review. */
async function checkReviewed({ name, sessionName }: Owner, sandbox: Sandbox, works: readonly SavedWork[], id: string) {
  if (id === sandbox.record.checkpointId) return;
  const reviewed = await loadReviewed(sandbox, id, name);
  const changed: string[] = [];
  for (const { checkout, tree } of works) {
    const paths = await differingPaths(checkout.objects, (await workIn(reviewed, checkout)).tree, tree);
    for (const path of paths) changed.push(checkout.display(path));
  }
  if (changed.length === 0) return;
  const message = `${name} has changed since it was reviewed or checked, in ${listSome(changed)}. Nothing was changed.`;
  throw refused(message, phrase`Look at it again, with ${action("diff", sessionName)}.`);
}

async function messageOf(owner: Owner, work: SavedWork, { message }: GateOptions): Promise<string> {
  const { merging, head } = work.files.state;
  const given = message ?? merging?.message;
  if (given !== undefined) return given;
  const from = head ?? (await emptyTree(work.checkout));
  return messageText(await describeCommit(owner, work, { from, to: work.tree, since: head }));
}

async function mapInOrder<From, To>(
  [first, ...others]: NonEmpty<From>,
  step: (item: From) => Promise<To>,
): Promise<NonEmpty<To>> {
  const results: NonEmpty<To> = [await step(first)];
  for (const item of others) results.push(await step(item));
  return results;
}
