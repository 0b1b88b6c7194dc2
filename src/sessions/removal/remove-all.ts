// The steps that removing sessions and removing tasks share. Nothing is changed until every target may be removed.

import { ScopeStack } from "../../core/async/scope-stack.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { busy, notFound, toFailure } from "../../core/errors.ts";
import { listWithReasons } from "../../core/text/text.ts";
import { stopBackgroundCommands } from "../../exec/commands/recover.ts";
import { checkNotInTerminal, holdSession } from "../../runs/leases.ts";
import { deleteBranches, finishPending, lockForRemoval, lockSandbox } from "../../sandbox/acquire.ts";
import { previewCheckpoint, save } from "../../sandbox/checkpoints/capture/capture.ts";
import { storeLostObjects } from "../../sandbox/checkpoints/capture/lost-objects.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { isFreeable } from "../../sandbox/folders/free.ts";
import { type Unsaved, unsavedIn } from "../../sandbox/folders/unsaved.ts";
import { unmergedIn } from "../../sandbox/merging/unmerged.ts";
import { pauseServices } from "../../sandbox/services/control.ts";
import type { SandboxRuntime, StoreRuntime } from "../../sandbox/system/runtime.ts";
import { waitForLease } from "../../sandbox/system/wait-for-lease.ts";
import { getTask } from "../../store/board/tasks.ts";
import { moveSessionToRemoved, type Removal } from "../../store/conversation/removed.ts";
import { childrenOf, getSession, listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { removalResource } from "../../store/coordination/resources.ts";
import { holdBackRoom } from "../../store/db/reserve.ts";
import type { Db } from "../../store/db/schema.ts";
import type { Store } from "../../store/store.ts";
import { learnOfMerges } from "../pull-requests/status.ts";
import { checkConsent, type RemovalConsent, type UnmergedWork } from "./consent.ts";
import { type UnreadableWork, unreadableWork } from "./unreadable.ts";

export interface RemovalTarget extends Pick<UnmergedWork, "owner" | "hint"> {
  readonly id: string;
  readonly sandboxId: string | null;
  /** All the sessions that are removed with it. */
  readonly sessions: readonly SessionRecord[];
  /** Refuses while another process uses the sandbox. */
  checkNotInUse(sandboxId: string): Promise<void>;
  /** Sets aside the target's rows other than its sessions. */
  setAside?(tx: Db, removal: Removal): Promise<void>;
}

/** A sandbox that no remaining session or task uses. */
interface SandboxToRemove {
  readonly target: RemovalTarget;
  readonly lock: SandboxLock;
  /** False if the lock was taken without finishing what was pending, so that the folder must not be saved. */
  readonly isConsistent: boolean;
  /** Set if its work cannot be compared with its repository. */
  readonly unreadable?: UnreadableWork;
}

/** Returns the ignored and skipped paths that each deleted folder held, by its target's id. */
export async function removeAll(
  runtime: SandboxRuntime,
  targets: readonly RemovalTarget[],
  consent: RemovalConsent,
): Promise<Map<string, string[]>> {
  using _room = runtime.store.releaseReserve();
  await using held = new ScopeStack();
  const isUnchecked = Boolean(consent.force) && !consent.confirmed;
  const sandboxIds = [...new Set(targets.flatMap(({ sandboxId }) => sandboxId ?? []))].sort();
  for (const id of sandboxIds) held.use(await holdMembership(runtime, id));
  const leases: Lease[] = [];
  for (const session of targets.flatMap(({ sessions }) => sessions)) {
    leases.push(held.use(await holdSession(runtime, session)));
    await checkNotInTerminal(runtime, session);
    if (!(await getSession(runtime.store.db, { id: session.id })))
      throw notFound(`${session.name} has been removed already.`, "There is nothing to do.");
  }

  const sandboxes: SandboxToRemove[] = [];
  for (const id of sandboxIds) {
    const target = targets.findLast(({ sandboxId }) => sandboxId === id);
    if (!target || (await hasOtherUsers(runtime.store.db, id, targets))) continue;
    await target.checkNotInUse(id);
    const unreadable = isUnchecked ? undefined : await unreadableWork(runtime, id);
    if (!isUnchecked && !unreadable) await learnOfMerges(runtime, id);
    const consistent = await lockSandbox(runtime, id).catch((error: unknown) => {
      if (!isUnchecked && !unreadable) throw error;
    });
    const lock = held.use(consistent ?? (await lockForRemoval(runtime, id)));
    sandboxes.push({ target, lock, isConsistent: Boolean(consistent), unreadable });
  }
  if (!isUnchecked) await saveAndCheck(sandboxes, consent);
  for (const each of sandboxes) if (isUnchecked || each.unreadable) await saveIfPossible(each);

  const dropped = new Map<string, string[]>();
  const lost: Unsaved[] = [];
  for (const { target, lock, unreadable } of sandboxes) {
    const { ignored, unsaved } = await contentsOfFolder(lock, { isSaved: !isUnchecked && !unreadable });
    dropped.set(target.id, [...new Set([...ignored, ...unsaved.map(({ path }) => path)])].sort());
    lost.push(...unsaved);
    // The branch goes first. If a crash left it without its session, it would keep the name from being used again.
    await deleteBranches(lock);
  }
  crashPoint("branch_deleted");
  await markForRemoval(runtime.store, sandboxes, async (tx) => {
    for (const lease of leases) await lease.fence(tx);
    await setAllAside(tx, targets);
    for (const { target, lock } of sandboxes)
      if (await hasOtherUsers(tx, lock.sandbox.record.id, []))
        throw busy(`A new session has joined ${target.owner} in its folder.`, "Try again.");
  });
  crashPoint("session_deleted");
  for (const { lock } of sandboxes) await finishPending(lock);
  if (lost.length > 0)
    runtime.caller.notify(
      `No undo brings these back, since no checkpoint held them: ${listWithReasons(lost, { most: 100 })}.`,
    );
  return dropped;
}

export const holdMembership = (runtime: StoreRuntime, sandboxId: string): Promise<Lease> =>
  waitForLease(runtime, removalResource(sandboxId), "removing a session");

/** The session and its subagents that have no files of their own, which would otherwise keep its folder and its branch. */
export async function withDependents(db: Db, parent: SessionRecord): Promise<SessionRecord[]> {
  const sessions = [parent];
  for (const child of await childrenOf(db, parent.id))
    if (!child.sandboxId || child.sandboxId === parent.sandboxId) sessions.push(...(await withDependents(db, child)));
  return sessions;
}

/** A shared sandbox is removed with the last of its sessions, and a task's sandbox with the task. */
async function hasOtherUsers(db: Db, sandboxId: string, targets: readonly RemovalTarget[]): Promise<boolean> {
  const leaving = new Set(targets.flatMap(({ id, sessions }) => [id, ...sessions.map((session) => session.id)]));
  const users = [...(await listSessions(db, { sandboxId })), await getTask(db, { sandboxId })];
  return users.some((user) => user && !leaving.has(user.id));
}

/** Services are only paused, so that they come back if the removal is refused. */
const stopWriters = (lock: SandboxLock) => Promise.all([stopBackgroundCommands(lock.sandbox), pauseServices(lock)]);

/** Checks twice, since background commands are stopped only once nothing else refuses, and may write until then. */
async function saveAndCheck(sandboxes: readonly SandboxToRemove[], consent: RemovalConsent): Promise<void> {
  const holdings = new Map<SandboxLock, UnmergedWork & { checkpointId: string }>();
  const readable = sandboxes.filter(({ unreadable }) => !unreadable);
  const unlisted = sandboxes.flatMap(({ target, unreadable }) => (unreadable ? { ...target, ...unreadable } : []));
  async function check(): Promise<void> {
    for (const { lock, target } of readable.filter(({ lock }) => !lock.sandbox.record.here)) {
      const checkpoint = await save(lock);
      if (holdings.get(lock)?.checkpointId === checkpoint.id) continue;
      const unmerged = await unmergedIn(lock.sandbox, checkpoint);
      holdings.set(lock, { ...target, folder: lock.sandbox.folder, unmerged, checkpointId: checkpoint.id });
    }
    checkConsent([...unlisted, ...holdings.values()], consent);
  }
  // After a confirmation the commands are stopped at once, or one that keeps writing would outdate every list.
  if (!consent.confirmed?.length) await check();
  for (const { lock } of sandboxes) await stopWriters(lock);
  await check();
  for (const { lock } of readable)
    if (isFreeable(lock.sandbox)) await storeLostObjects(lock.sandbox, await lock.checkpoint());
}

/** A forced removal continues even if the disk is full or the repository is gone. */
async function saveIfPossible({ target, lock, isConsistent }: SandboxToRemove): Promise<void> {
  const { home, caller } = lock.sandbox.runtime;
  await stopWriters(lock);
  if (!isFreeable(lock.sandbox)) return;
  const without = `An undo brings ${target.owner} back as of its last checkpoint, without any later edits by hand.`;
  if (!isConsistent) return caller.notify(without);
  try {
    using _ = holdBackRoom(home);
    await storeLostObjects(lock.sandbox, await save(lock));
  } catch (error) {
    caller.notify(`${toFailure(error).message} ${without}`);
  }
}

async function contentsOfFolder(lock: SandboxLock, { isSaved }: { isSaved: boolean }) {
  const { sandbox } = lock;
  if (!isFreeable(sandbox)) return { ignored: [], unsaved: [] };
  // If the repository is gone, neither checkpoint can be read.
  const preview = isSaved ? undefined : await previewCheckpoint(sandbox).catch(() => undefined);
  const checkpoint = preview ?? (await lock.checkpoint().catch(() => undefined));
  if (!checkpoint) return { ignored: [], unsaved: [] };
  const ignored = sandbox.checkouts.flatMap((checkout) =>
    Array.from(filesOf(checkpoint, checkout).tree.ignored(), (path) => checkout.display(path)),
  );
  return { ignored, unsaved: unsavedIn(sandbox, checkpoint) };
}

/** Marks all the sandboxes in one transaction with `write`. */
async function markForRemoval(store: Store, sandboxes: readonly SandboxToRemove[], write: (tx: Db) => Promise<void>) {
  const [first, ...rest] = sandboxes;
  if (!first) return store.transaction(write);
  await first.lock.commit({ pending: { kind: "remove" } }, (mark) =>
    markForRemoval(store, rest, async (tx) => {
      await write(tx);
      await mark(tx);
    }),
  );
}

async function setAllAside(tx: Db, targets: readonly RemovalTarget[]): Promise<void> {
  const removedAt = Date.now();
  for (const { id: groupId, sessions, setAside } of targets) {
    for (const session of sessions) await moveSessionToRemoved(tx, session, { groupId, removedAt });
    await setAside?.(tx, { groupId, removedAt });
  }
}
