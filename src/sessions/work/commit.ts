import { lockSandbox } from "../../sandbox/acquire.ts";
import { treeChanges } from "../../sandbox/checkpoints/git-tree.ts";
import type { SessionRecord } from "../../store/sessions.ts";
import { recordEditsByHand } from "../edits-by-hand.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";
import { checkMessage, commitFor, committing, moveTo, ownerOf, type SavedWork, saveWork } from "./branches.ts";

/** Where there are several checkouts, `commit` and `branch` are those of the first that had work to commit. */
export interface CommitResult {
  /** The branch's commit, new or not. */
  readonly commit: string;
  readonly branch: string | null;
  /** What the new commits changed. Empty if all was committed already. */
  readonly files: readonly string[];
}

/** Commits the session's work to its branches. If it is running, this happens between two of its tools. */
export async function commitSession(runtime: Runtime, session: SessionRecord, message?: string): Promise<CommitResult> {
  checkMessage(message);
  const owner = ownerOf(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const commitIn = async (work: SavedWork) => {
    const { checkout } = work;
    const commit = await commitFor(owner, work, message);
    const parent = work.parents[0] ?? (await checkout.objects.text(["mktree"]));
    const files = (await treeChanges(checkout.objects, parent, commit)).map(({ path }) => checkout.display(path));
    return { work, commit, files };
  };
  const [first, ...others] = await saveWork(owner, lock);
  const main = await commitIn(first);
  const commits = [main];
  for (const work of others) commits.push(await commitIn(work));
  await moveTo(
    lock,
    commits.flatMap(({ work, commit }) => committing(work, commit)),
  );
  await recordEditsByHand(lock, { session });

  for (const { record, position, isMirrored } of lock.sandbox.checkouts) {
    const commit = commits[position]?.commit ?? "";
    if (record.published === commit) continue;
    runtime.notify(
      isMirrored
        ? `${record.userFolder} is on another machine. ${record.branch} moves there at its next 'offshoot diff ${session.name}'.`
        : `${record.branch} was not moved to ${commit.slice(0, 12)}, since you have it checked out or have moved it.`,
    );
  }
  const { work, commit } = commits.find(({ files }) => files.length > 0) ?? main;
  return { commit, branch: work.checkout.record.branch, files: commits.flatMap(({ files }) => files) };
}
