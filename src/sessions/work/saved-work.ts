import { type Checkpoint, type Files, filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { TreeChange } from "../../sandbox/git/trees.ts";
import { type Work, workOf } from "../../sandbox/merging/commits.ts";
import type { Start } from "../../sandbox/merging/own-changes/own-changes.ts";

/** One checkout's work, as a checkpoint holds it. */
export interface SavedWork extends Work {
  readonly checkout: Checkout;
  readonly files: Files;
}

export interface CheckedWork extends SavedWork {
  /** Where the session's own changes start, as seen from their target branch. */
  readonly start: Start;
  readonly changes: readonly TreeChange[];
}

export async function workIn(checkpoint: Checkpoint, checkout: Checkout): Promise<SavedWork> {
  const files = filesOf(checkpoint, checkout);
  return { checkout, files, ...(await workOf(checkout, files)) };
}
