import type { Checkout } from "../git/checkout.ts";
import { commitOf } from "../git/repository.ts";

/** A branch of the user's. */
export interface TargetBranch {
  readonly branch: string;
  readonly tip: string;
}

/** Defaults to the branch that the session started on. Returns undefined if there is none, or it is gone. */
export async function findBranch(
  { user, record }: Checkout,
  branch = record.baseBranch,
): Promise<TargetBranch | undefined> {
  const tip = branch && (await commitOf(user, `refs/heads/${branch}`));
  return branch && tip ? { branch, tip } : undefined;
}
