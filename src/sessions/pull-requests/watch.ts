// A server keeps open pull requests up to date, so that a merge on the forge moves its card with nobody asking.
import { setTimeout as sleep } from "node:timers/promises";
import { toFailure } from "../../core/errors.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getPullRequest, openPullRequests, type PullRequestRecord, putPullRequest } from "../../store/files/pushes.ts";
import { refreshPullRequest } from "./report.ts";

/** At six requests each, that is under 3,000 an hour, of GitHub's 5,000. An answer of "not modified" is free. */
const [roundMs, maxPerRound] = [15_000, 2];
const longestPauseMs = 10 * 60_000;

/** The longer a pull request has been quiet, the less often it is asked about. */
const isDue = ({ checkedAt, changedAt }: PullRequestRecord, now: number) =>
  now - checkedAt >= Math.min(longestPauseMs, (now - changedAt) / 10);

/** Resolves once `signal` has aborted. */
export async function watchPullRequests(runtime: SandboxRuntime, signal: AbortSignal): Promise<void> {
  do await refreshDue(runtime, signal).catch((error) => runtime.caller.notify(toFailure(error).message));
  while (await sleep(roundMs, true, { signal }).catch(() => false));
}

export async function refreshDue(runtime: SandboxRuntime, signal?: AbortSignal): Promise<void> {
  const due = (await openPullRequests(runtime.store.db)).filter((record) => isDue(record, Date.now()));
  for (const known of due.slice(0, maxPerRound)) {
    // While the one before was waited for, the session may have opened its next pull request, which must stay.
    if ((await getPullRequest(runtime.store.db, known))?.checkedAt !== known.checkedAt) continue;
    const checkedAt = Date.now();
    const refreshing = refreshPullRequest(runtime, known, { signal, unlessBusy: true });
    const problem = await refreshing.then(() => undefined, toFailure);
    if (signal?.aborted) return;
    // One that failed, or whose merge had to wait, goes to the back of the queue.
    await runtime.store.transaction(async (tx) => {
      const now = await getPullRequest(tx, known);
      if (now?.checkedAt !== known.checkedAt) return;
      const changedAt = problem?.code === known.problem?.code ? known.changedAt : checkedAt;
      await putPullRequest(tx, { ...known, checkedAt, changedAt, problem });
    });
  }
}
