// Which of a session's earlier merges a branch still has.
import { type BytePath, type CheckoutState, type Landed, landingsOf, ownBranch } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { commitOf } from "../git/repository.ts";
import { commitsUpTo, isAncestor } from "./history.ts";
import { sharedChanges } from "./shared-changes.ts";

/** A branch of the user's. */
export interface Target {
  readonly branch: string;
  readonly tip: string;
}

/** Undefined if the session began on no branch, or that is gone. */
export async function baseBranchOf({ user, record: { baseBranch: branch } }: Checkout): Promise<Target | undefined> {
  const tip = branch && (await commitOf(user, `refs/heads/${branch}`));
  return branch && tip ? { branch, tip } : undefined;
}

export interface KeptLanding extends Landed {
  /** The paths of which the user has kept nothing, when they amended the merge or committed what it staged. */
  readonly dropped: readonly BytePath[];
}

/** Each is in every checkpoint's row, and counts only once the user has thrown away all that came after it. */
const maxLandings = 8;

export function withLanding(state: CheckoutState, landing: Omit<Landed, "ref" | "earlier">): CheckoutState {
  const newest = { ...landing, ref: state.ref === ownBranch ? undefined : state.ref };
  const kept = [newest, ...landingsOf(state)].slice(0, maxLandings);
  return {
    ...state,
    landed: kept.reduceRight<Landed | undefined>((earlier, each) => ({ ...each, earlier }), undefined),
  };
}

export const isFromThisRef = ({ ref = ownBranch }: Landed, state: CheckoutState): boolean => ref === state.ref;

/** Newest first, back to the last one from the ref that the session is on. */
export async function landingsKeptBy(checkout: Checkout, state: CheckoutState, target: Target): Promise<KeptLanding[]> {
  const kept: KeptLanding[] = [];
  for (const landed of landingsOf(state)) {
    const dropped = await droppedFrom(checkout, landed, target);
    if (!dropped) continue;
    kept.push({ ...landed, dropped });
    if (isFromThisRef(landed, state)) break;
  }
  return kept;
}

/**
 * Undefined if the branch has nothing of the merge, as after a reset: the work is then still to be merged. If it has a
 * part, the user has taken the rest out, and that must not come back.
 */
async function droppedFrom(checkout: Checkout, { as, onto }: Landed, { branch, tip }: Target) {
  if (await isAncestor(checkout, as, tip)) return [];
  if (onto?.branch !== branch || onto.tip === tip) return undefined;
  // Later commits may have changed every line of it, so the one that took its place is asked too.
  const [next = tip] = await commitsUpTo(checkout, [tip], [onto.tip], "--first-parent");
  const since = Array.from(new Set([next, tip]), (commit) => [onto.tip, commit] as const);
  const { shared, rest } = await sharedChanges(checkout, [onto.tip, as], since);
  return shared.length > 0 ? rest : undefined;
}
