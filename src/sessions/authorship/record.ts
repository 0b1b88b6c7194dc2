// Keeps the store's account of who wrote each line up to date. It is worked out from checkpoints alone, so a landing
// that was never recorded, or a process that was killed, only leaves the work to the next blame.
import { crashPoint } from "../../core/crash-point.ts";
import { type BytePath, landingsOf } from "../../core/files.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { type FileVersion, markDelivered, putTracedFiles } from "../../store/files/traces.ts";
import type { CheckedWork } from "../work/saved-work.ts";
import type { Readers } from "./edits.ts";
import { LineDiff } from "./line-diff.ts";
import { type Meter, Texts } from "./texts.ts";
import { readTimeline, type Timeline, writtenPaths } from "./timeline.ts";
import { versionsOf } from "./versions.ts";

/** A landing reads no more than this, counting each file as at least `minFileBytes`. Blame does the rest. */
const [maxLandingBytes, minFileBytes] = [4 * 1024 * 1024, 16 * 1024];

/**
 * Call this whenever work leaves a sandbox as a commit, with the lock and the `works` of `passGate`, once
 * `applyUpdates` has moved HEAD. Set `isDelivered` if the work has been merged or
 * pushed, and not only committed: of two sessions that made the very same change, that one wrote it.
 *
 * Commits that were made again, as by `replayOwnCommits` or by a forge, need not be named. This never throws.
 */
export async function recordLanding(
  { sandbox }: SandboxLock,
  works: readonly Pick<CheckedWork, "checkout" | "changes">[],
  { isDelivered = false } = {},
): Promise<void> {
  crashPoint("landing_unrecorded");
  for (const { checkout, changes } of works) {
    try {
      if (isDelivered) await markDelivered(sandbox.runtime.store.db, checkout);
      const timeline = await readTimeline(checkout, sandbox.record.checkpointId);
      const written = writtenPaths(timeline);
      const paths = changes.flatMap(({ path }) => (written.has(path) ? path : []));
      const traced = await versionsOf(readersOf(checkout, landingMeter()), timeline, paths).catch(() => undefined);
      await storeTrace(timeline, traced);
    } catch {
      // The work has landed, and the next blame traces it.
    }
  }
}

function landingMeter(): Meter {
  let left = maxLandingBytes;
  return (bytes) => {
    left -= Math.max(bytes, minFileBytes);
    if (left < 0) throw new RangeError("The work is too large to trace while it lands.");
  };
}

export const readersOf = (checkout: Checkout, meter?: Meter): Readers => ({
  texts: new Texts(() => checkout.user, checkout.runtime.store.db, meter),
  diff: new LineDiff(checkout.runtime.caller.env),
});

/** Lists the files that the checkout's steps have written, with the versions of those that have been `traced`. */
export async function storeTrace(timeline: Timeline, traced?: ReadonlyMap<BytePath, FileVersion[]>): Promise<void> {
  const { checkout, checkpointId, isSettled, moments } = timeline;
  const files = new Map(Array.from(writtenPaths(timeline), (path) => [path, traced?.get(path) ?? null]));
  await checkout.runtime.store.transaction(async (tx) => {
    await putTracedFiles(tx, checkout, isSettled ? checkpointId : null, files);
    if (moments.some(({ state }) => landingsOf(state).length > 0)) await markDelivered(tx, checkout);
  });
}
