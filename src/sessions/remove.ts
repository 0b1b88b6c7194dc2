import { crashPoint } from "../core/crash-point.ts";
import { OffshootError } from "../core/errors.ts";
import { listSome } from "../core/text.ts";
import { finishPending, lockForRemoval, lockSandbox } from "../sandbox/acquire.ts";
import { save } from "../sandbox/checkpoints/capture.ts";
import { filesOf } from "../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../sandbox/lock.ts";
import { unmergedWork } from "../sandbox/merging/unmerged.ts";
import { pruneThreads } from "../store/garbage.ts";
import type { Db } from "../store/schema.ts";
import { deleteSession, type SessionRecord } from "../store/sessions.ts";
import { checkNotInUse } from "./archive.ts";
import { holdSession } from "./hold.ts";
import type { Runtime } from "./runtime.ts";

export interface Removed {
  readonly id: string;
  readonly name: string;
  readonly removed: true;
  /** The ignored paths that went with its folder. */
  readonly dropped: readonly string[];
}

/** Deletes a session, its folder and its branch. Its forks keep the entries and checkpoints that they inherit. */
export async function removeSession(
  runtime: Runtime,
  session: SessionRecord,
  { force = false } = {},
): Promise<Removed> {
  const { id, name, sandboxId } = session;
  await using lease = await holdSession(runtime, session);
  const forget = (write?: (tx: Db) => Promise<void>) =>
    runtime.store.transaction(async (tx) => {
      await lease.fence(tx);
      await deleteSession(tx, id);
      await pruneThreads(tx);
      await write?.(tx);
    });
  if (!sandboxId) {
    await forget();
    return { id, name, removed: true, dropped: [] };
  }

  await checkNotInUse(runtime, session, sandboxId);
  await using lock = await (force ? lockForRemoval : lockSandbox)(runtime, sandboxId);
  await runtime.commands.endBackground(sandboxId);
  const dropped = force || lock.sandbox.record.here ? [] : await checkNothingUnmerged(lock, name);
  await lock.commit({ pending: { kind: "remove" } }, forget);
  crashPoint("session_deleted");
  await finishPending(lock);
  return { id, name, removed: true, dropped };
}

/** Returns the ignored paths that will go with the folder. */
async function checkNothingUnmerged(lock: SandboxLock, name: string): Promise<string[]> {
  const checkpoint = await save(lock);
  const ignored: string[] = [];
  for (const checkout of lock.sandbox.checkouts) {
    const files = filesOf(checkpoint, checkout);
    const unmerged = await unmergedWork(checkout, files);
    if (unmerged.length > 0) {
      const hint = `Look at it with 'offshoot diff ${name}', then merge it, or give it up with 'offshoot rm ${name} --force'.`;
      throw new OffshootError("refused", `${name} holds unmerged work: ${listSome(unmerged)}.`, hint);
    }
    const paths = new Set([...files.tree.ignored(), ...(files.state.private ?? []).map(([path]) => path)]);
    if (lock.sandbox.hasFolder) ignored.push(...[...paths].map((path) => checkout.display(path)));
  }
  return ignored.sort();
}
