// An agent that amends or rebases a commit which it builds on changes that commit's files. An agent that only leaves
// the commit behind, as by a reset to `origin/main`, does not: it must not revert what the user's branch has.
import { type CheckoutState, inheritedBy } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { commitsUpTo, emptyTree, isAncestor, mergeBases } from "../commits.ts";
import { isFromThisRef, type KeptLanding } from "./landings.ts";
import { mostlyOverlaps, overlapOf, partlyOverlaps, type TreeRange } from "./overlap.ts";

interface History {
  readonly state: CheckoutState;
  readonly head: string;
  /** The newest commits in the history that are not the session's own, or have been merged. */
  readonly bases: readonly string[];
  /** The range from `bases` to the session's files. */
  readonly own: TreeRange;
}

/** The commit that was last merged, if the agent has amended it or reset it away, and so reverted its own work. */
export async function rewrittenLanding(
  checkout: Checkout,
  { state, head, bases, own }: History,
  landings: readonly KeptLanding[],
): Promise<string | undefined> {
  const landed = landings.find((each) => isFromThisRef(each, state));
  if (!landed || bases.includes(landed.commit)) return undefined;
  for (const commit of [landed.commit, landed.as]) if (await isAncestor(checkout, commit, head)) return undefined;
  // If the agent dropped other people's commits with its own, the merge would revert their work too.
  const theirs = await mergeBases(checkout, landed.commit, inheritedBy(state));
  if ((await commitsUpTo(checkout, theirs, [head])).length > 0) return undefined;
  if (!landed.restarted) return landed.commit;

  // `git reset --soft main` looks like a restart in the reflog, but keeps the work.
  const [parted = await emptyTree(checkout)] = await mergeBases(checkout, landed.commit, [head]);
  const [shares] = await overlapOf(checkout, [parted, landed.commit], own);
  return mostlyOverlaps(shares) ? landed.commit : undefined;
}

/** The most commits of the user's that are looked for in a session's work. */
const maxRewritten = 50;

/** The commit that the session started from or was last synced with, if the agent has rewritten it. */
export async function rewrittenBase(checkout: Checkout, history: History): Promise<string | undefined> {
  const { state, head, bases, own } = history;
  const synced = state.inherited?.findLast(({ branch }) => branch === checkout.record.baseBranch);
  const base = synced?.commit ?? state.began ?? state.base;
  if (!base || bases.includes(base)) return undefined;
  const lacking = await authoredCommits(checkout, base, bases);
  if (lacking.length === 0 || lacking.length > maxRewritten) return undefined;

  // An amend or a rebase keeps a commit's author and date, however little of its content is left.
  const made = new Map<string, number>();
  for (const { authored } of await authoredCommits(checkout, head, bases))
    made.set(authored, (made.get(authored) ?? 0) + 1);
  let isAnyLeft = false;
  for (const { commit, parent, authored } of lacking) {
    const [shares] = await overlapOf(checkout, [parent || (await emptyTree(checkout)), commit], own);
    const copies = made.get(authored) ?? 0;
    // A sync that the agent abandoned leaves the branch's changes in the files, except those that had conflicts.
    const isLeft = synced ? [...shares.values()].every((share) => share === 1) : mostlyOverlaps(shares);
    if (copies <= 0 && !isLeft) return undefined;
    made.set(authored, copies - 1);
    isAnyLeft ||= partlyOverlaps(shares);
  }
  return isAnyLeft ? base : undefined;
}

async function authoredCommits(checkout: Checkout, tip: string, without: readonly string[]) {
  const format = ["--no-merges", "--no-commit-header", "--format=%H%x00%P%x00%at %ae"];
  const lines = await commitsUpTo(checkout, [tip], without, ...format);
  return lines
    .map((line) => line.split("\0"))
    .map(([commit = "", parent, authored = ""]) => ({ commit, parent, authored }));
}
