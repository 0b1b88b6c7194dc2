import { crashPoint } from "../../core/crash-point.ts";
import { OffshootError, toFailure } from "../../core/errors.ts";
import { listSome } from "../../core/text.ts";
import { lockLandings, lockSandbox } from "../../sandbox/acquire.ts";
import { type Checkpoint, draftOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { pin } from "../../sandbox/git/pins.ts";
import { userCommit } from "../../sandbox/merging/commits.ts";
import { endLandings, land, survey } from "../../sandbox/merging/land.ts";
import { isAncestor, mergeTrees, sidesOf } from "../../sandbox/merging/merge-trees.ts";
import type { Landing } from "../../store/files/sandboxes.ts";
import type { SessionRecord } from "../../store/sessions.ts";
import { noteMerged } from "../../store/task-sessions.ts";
import { recordEditsByHand } from "../edits-by-hand.ts";
import { sandboxIdOf } from "../find.ts";
import { holdWithFiles } from "../leases.ts";
import type { Runtime } from "../runtime.ts";
import {
  checkMessage,
  commitFor,
  committing,
  moveTo,
  naming,
  type Owner,
  ownerOf,
  type SavedWork,
  saveWork,
  targetOf,
} from "./branches.ts";

export interface MergeOptions {
  /** Instead of the branch that the session started from. */
  readonly into?: string;
  readonly squash?: boolean;
  /** False leaves the work staged in the user's checkout. */
  readonly commit?: boolean;
  readonly message?: string;
}

export interface MergeResult {
  /** Null if nothing was committed: there was nothing to merge, or it was only staged. Of several, the first. */
  readonly commit: string | null;
  readonly files: readonly string[];
  readonly into: string;
}

/** What a merge did with one checkout's work. */
export interface Merged extends MergeResult {
  readonly dir: string;
}

/** Lands the session's work on the user's branches. */
export async function mergeSession(
  runtime: Runtime,
  session: SessionRecord,
  options: MergeOptions = {},
): Promise<MergeResult> {
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const all = await mergeSandbox(ownerOf(runtime, session), lock, options);
  await recordEditsByHand(lock, { session, lease });
  const landed = all.filter(({ files }) => files.length > 0);
  return {
    commit: landed[0]?.commit ?? null,
    files: landed.flatMap(({ files }) => files),
    into: naming((landed.length > 0 ? landed : all).map(({ into }) => into)),
  };
}

/** One checkout's part of a merge. With nothing to land, `from` and `to` are the same. */
interface Plan extends Landing {
  readonly work: SavedWork;
  /** The commit that holds the work. */
  readonly head: string;
  readonly files: readonly string[];
}

/** All is worked out first, for every checkout, so a refusal changes no repository. */
export async function mergeSandbox(owner: Owner, lock: SandboxLock, options: MergeOptions): Promise<Merged[]> {
  checkMessage(options.message);
  const works = await saveWork(owner, lock);
  // In one order for everyone, or two merges could each wait for a repository that the other has.
  const byRepository = new Map(works.map(({ checkout }) => [checkout.record.repository.id, checkout]));
  await using landings = new Held();
  for (const [, checkout] of [...byRepository].sort(([a], [b]) => (a < b ? -1 : 1)))
    landings.add(await lockLandings(checkout));

  const plans: Plan[] = [];
  for (const work of works) plans.push(await planMerge(owner, lock, work, options, plans));
  const due = plans.filter(hasWork);
  await moveTo(
    lock,
    due.flatMap(({ work, head }) => committing(work, head)),
  );
  for (const plan of due) await pinLanding(plan);
  crashPoint("merge_committed");
  if (due.length > 0) await landOnce(lock, due);
  else if (options.commit !== false) await noteMerged(lock.sandbox.host.store.db, lock.sandbox.record.id);
  return plans.map((plan) => ({
    dir: plan.work.checkout.record.dir,
    commit: hasWork(plan) && !plan.uncommitted ? plan.to : null,
    files: plan.files,
    into: plan.branch,
  }));
}

class Held extends Set<AsyncDisposable> {
  async [Symbol.asyncDispose](): Promise<void> {
    for (const lease of this) await lease[Symbol.asyncDispose]();
  }
}

const hasWork = ({ files }: Plan) => files.length > 0;

const pinLanding = ({ work, from, to, head }: Plan) =>
  pin(work.checkout, to, work.committed ? [from, head] : [from, ...work.parents]);

async function planMerge(
  owner: Owner,
  { sandbox }: SandboxLock,
  work: SavedWork,
  options: MergeOptions,
  earlier: readonly Plan[],
): Promise<Plan> {
  const { checkout, files } = work;
  const uncommitted = options.commit === false;
  const { branch, tip } = await targetOf(owner, checkout, "merge", options.into);
  // Two branches of one repository may both go to this one. Then each builds on the one before it.
  const before = earlier
    .filter(hasWork)
    .findLast(
      (plan) => plan.branch === branch && plan.work.checkout.record.repository.id === checkout.record.repository.id,
    );
  if (before) await pinLanding(before);
  const from = before?.to ?? tip;

  const head = await commitFor(owner, work, options.message);
  const sides = await sidesOf(checkout, files.state, { work: head, target: from });
  const { tree, conflicts } = await mergeTrees(checkout, sides);
  if (conflicts.length > 0) {
    const paths = listSome(
      conflicts.map((path) => checkout.display(path)),
      50,
    );
    const rival = before?.work.checkout.record.dir;
    throw new OffshootError(
      "conflict",
      `${owner.name} conflicts with ${branch}${rival ? `, once that has the work in ${rival},` : ""} in ${paths}. Nothing was changed.`,
      rival
        ? `Make the two checkouts agree there; or, if ${branch} has moved on, run 'offshoot sync ${owner.sessionName}'. Then merge again.`
        : `Bring ${branch} into the session with 'offshoot sync ${owner.sessionName}${options.into ? ` --from ${branch}` : ""}', settle the conflicts there, then merge again.`,
    );
  }
  const { changes } = await survey(sandbox, checkout, { branch, from, to: tree, uncommitted });
  if (before && uncommitted && changes.length > 0) {
    const message = `Two checkouts have work for ${branch}, and only one can be staged there.`;
    throw new OffshootError("refused", message, "Leave out --no-commit.");
  }

  const commitToLand = async () => {
    if (changes.length === 0) return from;
    if (options.squash || uncommitted) {
      const subject = options.message ?? (await owner.subject(work, files.state.landed?.commit));
      return userCommit(checkout, tree, [from], subject);
    }
    if (tree === work.tree && (await isAncestor(checkout, from, head))) return head;
    return userCommit(
      checkout,
      tree,
      [from, head],
      options.message ?? `Merge ${checkout.record.branch} into ${branch}`,
    );
  };
  const landing = { position: checkout.position, branch, from, to: await commitToLand(), uncommitted };
  return { ...landing, work, head, files: changes.map(({ path }) => checkout.display(path)) };
}

/** Records all that is being landed before any of it is, so that the next holder of the lock can finish it after a crash. */
async function landOnce(lock: SandboxLock, plans: readonly Plan[]): Promise<void> {
  const [first, ...others] = plans.map(({ position, branch, from, to, uncommitted }) => ({
    position,
    branch,
    from,
    to,
    uncommitted,
  }));
  if (!first) return;
  const before = await lock.checkpoint();
  await lock.commit({ draft: draftOf(before, withLanded(before, plans)), pending: { kind: "land", ...first, others } });
  crashPoint("merge_recorded");
  for (const [index, plan] of plans.entries()) {
    try {
      await land(lock.sandbox, plan.work.checkout, plan);
    } catch (error) {
      const made = plans.slice(0, index);
      await lock.commit({ draft: draftOf(await lock.checkpoint(), withLanded(before, made)), pending: null });
      throw made.length === 0 ? error : partlyMerged(made, error);
    }
    crashPoint("merge_landed");
  }
  await endLandings(lock, first);
}

/** What was only staged may yet be thrown away, so it still counts as unmerged. */
const withLanded = ({ checkouts }: Checkpoint, plans: readonly Plan[]) =>
  checkouts.map((files, position) => {
    const plan = plans.find((each) => each.position === position && !each.uncommitted);
    return plan ? { ...files, state: { ...files.state, landed: { commit: plan.head, as: plan.to } } } : files;
  });

/** A repository has changed between the check and the landing. */
function partlyMerged(made: readonly Plan[], cause: unknown): OffshootError {
  const { code, message, hint } = toFailure(cause);
  const dirs = made.map(({ work }) => work.checkout.record.dir).join(", ");
  return new OffshootError(code, `Only the work in ${dirs} was merged. As for the rest: ${message}`, hint, { cause });
}
