import { listSome } from "../../core/text/text.ts";
import { Journal } from "../../loop/journal.ts";
import { holdWithFiles } from "../../runs/leases.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { BlobBatch } from "../../store/files/batch.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";
import type { SyncTarget } from "../remotes/sync-target.ts";
import { applyUpdates, checkPulled, listBranches, targetOf } from "./branches.ts";
import { type GateOptions, passGate } from "./gate.ts";
import { type Owner, ownerOf } from "./owner.ts";
import { planSync, type SyncPlan } from "./plan-sync.ts";

export interface SyncOptions extends GateOptions {
  /** The branch to sync from, instead of the one that the session started from. One such as `origin/main` is fetched. */
  readonly from?: string;
}

export interface SyncResult {
  readonly from: string;
  /** The HEAD of the session's first checkout. With conflicts, the merge is still in progress on top of it. */
  readonly commit: string;
  readonly files: readonly string[];
  readonly conflicts: readonly string[];
}

/** A session whose lease this process has, and whose name its work goes by. */
export interface HeldSession {
  readonly session: SessionRecord;
  readonly lease: Lease;
  readonly owner: Owner;
}

/** Commits the session's work, merges a branch into it, and tells the model. Conflicts stay in the files. */
export async function syncSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: SyncOptions = {},
): Promise<SyncResult> {
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const owner = ownerOf(session);
  const targets: Promise<SyncTarget>[] = [];
  // The gate asks again after hooks, and a remote's branch is to be fetched only once.
  const findTarget = (checkout: Checkout) =>
    (targets[checkout.position] ??= targetOf(owner, checkout, "sync", options.from, options.signal));
  return await syncHeld({ session, lease, owner }, lock, options, { findTarget });
}

interface SyncRules {
  /** A checkout that has no target is left as it is. */
  findTarget(checkout: Checkout): Promise<SyncTarget | undefined>;
  /** Refuses a plan before anything has changed. */
  checkPlan?(plan: SyncPlan): void;
}

export async function syncHeld(
  { session, lease, owner }: HeldSession,
  lock: SandboxLock,
  options: GateOptions,
  { findTarget, checkPlan }: SyncRules,
): Promise<SyncResult> {
  const { runtime } = lock.sandbox;
  // The note's checkpoint must be one that a rewind can return to, which needs git's first checkout.
  if (filesOf(await lock.checkpoint(), lock.sandbox.main).state.fresh) await ensureFolder(lock);
  const blobs = new BlobBatch(runtime.store);
  const plans: SyncPlan[] = [];
  for (const work of await passGate(owner, lock, options, findTarget)) {
    const target = await findTarget(work.checkout);
    if (!target) continue;
    await checkPulled(owner, work, target);
    plans.push(await planSync(work, target, blobs));
  }
  for (const plan of plans) checkPlan?.(plan);
  const behind = plans.filter(({ isBehind }) => isBehind);
  const result = {
    from: listBranches((behind.length > 0 ? behind : plans).map((plan) => plan.from)),
    commit: plans[0]?.commit ?? "",
    files: plans.flatMap(({ files }) => files),
    conflicts: plans.flatMap(({ conflicts }) => conflicts),
  };
  const updates = plans.flatMap((plan) => plan.updates);
  if (behind.length === 0) {
    await applyUpdates(lock, updates);
    return result;
  }

  await recordEditsByHand(lock, { session, lease });
  const journal = await Journal.open(runtime.store, session.id, lease);
  const tip = behind.length === 1 ? behind[0]?.tip.slice(0, 12) : undefined;
  const note = { kind: "note", runId: null, text: noteOf(result, tip), changed: result.files } as const;
  await applyUpdates(lock, updates, { blobs: blobs.waiting, transact: (write) => journal.append([note], { write }) });
  return result;
}

function noteOf({ from, files, conflicts }: SyncResult, tip = "THEIR_COMMIT"): string {
  const merged = `The user merged the branch ${from} into your work. It changed ${listSome(files, 30) || "no files"}.`;
  if (conflicts.length === 0) return merged;
  return (
    `${merged}\nThere are conflicts in ${listSome(conflicts, 100)}. Between the conflict markers, your side comes first and ` +
    `that of ${from} second. Edit each file to what it should be and remove the markers; there is no need to commit. ` +
    `A listed file that has no markers is binary, or was deleted or renamed on one side. Replace or delete it; 'git checkout ${tip} -- PATH' takes theirs. ` +
    "If it is right as it stands, say so: only the user can confirm that."
  );
}
