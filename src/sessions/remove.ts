import { crashPoint } from "../core/crash-point.ts";
import { OffshootError } from "../core/errors.ts";
import { listSome } from "../core/text.ts";
import { finishPending, lockForRemoval, lockSandbox, withdrawBranches } from "../sandbox/acquire.ts";
import { look, save } from "../sandbox/checkpoints/capture.ts";
import { filesOf } from "../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../sandbox/checkpoints/lock.ts";
import { stopBackgroundCommands } from "../sandbox/commands/background.ts";
import { describeUnsaved, unsavedIn } from "../sandbox/folders/unsaved.ts";
import { unmergedIn } from "../sandbox/merging/unmerged.ts";
import { getIntent } from "../store/intents.ts";
import { pruneThreads } from "../store/prune-threads.ts";
import { pruneRaces } from "../store/races.ts";
import type { Db } from "../store/schema.ts";
import { childrenOf, deleteSession, getSession, listSessions, type SessionRecord } from "../store/sessions.ts";
import { getTask } from "../store/tasks.ts";
import { forgetUnusedAgent } from "../store/uploads.ts";
import { checkNotInUse } from "./archive.ts";
import { holdSession } from "./leases.ts";
import type { Runtime } from "./runtime.ts";

export interface Removed {
  readonly id: string;
  readonly name: string;
  readonly removed: true;
  /** The ignored paths that went with its folder, and the skipped data if it was forced. */
  readonly dropped: readonly string[];
}

/**
 * Deletes a session, its folder, its branch, and those of its subagents that have no files of their own.
 * Its forks keep the entries and checkpoints that they inherit.
 */
export async function removeSession(
  runtime: Runtime,
  session: SessionRecord,
  { force = false } = {},
): Promise<Removed> {
  const { id, name, sandboxId } = session;
  using _room = runtime.store.releaseReserve();
  if (!force) await checkNotAwaited(runtime, session);
  await using lease = await holdSession(runtime, session);
  const dependents = await dependentsOf(runtime, session);
  const going = new Set([id, ...dependents.map((each) => each.id)]);
  for (const dependent of dependents) await (await holdSession(runtime, dependent))[Symbol.asyncDispose]();
  const forget = (write?: (tx: Db) => Promise<void>) =>
    runtime.store.transaction(async (tx) => {
      await lease.fence(tx);
      for (const each of going) await deleteSession(tx, each);
      await pruneThreads(tx);
      await pruneRaces(tx);
      await forgetUnusedAgent(tx, session.settings.agent);
      await write?.(tx);
    });
  // A sandbox that is shared goes with the last of its sessions, and a task's with the task.
  const { db } = runtime.store;
  if (
    !sandboxId ||
    (await listSessions(db, { sandboxId })).some((other) => !going.has(other.id)) ||
    (await getTask(db, { sandboxId }))
  ) {
    await forget();
    return { id, name, removed: true, dropped: [] };
  }

  await checkNotInUse(runtime, session, sandboxId);
  await using lock = await (force ? lockForRemoval : lockSandbox)(runtime, sandboxId);
  await stopBackgroundCommands(lock.sandbox);
  if (!force && !lock.sandbox.record.here) {
    const hint = `Look at it with 'offshoot diff ${name}', then merge it, or give it up with 'offshoot rm ${name} --force'.`;
    await checkNothingUnmerged(lock, name, hint);
  }
  const dropped = await droppedPaths(lock, { force });
  // The branch goes first. Were a crash to leave it without its session, it would keep the name from being used again.
  await withdrawBranches(lock);
  crashPoint("branch_deleted");
  await lock.commit({ pending: { kind: "remove" } }, forget);
  crashPoint("session_deleted");
  await finishPending(lock);
  return { id, name, removed: true, dropped };
}

/** Left behind, they would keep the folder and the branch, and the check for unmerged work would never be made. */
async function dependentsOf(runtime: Runtime, parent: SessionRecord): Promise<SessionRecord[]> {
  const dependents: SessionRecord[] = [];
  for (const child of await childrenOf(runtime.store.db, parent.id)) {
    if (child.sandboxId && child.sandboxId !== parent.sandboxId) continue;
    dependents.push(child, ...(await dependentsOf(runtime, child)));
  }
  return dependents;
}

/** A parent that finds its subagent gone starts another, which would do the work a second time. */
async function checkNotAwaited({ store: { db } }: Runtime, { name, parent: link }: SessionRecord): Promise<void> {
  const parent = link && (await getIntent(db, link.callKey)) && (await getSession(db, { id: link.sessionId }));
  if (!parent) return;
  const message = `${name} is a subagent of ${parent.name}, which has not had its answer yet.`;
  throw new OffshootError("refused", message, `End that run first, with 'offshoot stop ${parent.name}'.`);
}

/** `hint` says how to keep the work, or give it up. It does not hold for a skipped file. */
export async function checkNothingUnmerged(lock: SandboxLock, name: string, hint: string): Promise<void> {
  const checkpoint = await save(lock);
  const unsaved = unsavedIn(lock.sandbox, checkpoint);
  const unmerged = [...new Set((await unmergedIn(lock.sandbox, checkpoint)).map(({ name }) => name))];
  if (unmerged.length === 0) return;
  const message = `${name} holds unmerged work: ${listSome(unmerged)}.`;
  const skipped = unsaved.map(describeUnsaved);
  if (skipped.length === 0) throw new OffshootError("refused", message, hint);
  const rescue = `No checkpoint or merge takes ${listSome(skipped)}: move that out of ${lock.sandbox.folder}`;
  const rest = unmerged.length > skipped.length ? `. The rest can be kept. ${hint}` : ", or force the removal.";
  throw new OffshootError("refused", message, rescue + rest);
}

/** The ignored paths and the skipped data that will go with the folder. Unless forced, it has just been saved. */
export async function droppedPaths(lock: SandboxLock, { force }: { force: boolean }): Promise<string[]> {
  const { hasFolder, record, checkouts } = lock.sandbox;
  if (!hasFolder || record.here) return [];
  // A removal that is forced goes on even where the repository is gone, and neither of these can be read.
  const now = force ? await look(lock.sandbox).catch(() => undefined) : undefined;
  const checkpoint = now ?? (await lock.checkpoint().catch(() => undefined));
  if (!checkpoint) return [];
  const paths = checkouts.flatMap((checkout) => {
    return Array.from(filesOf(checkpoint, checkout).tree.ignored(), (path) => checkout.display(path));
  });
  return [...new Set([...paths, ...unsavedIn(lock.sandbox, checkpoint).map(({ path }) => path)])].sort();
}

export function noteDropped({ notify }: Runtime, dropped: readonly string[]): void {
  if (dropped.length > 0) notify(`These paths went with the folder, and are in no checkpoint: ${listSome(dropped)}.`);
}
