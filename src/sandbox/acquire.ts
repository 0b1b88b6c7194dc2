import { existsSync } from "node:fs";
import { disposeOnError } from "../core/async/scope-stack.ts";
import { crashPoint } from "../core/crash-point.ts";
import { busy, toFailure } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { isOurBranch } from "../core/names.ts";
import { listRemoved } from "../store/conversation/removed.ts";
import { listSessions } from "../store/conversation/sessions.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { landingsResource, sandboxResource, sessionResource, workerResource } from "../store/coordination/resources.ts";
import { deleteSandbox, getSandbox, type PendingChange, sandboxesBeingRemoved } from "../store/files/sandboxes.ts";
import { filesOf } from "./checkpoints/checkpoint.ts";
import { SandboxLock } from "./checkpoints/lock.ts";
import { finishRestore } from "./checkpoints/restore/restore.ts";
import { openSandbox, type Sandbox, sandboxRemoved } from "./checkpoints/sandbox.ts";
import { dropFolder, ensureFolder, isReady } from "./folders/folder.ts";
import { isAllSaved, updateStaleFolder } from "./folders/stale.ts";
import { clearTemporaryFolders } from "./folders/temporary.ts";
import type { Checkout } from "./git/checkout.ts";
import { clearGitLocks, ensureGitDir } from "./git/git-dir.ts";
import { moveBranch } from "./git/pins/pins.ts";
import { renameOwnBranch } from "./git/refs.ts";
import { followUserGit } from "./git/user/follow.ts";
import { abandonLandings, endLandings, land } from "./merging/land.ts";
import { endServices } from "./services/control.ts";
import { removeFolder } from "./system/disk.ts";
import type { SandboxRuntime, StoreRuntime } from "./system/runtime.ts";
import { waitForLease } from "./system/wait-for-lease.ts";

/** Waits for the sandbox's lock. What the last holder left half done is finished before it is handed over. */
export async function lockSandbox(runtime: SandboxRuntime, id: string, signal?: AbortSignal): Promise<SandboxLock> {
  const lease = await waitForSandbox(runtime, id, signal);
  return disposeOnError(lease, async () => {
    const lock = await takeOver(runtime, id, lease);
    if (lock.sandbox.record.pending?.kind === "remove") throw sandboxRemoved();
    return lock;
  });
}

/** As `lockSandbox`, but returns undefined at once if the lock is held. */
export async function tryLockSandbox(runtime: SandboxRuntime, id: string): Promise<SandboxLock | undefined> {
  const lease = await runtime.store.leases.tryAcquire(sandboxResource(id));
  return lease && disposeOnError(lease, () => takeOver(runtime, id, lease));
}

/** Locks a sandbox to remove it or to undo that, whatever its state, and even if its repository is gone. */
export async function lockForRemoval(runtime: SandboxRuntime, id: string): Promise<SandboxLock> {
  const lease = await waitForSandbox(runtime, id);
  return disposeOnError(lease, async () => new SandboxLock(await openSandbox(runtime, id), lease));
}

const waitForSandbox = (runtime: StoreRuntime, id: string, signal?: AbortSignal) =>
  waitForLease(runtime, sandboxResource(id), "this session's files", signal);

export const lockLandings = ({ runtime, record }: Checkout): Promise<Lease> =>
  waitForLease(runtime, landingsResource(record.repository.id), "a merge into this repository");

/** Returns the sandbox with its folder ready for use. The lock is taken only if there is work to do. */
export async function readySandbox(runtime: SandboxRuntime, id: string, signal?: AbortSignal): Promise<Sandbox> {
  const sandbox = await openSandbox(runtime, id);
  for (const checkout of sandbox.checkouts) await followUserGit(checkout);
  if (isReady(sandbox)) return sandbox;
  if (sandbox.isElsewhere) await checkNotRunningThere(sandbox);
  await using lock = await lockSandbox(runtime, id, signal);
  await ensureFolder(lock, signal);
  return lock.sandbox;
}

/** A reader on this machine must not take the folder away from a run on another. */
async function checkNotRunningThere({ runtime: { store }, record }: Sandbox): Promise<void> {
  const sessions = await listSessions(store.db, { sandboxId: record.id });
  if (sessions.some(({ id }) => store.leases.holds(sessionResource(id)))) return;
  for (const { id, name, summary } of sessions) {
    if (summary.phase !== "open" || !(await store.leases.holderOf(sessionResource(id)))) continue;
    const hint = phrase`Wait for it to finish, or look at its files with ${action("diff", name)} or in a fork.`;
    throw busy(`${name} is running, in its folder on the runner ${record.written?.runner}.`, hint);
  }
}

async function takeOver(runtime: SandboxRuntime, id: string, lease: Lease): Promise<SandboxLock> {
  const lock = new SandboxLock(await openSandbox(runtime, id), lease);
  if (lease.inherited) for (const checkout of lock.sandbox.checkouts) clearGitLocks(checkout);
  const { pending } = lock.sandbox.record;
  // The landing is left for a machine that has the user's repository.
  if (pending?.kind === "land" && lock.sandbox.checkouts.some(({ isMirrored }) => isMirrored)) return lock;
  try {
    if (pending?.kind === "remove") await finishRemoval(lock, { wasChecked: !runtime.store.isShared });
    else await finishPending(lock);
  } catch (error) {
    // A landing that is no longer safe is abandoned, so that it does not block everything else.
    if (pending?.kind !== "land") throw error;
    runtime.caller.notify(
      `A merge into '${pending.branch}' was interrupted, and cannot be finished: ${toFailure(error).message}`,
    );
  }
  if (pending?.kind === "remove") return lock;
  await lock.publish();
  if (!lock.sandbox.isElsewhere) await updateStaleFolder(lock);
  return lock;
}

/** Does what the sandbox's pending row says, and clears it. Each action is safe to repeat. */
export async function finishPending(lock: SandboxLock): Promise<void> {
  const { sandbox } = lock;
  const { pending } = sandbox.record;
  switch (pending?.kind) {
    case undefined:
      return;
    case "restore":
      return void (await finishRestore(lock, pending));
    case "land":
      return finishLandings(lock, pending);
    case "rename":
      return finishRename(lock, pending);
    case "remove":
      return finishRemoval(lock, { wasChecked: lock.sandbox.hasFolder || !sandbox.runtime.store.isShared });
  }
}

async function finishLandings(lock: SandboxLock, pending: Extract<PendingChange, { kind: "land" }>): Promise<void> {
  const { sandbox } = lock;
  const landings = [pending, ...(pending.others ?? [])];
  for (const [index, landing] of landings.entries()) {
    const checkout = sandbox.checkouts[landing.position];
    try {
      await using _ = checkout && (await lockLandings(checkout));
      if (checkout) await land(sandbox, checkout, landing);
    } catch (error) {
      await abandonLandings(lock, landings.slice(index));
      throw error;
    }
  }
  await endLandings(lock, pending);
  lock.finishedLandings = landings;
  const outcome = pending.uncommitted ? "has the work staged" : `has the work, as ${pending.to.slice(0, 10)}`;
  sandbox.runtime.caller.notify(`Finished a merge that had been interrupted: ${pending.branch} ${outcome}.`);
}

async function finishRename(lock: SandboxLock, { from }: Extract<PendingChange, { kind: "rename" }>): Promise<void> {
  await lock.publish();
  for (const checkout of lock.sandbox.checkouts) {
    const { branch = null, published = null } = from[checkout.position] ?? {};
    if (!branch) continue;
    const { state } = filesOf(await lock.checkpoint(), checkout);
    await ensureGitDir(checkout, state);
    await renameOwnBranch(checkout, branch);
    crashPoint("branch_renamed");
    await deleteBranch(checkout, { branch, published });
  }
  await lock.commit({ pending: null });
}

/** Deletes the sandbox's branches from the user's repository. If the sandbox stays, its next holder recreates them. */
export async function deleteBranches(lock: SandboxLock): Promise<void> {
  const { checkouts } = lock.sandbox;
  const withdrawn = checkouts.map(({ record, isMirrored }) =>
    isOurBranch(record.branch ?? "") && !isMirrored ? { ...record, published: null } : record,
  );
  await lock.commit({ checkouts: withdrawn });
  for (const checkout of checkouts) {
    const { branch, published } = checkout.record;
    if (!branch || !isOurBranch(branch)) continue;
    // The repository may be gone, and the branch with it.
    await deleteBranch(checkout, { branch, published }).catch(() => {});
  }
}

/** Unless `wasChecked`, whoever removed the session could not see this machine's folder, and so has not saved it. */
async function finishRemoval(lock: SandboxLock, { wasChecked }: { wasChecked: boolean }): Promise<void> {
  const { sandbox } = lock;
  const { runtime, record, folder } = sandbox;
  const { runner, behind, freed } = record.written ?? {};
  await endServices(sandbox);
  const isOurs =
    !record.here && (sandbox.hasFolder || (runner && behind?.[runtime.store.runnerId])) && existsSync(folder);
  if (wasChecked) dropFolder(sandbox);
  else if (isOurs) {
    const then = behind?.[runtime.store.runnerId] ?? record.checkpointId;
    if (await isAllSaved(sandbox, then).catch(() => false)) removeFolder(folder);
    else
      runtime.caller.notify(`${folder} stays, though its session has been removed: it holds what no checkpoint has.`);
  }
  clearTemporaryFolders(sandbox);
  if ((await listRemoved(runtime.store.db, { sandboxId: record.id })).length > 0) return keepForUndo(lock);
  removeFolder(sandbox.stateFolder);
  // The row must stay for the worker that has the folder, which learns from it to delete that.
  const isOnOtherRunner = runner && sandbox.isElsewhere && !freed && !record.here;
  if (isOnOtherRunner && (await runtime.store.leases.holderOf(workerResource(runner)))) return;
  await deleteSandbox(runtime.store.db, record.id);
}

/** Leaves the sandbox archived but still marked as removed, so that nothing writes its folder or its branch again. */
async function keepForUndo(lock: SandboxLock): Promise<void> {
  const { written, here } = lock.sandbox.record;
  const wasOurs = written && !here && !lock.sandbox.isElsewhere;
  await lock.commit({ port: null, ...(wasOurs && { written: { ...written, freed: true } }) });
}

/** Deletes this runner's folders of the sessions that were removed from other machines. */
export async function finishRemovals(runtime: SandboxRuntime): Promise<void> {
  const { db, runnerId } = runtime.store;
  for (const id of await sandboxesBeingRemoved(db)) {
    const { runner, freed } = (await getSandbox(db, id))?.written ?? {};
    if (runner === runnerId && !freed) await (await tryLockSandbox(runtime, id))?.[Symbol.asyncDispose]();
  }
}

async function deleteBranch(checkout: Checkout, own: { branch: string; published: string | null }): Promise<void> {
  const { runtime, record, isMirrored } = checkout;
  if (isMirrored)
    runtime.caller.notify(`The branch ${own.branch} stays in ${record.userFolder}, which is on another machine.`);
  else if (await moveBranch(checkout, own, null))
    runtime.caller.notify(`The branch ${own.branch} stays, since you have it checked out or have moved it.`);
}
