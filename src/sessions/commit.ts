import { toText } from "../core/files.ts";
import { lockSandbox } from "../sandbox/acquire.ts";
import { treeChanges } from "../sandbox/checkpoints/git-tree.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { checkMessage, commitFor, committedAs, moveTo, saveWork } from "./branches.ts";
import { sandboxIdOf } from "./find.ts";
import type { Runtime } from "./runtime.ts";

export interface CommitResult {
  /** The branch's commit, new or not. */
  readonly commit: string;
  readonly branch: string | null;
  /** What the new commit changed. Empty if all was committed already. */
  readonly files: readonly string[];
}

/** Commits the session's work to its branch. If it is running, this happens between two of its tools. */
export async function commitSession(runtime: Runtime, session: SessionRecord, message?: string): Promise<CommitResult> {
  checkMessage(message);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const work = await saveWork(runtime, session, lock);
  const commit = await commitFor(runtime, session, work, message);
  const parent = work.parents[0] ?? (await work.checkout.objects.text(["mktree"]));
  const files = (await treeChanges(work.checkout.objects, parent, commit)).map(({ path }) => toText(path));
  if (!work.committed) await moveTo(lock, work, committedAs(work.files, commit));

  const { branch, published } = lock.sandbox.main.record;
  if (published !== commit) {
    runtime.notify(
      `${branch} was not moved to ${commit.slice(0, 12)}, since you have it checked out or have moved it.`,
    );
  }
  return { commit, branch, files };
}
