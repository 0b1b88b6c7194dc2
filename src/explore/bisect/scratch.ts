// A sandbox that belongs to no session, has no branch, and lasts as long as its lock is held.
import { join } from "node:path";
import { newId } from "../../core/ids.ts";
import { finishPending } from "../../sandbox/acquire.ts";
import { type Checkpoint, draftOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { SandboxLock, storeDraft } from "../../sandbox/checkpoints/lock.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { planFork } from "../../sandbox/create.ts";
import { groups } from "../../sandbox/system/location.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { sandboxResource } from "../../store/coordination/resources.ts";
import { getSandbox, insertSandbox, listSandboxes } from "../../store/files/sandboxes.ts";

/** Loads a checkpoint of `source` with HEAD detached, as `git bisect` has it. */
export async function detached(source: Sandbox, checkpointId: string): Promise<Checkpoint> {
  const { id, checkouts } = await loadCheckpoint(source, checkpointId);
  return { id, checkouts: checkouts.map(({ tree, state }) => ({ tree, state: { ...state, ref: null } })) };
}

/** Creates a scratch sandbox from a checkpoint of `source`, as a fork does. Disposal deletes it. */
export async function makeScratch(runtime: SandboxRuntime, source: Sandbox, checkpointId: string) {
  await clearScratch(runtime);
  const id = newId();
  const lease = (await runtime.store.leases.tryAcquire(sandboxResource(id))) as Lease; // Nobody else knows of it.
  const draft = draftOf(await loadCheckpoint(source, checkpointId), (await detached(source, checkpointId)).checkouts);
  const fork = planFork(source, draft.checkpoint.id, { id, folder: join(groups.scratch, id), branch: "" }).record;
  const record = { ...fork, checkouts: fork.checkouts.map((checkout) => ({ ...checkout, branch: null })) };
  await runtime.store.transaction(async (tx) => {
    await storeDraft(tx, draft);
    await insertSandbox(tx, record);
  });
  const lock = new SandboxLock(new Sandbox(runtime, record), lease);
  return { lock, [Symbol.asyncDispose]: () => remove(lock) };
}

/** Deletes the scratch sandboxes whose process was killed. */
export async function clearScratch(runtime: SandboxRuntime): Promise<void> {
  const { db, leases } = runtime.store;
  for (const { id, folder } of await listSandboxes(db)) {
    await using lease = folder === join(groups.scratch, id) ? await leases.tryAcquire(sandboxResource(id)) : undefined;
    const record = lease && (await getSandbox(db, id));
    if (lease && record) await remove(new SandboxLock(new Sandbox(runtime, record), lease));
  }
}

async function remove(held: SandboxLock): Promise<void> {
  await using lock = held;
  await lock.commit({ pending: { kind: "remove" } });
  await finishPending(lock);
}
