import { type BytePath, type CheckoutState, type Landed, landingsOf, ownBranch } from "../../../core/files.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import type { Checkout } from "../../git/checkout.ts";
import { isAncestor, mergeBases, treeOf, workOf } from "../commits.ts";
import { findBranch, type TargetBranch } from "../target-branch.ts";
import { minOverlap, mostlyOverlaps, overlapOf, type TreeRange } from "./overlap.ts";
import { successorsOf } from "./successors.ts";

export interface KeptLanding extends Landed {
  /** The paths of which the user kept little or nothing when they amended the merge or committed what it staged. */
  readonly dropped: readonly BytePath[];
}

/** Landings are in every checkpoint's row, and an old one matters only if the user throws away all later ones. */
const maxLandings = 8;

export function withLanding(state: CheckoutState, landing: Omit<Landed, "ref" | "earlier">): CheckoutState {
  const newest = { ...landing, ref: state.ref === ownBranch ? undefined : state.ref };
  const kept = [newest, ...landingsOf(state)].slice(0, maxLandings);
  return {
    ...state,
    landed: kept.reduceRight<Landed | undefined>((earlier, each) => ({ ...each, earlier }), undefined),
  };
}

/** The last merge that counts after a rewind from `now` to `then`. */
export async function landedAfterRewind(checkout: Checkout, now: CheckoutState, then: Files) {
  const { landed } = then.state;
  const known = new Set(landingsOf(then.state).map(({ as }) => as));
  // A merge comes after the entry whose files it took, so that entry's checkpoint does not know of it.
  const later = landingsOf(now).filter(({ as }) => !known.has(as));
  // A failing git filter must not stop a rewind.
  const work = later.length > 0 ? await workOf(checkout, then).catch(() => undefined) : undefined;
  for (const each of work ? later : [])
    if ((await treeOf(checkout, each.commit)) === work?.tree) return { ...each, restarted: undefined };
  return landed;
}

export const isFromThisRef = ({ ref = ownBranch }: Landed, state: CheckoutState): boolean => ref === state.ref;

/** The session's merges, newest first, back to the last one from its current ref that the branch has kept. */
export async function landingsOn(checkout: Checkout, state: CheckoutState, target: TargetBranch | undefined) {
  const [kept, thrownAway] = [[] as KeptLanding[], [] as TreeRange[]];
  for (const landed of landingsOf(state)) {
    // Without a branch, as after a start from a detached HEAD, only a forge's merges are known to stand.
    const dropped = target ? await droppedFrom(checkout, landed, target) : landed.onForge && [];
    if (dropped) kept.push({ ...landed, dropped });
    else if (target && landed.onto?.branch === target.branch) thrownAway.push([landed.onto.tip, landed.as]);
    if (dropped && isFromThisRef(landed, state)) break;
  }
  return { kept, thrownAway };
}

/** The commits that have been merged, into any branch, and that the user has not thrown away. */
export async function mergedCommits(checkout: Checkout, state: CheckoutState): Promise<string[]> {
  const merged: string[] = [];
  for (const landed of landingsOf(state)) {
    const target = await findBranch(checkout, landed.onto?.branch);
    if (landed.onForge || (target && (await droppedFrom(checkout, landed, target)))) merged.push(landed.commit);
  }
  return merged;
}

/**
 * The paths that the user took out of a merge, which must not be merged again. Returns undefined if they threw the
 * whole merge away, as by a reset: the work is then still to be merged.
 */
export async function droppedFrom(checkout: Checkout, { as, onto, onForge, staged }: Landed, target: TargetBranch) {
  const { branch, tip } = target;
  if (await isAncestor(checkout, as, tip)) return [];
  if (onForge) return onForge.includes(branch) ? [] : undefined;
  if (onto && onto.branch !== branch) return undefined;
  // Store 10 and exports do not say where the branch was, and do not keep the commit from `git gc`.
  const from = onto?.tip ?? (await checkout.objects.maybe(["merge-base", as, tip]));
  if (!from || from === tip) return undefined;
  const landing: TreeRange = [from, as];
  const { commits, isAmended } = await successorsOf(checkout, landing, target, staged ?? false);

  // Later commits may have changed every line of the merge, so the first successor is compared too.
  const ends = new Set([...commits.slice(0, 1), ...commits.slice(-1)]);
  // What the branch lost by a reset further back is not the user's change, though the merge may have removed it too.
  const [parted = from] = await mergeBases(checkout, from, [tip]);
  const compared = await Promise.all(Array.from(ends, (end) => overlapOf(checkout, landing, [parted, end])));
  if (!isAmended && !compared.flat().some(mostlyOverlaps)) return undefined;
  const [now] = await overlapOf(checkout, landing, [from, tip]);
  const ever = [now, ...compared.map(([shares]) => shares)];
  return [...now.keys()].filter((path) => ever.every((shares) => (shares.get(path) ?? 0) < minOverlap));
}
