import { advise } from "../../core/caller.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { differingPaths } from "../../sandbox/git/trees.ts";
import { emptyTree } from "../../sandbox/merging/commits.ts";
import { describeLeftOut } from "../../sandbox/merging/left-out.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { recordLanding } from "../authorship/record.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";
import { applyUpdates, updateToCommit } from "./branches.ts";
import { type CommittedWork, type GateOptions, passGate } from "./gate.ts";
import { ownerOf } from "./owner.ts";

/** With several checkouts, `commit` and `branch` are those of the first that had work to commit. */
export interface CommitResult {
  /** The branch's commit, new or not. */
  readonly commit: string;
  readonly branch: string | null;
  /** The files that the new commits changed. The list is empty if all was committed already. */
  readonly files: readonly string[];
  /** What the commits leave out, in sentences. */
  readonly warnings: readonly string[];
}

/** Commits the session's work to its branches. In a running session, this happens between two tool calls. */
export async function commitSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: GateOptions = {},
): Promise<CommitResult> {
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const works = await passGate(ownerOf(session), lock, options);
  await applyUpdates(lock, works.flatMap(updateToCommit));
  await recordEditsByHand(lock, { session });
  await recordLanding(lock, works);

  for (const { record, position, isMirrored } of lock.sandbox.checkouts) {
    const commit = works[position]?.commit ?? "";
    if (record.published === commit) continue;
    advise(
      runtime.caller,
      isMirrored
        ? phrase`${record.userFolder} is on another machine. ${record.branch} moves there at its next ${action("diff", session.name)}.`
        : phrase`${record.branch} was not moved to ${commit.slice(0, 12)}, since you have it checked out or have moved it.`,
    );
  }
  const changed = await Promise.all(works.map(newlyCommitted));
  const { commit, checkout } = works[changed.findIndex((paths) => paths.length > 0)] ?? works[0];
  return {
    commit,
    branch: checkout.record.branch,
    files: changed.flat(),
    warnings: works.flatMap(({ leftOut }) => describeLeftOut(leftOut)),
  };
}

async function newlyCommitted({ checkout, committed, parents, commit }: CommittedWork): Promise<string[]> {
  if (committed) return [];
  const parent = parents[0] ?? (await emptyTree(checkout));
  return (await differingPaths(checkout.objects, parent, commit)).map(checkout.display);
}
