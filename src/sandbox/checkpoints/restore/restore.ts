import { crashPoint } from "../../../core/crash-point.ts";
import { type Author, childOf, type Skipped, type TimeSpan, toBytePath } from "../../../core/files.ts";
import type { PendingRestore, RestoreScope } from "../../../store/files/sandboxes.ts";
import type { Checkout } from "../../git/checkout.ts";
import { ensureGitDir } from "../../git/git-dir.ts";
import { applicableChanges, removeLocal, writeLocal } from "../../local/apply.ts";
import { LocalObjects } from "../../local/objects.ts";
import { pruneCaches } from "../../local/prune-caches.ts";
import { statInside } from "../../system/disk.ts";
import { areaOf, cachesSeenIn } from "../areas.ts";
import { capture } from "../capture/capture.ts";
import { type Checkpoint, type Draft, draftOf, type Files, filesOf, loadCheckpoint } from "../checkpoint.ts";
import { restoreGitState } from "../git/git-state.ts";
import type { SandboxLock, Transact } from "../lock.ts";
import { markUnwritten, withUnwritten } from "../skipped.ts";
import { restoreNested } from "./nested.ts";
import { localChangesOf, type RestorePlan } from "./plan.ts";
import { applyFiles } from "./work-files.ts";

export interface RestoreOptions {
  /** For each checkout, what to leave alone. */
  readonly scopes?: readonly RestoreScope[];
  /** Cache files that were written during these times are deleted. */
  readonly undone?: readonly TimeSpan[];
  /** Whether the draft is a whole earlier checkpoint, so that the restored folder needs no scan. */
  readonly isExact?: boolean;
  readonly transact?: Transact;
}

/**
 * Makes `draft` the sandbox's checkpoint, then updates its folder, git state and branch. The caller must have just
 * saved the folder. Returns the paths, relative to the sandbox's folder, that could not be restored.
 */
export async function restore(lock: SandboxLock, draft: Draft, options: RestoreOptions = {}): Promise<Skipped[]> {
  const { record, checkouts } = lock.sandbox;
  const { scopes, undone } = options;
  const caches = undone && { paths: checkouts.map(cachesSeenIn), undone };
  const pending = { kind: "restore", from: record.checkpointId, scopes, caches } as const;
  await lock.commit({ draft, pending }, options.transact);
  crashPoint("restore_recorded");
  return finishRestore(lock, pending, { author: draft.record.author, isExact: options.isExact });
}

/** As `restore`, with a plan for each checkout of `now`. */
export function restorePlans(
  lock: SandboxLock,
  now: Checkpoint,
  plans: readonly RestorePlan[],
  { author, ...options }: Pick<RestoreOptions, "undone" | "transact"> & { author?: Author },
): Promise<Skipped[]> {
  const [checkouts, scopes] = [plans.map(({ files }) => files), plans.map(({ scope }) => scope)];
  const isExact = plans.every((plan) => plan.isExact);
  return restore(lock, draftOf(now, checkouts, { author }), { ...options, scopes, isExact });
}

/** The default `author` is unknown, since after a crash anybody may have changed the folder. */
export async function finishRestore(
  lock: SandboxLock,
  { from: fromId, scopes, caches }: PendingRestore,
  { author = "unknown", isExact = false }: { author?: Author; isExact?: boolean } = {},
): Promise<Skipped[]> {
  const { sandbox } = lock;
  const [from, to] = [await loadCheckpoint(sandbox, fromId), await lock.checkpoint()];
  const left: Skipped[][] = [];
  for (const checkout of sandbox.hasFolder ? sandbox.checkouts : []) {
    const { folder, position } = checkout;
    await pruneCaches(folder, caches?.paths[position] ?? [], caches?.undone ?? []);
    left.push(await restoreCheckout(checkout, filesOf(from, checkout), filesOf(to, checkout), scopes?.[position]));
  }
  // The git directory outlives a freed folder, and shows which branches and stashes a removal would lose.
  for (const checkout of sandbox.record.written?.freed && !sandbox.isElsewhere ? sandbox.checkouts : []) {
    const files = filesOf(to, checkout);
    await ensureGitDir(checkout, files.state);
    await restoreGitState(checkout, checkout.stateFolder, files);
  }
  crashPoint("restore_applied");

  if (isExact && left.flat().length === 0) {
    await lock.commit({ pending: null });
    return [];
  }

  // A local root that another machine has must stay in the checkpoint, though this folder lacks it.
  const lacking = sandbox.checkouts.map(({ folder, position }) =>
    (left[position] ?? []).filter(({ path, local }) => local && !statInside(folder, path)),
  );
  if (lacking.flat().length > 0) {
    const marked = to.checkouts.map((files, position) => withUnwritten(files, lacking[position] ?? []));
    await lock.commit({ draft: draftOf(to, marked) });
  }
  // The folder may differ from the plan, and the checkpoint must record what is really there.
  const parent = await lock.checkpoint();
  let draft = await capture(lock, { author });
  if (left.flat().some(({ local }) => !local)) {
    const found = (draft?.checkpoint ?? parent).checkouts;
    const checkouts = found.map((files, position) => markUnwritten(files, left[position]));
    draft = draftOf(parent, checkouts, { blobs: draft?.blobs, author });
  }
  await lock.commit({ draft, pending: null });
  return sandbox.checkouts.flatMap(({ position, record }) =>
    (left[position] ?? []).map((each) => ({ ...each, path: childOf(toBytePath(record.dir), each.path) })),
  );
}

async function restoreCheckout(checkout: Checkout, from: Files, to: Files, scope?: RestoreScope): Promise<Skipped[]> {
  const { folder, runtime, here } = checkout;
  await ensureGitDir(checkout, to.state);
  const [area, objects] = [await areaOf(checkout, folder), await LocalObjects.open(runtime)];
  const planned = await localChangesOf(objects, { from, to, scope }, { withNested: !here });
  const { changes, left } = applicableChanges(area, objects, planned);

  // A path can change its class, so local files are removed before work files are applied, and written afterwards.
  left.push(...(await removeLocal(area, objects, changes)));
  left.push(...(await applyFiles(checkout, folder, from, to)));
  crashPoint("restore_work_written");
  left.push(...(await writeLocal(area, objects, changes)));
  crashPoint("restore_local_written");
  await restoreGitState(checkout, folder, to);
  if (!here) left.push(...(await restoreNested(checkout, folder, to.tree, from.tree)));
  return left;
}
