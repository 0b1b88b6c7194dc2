// A push publishes a session's whole history, so commits that do not belong in it are left behind first.
import { conflict } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { commitsUpTo, isAncestor, mergeBases } from "../../sandbox/merging/commits.ts";
import { startOf } from "../../sandbox/merging/own-changes/own-changes.ts";
import { findBranch, type TargetBranch } from "../../sandbox/merging/target-branch.ts";
import type { GateOptions } from "../work/gate.ts";
import type { SavedWork } from "../work/saved-work.ts";
import { type HeldSession, syncHeld } from "../work/sync.ts";
import type { Route } from "./route.ts";

/** Syncs each work that needs it, or refuses if that meets a conflict. Returns what was done, in sentences. */
export async function rebaseIfNeeded(
  held: HeldSession,
  lock: SandboxLock,
  works: readonly (readonly [SavedWork, Route])[],
  options: GateOptions,
): Promise<string[]> {
  const { name, sessionName } = held.owner;
  const targets = new Map<number, TargetBranch>();
  for (const [work, route] of works) {
    const target = (await branchThatSquashed(work, route)) ?? (await branchThatDropped(work));
    if (target) targets.set(work.checkout.position, target);
  }
  if (targets.size === 0) return [];
  await syncHeld(held, lock, options, {
    findTarget: async ({ position }) => targets.get(position),
    checkPlan({ from, conflicts }) {
      if (conflicts.length === 0) return;
      throw conflict(
        `${name} builds on commits that ${from} has replaced, and conflicts with it in ${listSome(conflicts, 50)}. Nothing was pushed.`,
        phrase`Bring it in with ${action("sync", sessionName, from)}, settle the conflicts, then try again.`,
      );
    },
  });
  const rebased = ({ branch }: TargetBranch) =>
    `${name} was rebased on ${branch}, which had replaced commits under it.`;
  return Array.from(targets.values(), rebased);
}

/** After a squash or a rebase on the forge, the next pull request would show the merged commits again. */
async function branchThatSquashed(work: SavedWork, { base, pull }: Route): Promise<TargetBranch | undefined> {
  const { checkout, files } = work;
  const { head } = files.state;
  if (!base || !head || pull?.status.state === "open") return undefined;
  for (const { commit } of (await startOf(checkout, files.state, work, base.target)).landings) {
    if (await isAncestor(checkout, commit, base.target.tip)) continue;
    if (await isAncestor(checkout, commit, head)) return base.target;
  }
  return undefined;
}

/** The user may have amended a key out of a commit that the session builds on, and that no remote has. */
async function branchThatDropped({ checkout, files, parents }: SavedWork): Promise<TargetBranch | undefined> {
  const { base, began = base, inherited = [] } = files.state;
  for (const { commit, branch } of [{ commit: began, branch: checkout.record.baseBranch }, ...inherited]) {
    const target = branch ? await findBranch(checkout, branch) : undefined;
    if (!commit || !target) continue;
    const builtOn = await mergeBases(checkout, commit, parents);
    if ((await commitsUpTo(checkout, builtOn, [target.tip, "--remotes"])).length > 0) return target;
  }
  return undefined;
}
