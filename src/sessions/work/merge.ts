import { ScopeStack } from "../../core/async/scope-stack.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { OffshootError, phrasesOf, refused, toFailure } from "../../core/errors.ts";
import { inheritedBy } from "../../core/files.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { holdWithFiles } from "../../runs/leases.ts";
import { lockLandings, lockSandbox } from "../../sandbox/acquire.ts";
import { type Checkpoint, draftOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { differingPaths } from "../../sandbox/git/trees.ts";
import { abandonLandings, endLandings, land, mergedInto } from "../../sandbox/merging/land.ts";
import { withLanding } from "../../sandbox/merging/own-changes/landings.ts";
import { checkNoOtherEntrantLanded } from "../../sandbox/merging/race-landing.ts";
import { unmergedInGit } from "../../sandbox/merging/unmerged-git.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { noteMerged } from "../../store/board/task-sessions.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { putMerge } from "../../store/files/merges.ts";
import type { Landing } from "../../store/files/sandboxes.ts";
import { recordLanding } from "../authorship/record.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";
import { applyUpdates, listBranches, targetOf, updateToCommit } from "./branches.ts";
import { type CommittedWork, passGate } from "./gate.ts";
import { type Owner, ownerOf } from "./owner.ts";
import { hasWork, type MergeOptions, type MergePlan, pinLanding, planMerge } from "./plan-merge.ts";
import { checkNoSecretsInCommits } from "./secret-checks.ts";

export type { MergeOptions };

export interface MergeResult {
  /** The first commit that landed. Null if there was nothing to merge, or the work was only staged. */
  readonly commit: string | null;
  readonly files: readonly string[];
  readonly into: string;
  /** What the session has that was not merged, in sentences. */
  readonly warnings: readonly string[];
}

/** The message for a merge that had nothing to land. `work` is a phrase such as "the work of fix-login". */
export const nothingToMerge = ({ into, warnings }: Pick<MergeResult, "into" | "warnings">, work: string): string =>
  warnings.length > 0 ? `Nothing to merge into ${into}.` : `Nothing to merge: ${into} has all ${work}.`;

export interface Merged extends MergeResult {
  readonly dir: string;
}

export async function mergeSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: MergeOptions = {},
): Promise<MergeResult> {
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const all = await mergeSandbox(ownerOf(session), lock, options);
  await recordEditsByHand(lock, { session, lease });
  const landed = all.filter(({ files }) => files.length > 0);
  return {
    commit: landed[0]?.commit ?? null,
    files: landed.flatMap(({ files }) => files),
    into: listBranches((landed.length > 0 ? landed : all).map(({ into }) => into)),
    warnings: all.flatMap(({ warnings }) => warnings),
  };
}

/** Every checkout is planned before any lands, so a refusal changes no repository. */
export async function mergeSandbox(owner: Owner, lock: SandboxLock, options: MergeOptions): Promise<Merged[]> {
  const works = await passGate(owner, lock, options, (checkout) => targetOf(owner, checkout, "merge", options.into));
  const landsCommits = !options.squash && options.commit !== false;
  for (const work of landsCommits && !options.allowSecrets ? works : [])
    await checkNoSecretsInCommits(lock.sandbox, work, phrase`Leave those commits behind with ${option("squash")}.`);
  // Everyone locks in the same order, or two merges could each wait for a repository that the other has.
  const byRepository = new Map(works.map(({ checkout }) => [checkout.record.repository.id, checkout]));
  await using held = new ScopeStack();
  for (const [, checkout] of [...byRepository].sort(([a], [b]) => (a < b ? -1 : 1)))
    held.use(await lockLandings(checkout));
  await checkNoOtherEntrantLanded(lock.sandbox);
  const plans: MergePlan[] = [];
  for (const work of works) plans.push(await planMerge(owner, lock.sandbox, work, options, plans));

  const withWork = plans.filter(hasWork);
  const elsewhere = await Promise.all(works.map((work) => workElsewhere(lock.sandbox, work)));
  // Merging the same work again, as a script does after a crash, is no mistake.
  const isRepeat = works.some(({ start, commit }) => start.landings.some((landed) => landed.commit === commit));
  if (withWork.length === 0 && !isRepeat) checkNothingElsewhere(owner, elsewhere.flat());

  const commits = withWork.flatMap(({ work }) => updateToCommit(work));
  await applyUpdates(lock, commits);
  for (const plan of withWork) await pinLanding(plan);
  crashPoint("merge_committed");
  const { record, runtime } = lock.sandbox;
  const { db } = runtime.store;
  if (withWork.length > 0) await recordAndLand(lock, withWork);
  else if (options.commit !== false) await noteMerged(db, record.id, mergedInto(record, plans));
  // The card moves all the same, but a list must not say "merged" of no work, or of a part.
  if (elsewhere.flat().length > 0 || !works.some(hasEverWorked)) await putMerge(db, record.id, null);
  await recordLanding(
    lock,
    withWork.map(({ work }) => work),
    { isDelivered: true },
  );

  const resultOf = async (plan: MergePlan): Promise<Merged> => {
    const made = hasWork(plan) ? plan : await asFinished(plan, lock.finishedLandings);
    const unmerged = listSome(elsewhere[plan.position] ?? []);
    return {
      dir: plan.work.checkout.record.dir,
      commit: hasWork(made) && !made.uncommitted ? made.to : null,
      files: made.files,
      into: made.branch,
      warnings: [...plan.warnings, ...(unmerged ? [`Not merged, since it is not checked out: ${unmerged}.`] : [])],
    };
  };
  return await Promise.all(plans.map(resultOf));
}

const hasEverWorked = ({ commit, files: { state } }: CommittedWork): boolean => !inheritedBy(state).includes(commit);

/** A merge that is run again after a kill reports the landing that taking the lock has finished. */
async function asFinished(plan: MergePlan, landings: readonly Landing[]): Promise<MergePlan> {
  const { checkout } = plan.work;
  const landing = landings.find(({ position }) => position === plan.position);
  if (!landing) return plan;
  const paths = await differingPaths(checkout.objects, landing.from, landing.to);
  return { ...plan, ...landing, files: paths.map(checkout.display) };
}

/** The session's commits and stashes that are not in what it has checked out, each in a few words. */
async function workElsewhere({ hasFolder }: Sandbox, { checkout, files, tree }: CommittedWork): Promise<string[]> {
  const found = await unmergedInGit(checkout, files, { hasFolder, workTree: tree });
  return found.flatMap(({ kind, name }) => (kind === "commits" || kind === "stash" ? name : []));
}

/** "Nothing to merge" would read as if all had been merged. */
function checkNothingElsewhere({ name, sessionName }: Owner, elsewhere: readonly string[]): void {
  if (elsewhere.length === 0) return;
  throw refused(
    `What ${name} has checked out holds nothing to merge, but it has unmerged work in ${listSome(elsewhere)}.`,
    phrase`Check that out with ${action("exec", sessionName, "git switch BRANCH")}, or with 'git stash pop'. Then merge again.`,
  );
}

/** Records all the landings before making any, so that the next holder of the lock can finish them after a crash. */
async function recordAndLand(lock: SandboxLock, plans: readonly MergePlan[]): Promise<void> {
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
      await abandonLandings(lock, plans.slice(index));
      throw made.length === 0 ? error : partlyMerged(made, error);
    }
    crashPoint("merge_landed");
  }
  await endLandings(lock, { ...first, others });
}

const withLanded = ({ checkouts }: Checkpoint, plans: readonly MergePlan[]) =>
  checkouts.map((files, position) => {
    const plan = plans.find((each) => each.position === position);
    if (!plan) return files;
    const { work, branch, from, to, uncommitted } = plan;
    const landing = { commit: work.commit, as: to, onto: { branch, tip: from }, staged: uncommitted || undefined };
    return { ...files, state: withLanding(files.state, landing) };
  });

/** The error for a repository that changed between the check and the landing, after others had landed. */
function partlyMerged(made: readonly MergePlan[], cause: unknown): OffshootError {
  const failure = toFailure(cause);
  const { message, hint } = phrasesOf(failure);
  const dirs = made.map(({ work }) => work.checkout.record.dir).join(", ");
  const partly = phrase`Only the work in ${dirs} was merged. As for the rest: ${message}`;
  return new OffshootError(failure.code, partly, hint, { cause });
}
