// The list of the paths that a checkpoint does not hold.
import type { CheckoutState, Skipped } from "../../core/files.ts";
import { listWithReasons } from "../../core/text/text.ts";
import type { Checkout } from "../git/checkout.ts";
import type { Files } from "./checkpoint.ts";

/** Bounds the skipped list, which is in every checkpoint's row. Paths beyond it are still not stored or touched. */
export const maxLocalSkipped = 1000;

/** Keeps the last item for each path. */
export const uniqueByPath = (skipped: readonly Skipped[]): Skipped[] => [
  ...new Map(skipped.map((each) => [each.path, each])).values(),
];

/** Marks the `skipped` paths that the folder lacks, so that their absence is not committed as a deletion. */
export function markUnwritten(files: Files, skipped: readonly Skipped[] = []): Files {
  const absent = skipped.filter(({ path, local }) => !local && !files.tree.get(path));
  return withUnwritten(files, absent);
}

export function withUnwritten({ state, tree }: Files, paths: readonly Skipped[]): Files {
  if (paths.length === 0) return { state, tree };
  const all = [...(state.skipped ?? []), ...paths.map((skipped) => ({ ...skipped, unwritten: true as const }))];
  return { tree, state: { ...state, skipped: uniqueByPath(all) } };
}

export function reportSkipped(checkout: Checkout, before: CheckoutState | undefined, after: CheckoutState): void {
  const known = new Set(before?.skipped?.map(({ path }) => path));
  const fresh = after.skipped?.filter(({ path }) => !known.has(path)) ?? [];
  if (fresh.length === 0) return;
  const names = listWithReasons(fresh, { display: checkout.display });
  checkout.runtime.caller.notify(`Skipped by checkpoints, so not forked, rewound or merged: ${names}.`);
}
