import { listSome } from "../../core/text/text.ts";
import { Journal } from "../../loop/journal.ts";
import { holdWithFiles } from "../../runs/leases.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { BlobBatch } from "../../store/files/batch.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";
import { applyUpdates, listBranches, targetOf } from "./branches.ts";
import { type GateOptions, passGate } from "./gate.ts";
import { ownerOf } from "./owner.ts";
import { planSync, type SyncPlan } from "./plan-sync.ts";

export interface SyncOptions extends GateOptions {
  /** The branch to sync from, instead of the one that the session started from. */
  readonly from?: string;
}

export interface SyncResult {
  readonly from: string;
  /** The HEAD of the session's first checkout. With conflicts, the merge is still in progress on top of it. */
  readonly commit: string;
  readonly files: readonly string[];
  readonly conflicts: readonly string[];
}

/** Commits the session's work, merges a branch into it, and tells the model. Conflicts stay in the files. */
export async function syncSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: SyncOptions = {},
): Promise<SyncResult> {
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  // The note's checkpoint must be one that a rewind can return to, which needs git's first checkout.
  if (filesOf(await lock.checkpoint(), lock.sandbox.main).state.fresh) await ensureFolder(lock);
  const owner = ownerOf(session);
  const blobs = new BlobBatch(runtime.store);
  const findTarget = (checkout: Checkout) => targetOf(owner, checkout, "sync", options.from);
  const plans: SyncPlan[] = [];
  for (const work of await passGate(owner, lock, options, findTarget))
    plans.push(await planSync(work, await findTarget(work.checkout), blobs));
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
