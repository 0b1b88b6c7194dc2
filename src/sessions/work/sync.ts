import { listSome } from "../../core/text.ts";
import { Journal } from "../../run/journal.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import { treeChanges } from "../../sandbox/checkpoints/git-tree.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { bringIn } from "../../sandbox/merging/bring-in.ts";
import { scratchCommit, userCommit } from "../../sandbox/merging/commits.ts";
import { isAncestor, mergeTrees, sidesOf } from "../../sandbox/merging/merge-trees.ts";
import { BlobBatch } from "../../store/files/batch.ts";
import type { SessionRecord } from "../../store/sessions.ts";
import { recordEditsByHand } from "../edits-by-hand.ts";
import { sandboxIdOf } from "../find.ts";
import { holdWithFiles } from "../leases.ts";
import type { Runtime } from "../runtime.ts";
import {
  commitFor,
  committedAs,
  committing,
  type Move,
  moveTo,
  naming,
  type Owner,
  ownerOf,
  type SavedWork,
  saveWork,
  targetOf,
} from "./branches.ts";

export interface SyncResult {
  readonly from: string;
  /** The HEAD of the session's first checkout. With conflicts, the merge is still in progress on top of it. */
  readonly commit: string;
  readonly files: readonly string[];
  readonly conflicts: readonly string[];
}

/** Commits the session's work, merges a branch into it, and tells the model. Conflicts stay in the files. */
export async function syncSession(runtime: Runtime, session: SessionRecord, from?: string): Promise<SyncResult> {
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  // Its note must name files that can be gone back to, and git's first checkout is part of those.
  if (filesOf(await lock.checkpoint(), lock.sandbox.main).state.fresh) await ensureFolder(lock);
  const owner = ownerOf(runtime, session);
  const blobs = new BlobBatch(runtime.store);
  const plans: Plan[] = [];
  for (const work of await saveWork(owner, lock)) plans.push(await planSync(owner, work, from, blobs));
  const behind = plans.filter(({ isBehind }) => isBehind);
  const result = {
    from: naming((behind.length > 0 ? behind : plans).map((plan) => plan.from)),
    commit: plans[0]?.commit ?? "",
    files: plans.flatMap(({ files }) => files),
    conflicts: plans.flatMap(({ conflicts }) => conflicts),
  };
  const moves = plans.flatMap((plan) => plan.moves);
  if (behind.length === 0) {
    await moveTo(lock, moves);
    return result;
  }

  await recordEditsByHand(lock, { session, lease });
  const journal = await Journal.open(runtime.store, session.id, lease);
  const note = { kind: "note", runId: null, text: noteOf(result), changed: result.files } as const;
  await moveTo(lock, moves, { blobs: blobs.waiting, transact: (write) => journal.append([note], { write }) });
  return result;
}

/** What a sync would do to one checkout. */
interface Plan extends SyncResult {
  readonly isBehind: boolean;
  readonly moves: readonly Move[];
}

async function planSync(owner: Owner, work: SavedWork, from: string | undefined, blobs: BlobBatch): Promise<Plan> {
  const { checkout } = work;
  const { branch, tip } = await targetOf(owner, checkout, "sync", from);
  const head = await commitFor(owner, work);
  if (await isAncestor(checkout, tip, head))
    return { from: branch, commit: head, files: [], conflicts: [], isBehind: false, moves: committing(work, head) };

  const committed = committedAs(work.files, head);
  const { tree, conflicts } = await mergeTrees(
    checkout,
    await sidesOf(checkout, committed.state, { work: head, target: tip }),
  );
  const message = `Merge ${branch} into ${checkout.record.branch}`;
  const outcome = async () => {
    if (conflicts.length > 0)
      return { conflicts, merging: { head: tip, message, result: await scratchCommit(checkout, tree, [head]) } };
    return {
      head: (await isAncestor(checkout, head, tip)) ? tip : await userCommit(checkout, tree, [head, tip], message),
    };
  };
  // From here on the merge base lies past any earlier squash, so git can do without the record of it.
  const { landed } = committed.state;
  const keptLanded = landed && (await isAncestor(checkout, landed.as, tip)) ? undefined : landed;
  const state = { ...committed.state, landed: keptLanded, ...(await outcome()) };
  const next = await bringIn(checkout, { ...committed, state }, { from: work.tree, to: tree }, blobs);
  return {
    from: branch,
    commit: state.head ?? head,
    files: (await treeChanges(checkout.objects, work.tree, tree)).map(({ path }) => checkout.display(path)),
    conflicts: conflicts.map((path) => checkout.display(path)),
    isBehind: true,
    moves: [{ work, next }],
  };
}

function noteOf({ from, files, conflicts }: SyncResult): string {
  const merged = `The user merged the branch ${from} into your work. It changed ${listSome(files, 30) || "no files"}.`;
  if (conflicts.length === 0) return merged;
  return (
    `${merged}\nThere are conflicts in ${listSome(conflicts, 100)}. Between the conflict markers, your side comes first and ` +
    `that of ${from} second. Edit each file to what it should be and remove the markers; there is no need to commit. ` +
    "A listed file that has no markers is binary, or was deleted on one side: decide what should be there."
  );
}
