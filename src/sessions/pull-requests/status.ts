// Brings a session's pull requests up to date. None of this changes anything on the forge.
import { notFound } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getPullRequest, type PullRequestRecord } from "../../store/files/pushes.ts";
import { type PullRequestView, viewPullRequest } from "../../views/pull-request.ts";
import { sandboxIdOf } from "../find.ts";
import { adoptPullRequest } from "./find.ts";
import { type RefreshOptions, refreshPullRequest } from "./report.ts";
import { type ForEachCheckout, summarize } from "./summary.ts";

/** Each checkout that has a pull request, with the last answer about it. Refuses if there is none. */
export async function knownPullRequests(runtime: SandboxRuntime, session: SessionRecord, signal?: AbortSignal) {
  const found: [Checkout, PullRequestRecord][] = [];
  for (const checkout of (await openSandbox(runtime, sandboxIdOf(session))).checkouts) {
    const known = (await adoptPullRequest(checkout, { signal })) ?? (await getPullRequest(runtime.store.db, checkout));
    if (known) found.push([checkout, known]);
  }
  if (found.length > 0) return found;
  throw notFound(`${session.name} has no pull request.`, phrase`Open one with ${action("pullRequest", session.name)}.`);
}

export async function pullRequestStatus(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { signal }: Pick<RefreshOptions, "signal"> = {},
): Promise<ForEachCheckout<PullRequestView>> {
  const views: [Checkout, PullRequestView][] = [];
  for (const [checkout, known] of await knownPullRequests(runtime, session, signal))
    views.push([checkout, viewPullRequest(runtime.caller, await refreshPullRequest(runtime, known, { signal }))]);
  return summarize(views);
}

/** For those who count unmerged work. If the forge gives no answer, the work stays unmerged. */
export async function learnOfMerges(runtime: SandboxRuntime, sandboxId: string): Promise<void> {
  async function learn(checkout: Checkout) {
    const options = { signal: AbortSignal.timeout(10_000), unlessBusy: true };
    if (await adoptPullRequest(checkout, options)) return;
    const known = await getPullRequest(runtime.store.db, checkout);
    if (known && known.status.state !== "merged") await refreshPullRequest(runtime, known, options);
  }
  for (const checkout of (await openSandbox(runtime, sandboxId)).checkouts) await learn(checkout).catch(() => {});
}
