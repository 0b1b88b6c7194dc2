import type { BytePath, CheckoutState } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { scratchCommit } from "./commits.ts";

export const isAncestor = (checkout: Checkout, commit: string, of: string): Promise<boolean> =>
  checkout.objects.succeeds(["merge-base", "--is-ancestor", commit, of]);

/** A session's commit and a branch's tip, ready to be compared. */
export interface Sides {
  readonly work: string;
  readonly target: string;
}

/**
 * Git cannot see that a squash landed a session's commit, and would merge the same changes again. So both sides
 * are given that commit as a further parent, which makes it their merge base.
 */
export async function sidesOf(checkout: Checkout, { landed }: CheckoutState, sides: Sides): Promise<Sides> {
  if (!landed || !(await isAncestor(checkout, landed.as, sides.target))) return sides;
  const join = async (commit: string) =>
    (await isAncestor(checkout, landed.commit, commit))
      ? commit
      : scratchCommit(checkout, `${commit}^{tree}`, [commit, landed.commit]);
  return { work: await join(sides.work), target: await join(sides.target) };
}

export const mergeBaseOf = (checkout: Checkout, { work, target }: Sides): Promise<string | undefined> =>
  checkout.objects.maybe(["merge-base", work, target]);

/** Merges without touching any folder or index. With conflicts, the tree holds their markers, the session's side first. */
export async function mergeTrees(checkout: Checkout, sides: Sides): Promise<{ tree: string; conflicts: BytePath[] }> {
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", "--allow-unrelated-histories"];
  const { code, stdout } = await checkout.objects.run([...args, sides.work, sides.target], { allow: [1] });
  const [tree = "", ...paths] = stdout.toString("latin1").split("\0").filter(Boolean);
  // Some conflicts, such as a folder renamed in two ways, belong to no one file.
  return { tree, conflicts: code === 1 && paths.length === 0 ? ["."] : paths };
}
