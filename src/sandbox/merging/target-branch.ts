import type { Checkout } from "../git/checkout.ts";
import { commitOf } from "../git/repository.ts";

/** A branch of the user's, or a remote's under a name such as `origin/main`. */
export interface TargetBranch {
  readonly branch: string;
  readonly tip: string;
}

/** Defaults to the branch that the session started on. Returns undefined if there is none, or it is gone. */
export async function findBranch(
  { user, record }: Checkout,
  branch = record.baseBranch,
): Promise<TargetBranch | undefined> {
  if (!branch) return undefined;
  const tip = (await commitOf(user, `refs/heads/${branch}`)) ?? (await commitOf(user, `refs/remotes/${branch}`));
  return tip ? { branch, tip } : undefined;
}
