import { crashPoint } from "../core/crash-point.ts";
import { OffshootError } from "../core/errors.ts";
import { toText } from "../core/files.ts";
import { listSome } from "../core/text.ts";
import { lockLandings, lockSandbox } from "../sandbox/acquire.ts";
import { pin } from "../sandbox/checkouts/pins.ts";
import { draftWith, filesOf } from "../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../sandbox/lock.ts";
import { userCommit } from "../sandbox/merging/commits.ts";
import { type Landing, land, survey } from "../sandbox/merging/land.ts";
import { isAncestor, mergeTrees, sidesOf } from "../sandbox/merging/merge-trees.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { checkMessage, commitFor, committedAs, moveTo, saveWork, subjectFor, targetOf } from "./branches.ts";
import { sandboxIdOf } from "./find.ts";
import { holdWithFiles } from "./hold.ts";
import type { Runtime } from "./runtime.ts";

export interface MergeOptions {
  /** Instead of the branch that the session started from. */
  readonly into?: string;
  readonly squash?: boolean;
  /** False leaves the work staged in the user's checkout. */
  readonly commit?: boolean;
  readonly message?: string;
}

export interface MergeResult {
  /** Null if nothing was committed: there was nothing to merge, or it was only staged. */
  readonly commit: string | null;
  readonly files: readonly string[];
  readonly into: string;
}

/** Lands the session's work on a branch of the user's. All is worked out first, so a refusal changes nothing. */
export async function mergeSession(
  runtime: Runtime,
  session: SessionRecord,
  options: MergeOptions = {},
): Promise<MergeResult> {
  checkMessage(options.message);
  await using _ = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const work = await saveWork(runtime, session, lock);
  const { checkout, files } = work;
  await using _landings = await lockLandings(checkout);
  const { branch, tip } = await targetOf(session, checkout, "merge", options.into);

  const head = await commitFor(runtime, session, work, options.message);
  const { tree, conflicts } = await mergeTrees(
    checkout,
    await sidesOf(checkout, files.state, { work: head, target: tip }),
  );
  if (conflicts.length > 0) {
    throw new OffshootError(
      "conflict",
      `${session.name} conflicts with ${branch} in ${listSome(conflicts.map(toText), 50)}. Nothing was changed.`,
      `Bring ${branch} into the session with 'offshoot sync ${session.name}${options.into ? ` --from ${branch}` : ""}', settle the conflicts there, then merge again.`,
    );
  }
  const uncommitted = options.commit === false;
  const { changes } = await survey(lock.sandbox, checkout, { branch, from: tip, to: tree, uncommitted });
  if (changes.length === 0) return { commit: null, files: [], into: branch };

  const commitToLand = async () => {
    if (options.squash || uncommitted) {
      const subject = options.message ?? (await subjectFor(runtime, session, work, files.state.landed?.commit));
      return userCommit(checkout, tree, [tip], subject);
    }
    if (tree === work.tree && (await isAncestor(checkout, tip, head))) return head;
    return userCommit(checkout, tree, [tip, head], options.message ?? `Merge ${checkout.record.branch} into ${branch}`);
  };
  const to = await commitToLand();
  if (!work.committed) await moveTo(lock, work, committedAs(files, head));
  await pin(checkout, to, [tip, head]);
  crashPoint("merge_committed");
  await landOnce(lock, { kind: "land", position: checkout.position, branch, from: tip, to, uncommitted }, head);
  return { commit: uncommitted ? null : to, files: changes.map(({ path }) => toText(path)), into: branch };
}

/** Records what is being landed before it is, so that the next holder of the lock can finish it after a crash. */
async function landOnce(lock: SandboxLock, landing: Landing, commit: string): Promise<void> {
  const checkout = lock.sandbox.main;
  const before = await lock.checkpoint();
  const files = filesOf(before, checkout);
  // What was only staged may yet be thrown away, so it still counts as unmerged.
  const landed = landing.uncommitted ? files.state.landed : { commit, as: landing.to };
  await lock.commit({
    draft: draftWith(before, checkout, { ...files, state: { ...files.state, landed } }),
    pending: landing,
  });
  crashPoint("merge_recorded");
  try {
    await land(lock.sandbox, checkout, landing);
  } catch (error) {
    await lock.commit({ draft: draftWith(await lock.checkpoint(), checkout, files), pending: null });
    throw error;
  }
  crashPoint("merge_landed");
  await lock.commit({ pending: null });
}
