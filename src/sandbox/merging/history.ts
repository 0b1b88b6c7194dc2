// Queries on the commits in a checkout's objects.
import type { Checkout } from "../git/checkout.ts";

export const isAncestor = async (checkout: Checkout, commit: string, of: string): Promise<boolean> =>
  commit === of || checkout.objects.succeeds(["merge-base", "--is-ancestor", commit, of]);

/** The newest commits that `commit` has in common with any of `others`. */
export async function mergeBases(checkout: Checkout, commit: string, others: readonly string[]): Promise<string[]> {
  if (others.length === 0) return [];
  if (others.includes(commit)) return [commit];
  return (await checkout.objects.lines(["merge-base", "--all", commit, ...new Set(others)], { allow: [1] })).sort();
}

export async function commitsUpTo(
  checkout: Checkout,
  tips: readonly string[],
  without: readonly string[],
  ...options: string[]
): Promise<string[]> {
  return checkout.objects.lines(["rev-list", "--reverse", ...options, ...tips, "--not", ...without, "--"]);
}

export const emptyTree = (checkout: Checkout): Promise<string> => checkout.objects.text(["mktree"]);

export const treeOf = ({ objects }: Checkout, commit: string): Promise<string> =>
  objects.text(["rev-parse", `${commit}^{tree}`]);
