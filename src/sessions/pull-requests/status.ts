// Asks the forge about a pull request, and keeps its answer.
import { isDeepStrictEqual } from "node:util";
import { notFound } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { PullRequestStatus, Verdict } from "../../core/pull-requests.ts";
import type { Check, Comment, Forge, PullRequest } from "../../forges/forge.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getPullRequest, type PullRequestRecord, pullRequestsOf, putPullRequest } from "../../store/files/pushes.ts";
import { type PullRequestView, viewPullRequest } from "../../views/pull-request.ts";
import { sandboxIdOf } from "../find.ts";
import { connectTo } from "../remotes/forge.ts";
import { recordMerge } from "./merged.ts";
import { type ForEachCheckout, summarize } from "./summary.ts";

/** All that the forge says of a pull request. */
export interface Report {
  readonly pull: PullRequest;
  readonly checks: readonly Check[];
  readonly comments: readonly Comment[];
  /** When the first request was sent. */
  readonly askedAt: number;
}

export async function readReport(forge: Forge, number: number): Promise<Report> {
  const askedAt = Date.now();
  // One request at a time, as GitHub asks of its clients.
  const pull = await forge.pullRequest(number);
  return { pull, checks: await forge.checks(pull.head.commit), comments: await forge.comments(number), askedAt };
}

function statusOf({ pull, checks, comments }: Report): PullRequestStatus {
  const { number, url, state, title, isDraft, base, head } = pull;
  const verdicts = new Map<string, Verdict>();
  // As on the forge, a later review that only comments does not take a verdict back.
  for (const { author, verdict } of comments)
    if (verdict && (verdict !== "commented" || !verdicts.has(author))) verdicts.set(author, verdict);
  return {
    ...{ number, url, state, title, draft: isDraft, branch: head.branch, base, commit: head.commit },
    // Gitea gives them in another order each time, which would pass for news.
    checks: checks.map(({ name, state, url }) => ({ name, state, url })).sort((a, b) => a.name.localeCompare(b.name)),
    reviews: Array.from(verdicts, ([author, verdict]) => ({ author, verdict })),
    comments: comments.filter(({ body }) => body.trim()).length,
  };
}

export type PullRequestPlace = Pick<PullRequestRecord, "sandboxId" | "position" | "repository" | "remote">;

export interface RefreshOptions {
  readonly signal?: AbortSignal;
  /** A merge is left for later if the sandbox is locked, as it is during a command. */
  readonly unlessBusy?: boolean;
}

export function recordOf(
  { sandboxId, position, repository, remote }: PullRequestPlace,
  report: Report,
): PullRequestRecord {
  const { askedAt } = report;
  return { sandboxId, position, repository, remote, status: statusOf(report), checkedAt: askedAt, changedAt: askedAt };
}

export async function saveReport(
  runtime: SandboxRuntime,
  place: PullRequestPlace,
  report: Report,
  options: RefreshOptions = {},
): Promise<PullRequestRecord> {
  const [before, now] = [await getPullRequest(runtime.store.db, place), recordOf(place, report)];
  const isSame = before && !before.problem && isDeepStrictEqual(before.status, now.status);
  const record = isSame ? { ...now, changedAt: before.changedAt } : now;
  if (record.status.state === "merged") await recordMerge(runtime, record, report.pull, options);
  else await runtime.store.transaction((tx) => putPullRequest(tx, record));
  return record;
}

export async function refreshPullRequest(runtime: SandboxRuntime, known: PullRequestRecord, options: RefreshOptions) {
  const forge = await connectTo(runtime, known.repository, options.signal);
  return saveReport(runtime, known, await readReport(forge, known.status.number), options);
}

/** Refuses if the session has none. */
export async function knownPullRequests({ store }: SandboxRuntime, session: SessionRecord) {
  const known = await pullRequestsOf(store.db, sandboxIdOf(session));
  if (known.length > 0) return known;
  throw notFound(`${session.name} has no pull request.`, phrase`Open one with ${action("pullRequest", session.name)}.`);
}

/** Changes nothing on the forge. */
export async function pullRequestStatus(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { signal }: Pick<RefreshOptions, "signal"> = {},
): Promise<ForEachCheckout<PullRequestView>> {
  const records: PullRequestRecord[] = [];
  for (const known of await knownPullRequests(runtime, session))
    records.push(await refreshPullRequest(runtime, known, { signal }));
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  const checkoutOf = ({ position }: PullRequestRecord) => sandbox.checkouts[position] ?? sandbox.main;
  return summarize(records.map((record) => [checkoutOf(record), viewPullRequest(runtime.caller, record)]));
}

/** For those who count unmerged work. If the forge gives no answer, the work stays unmerged. */
export async function learnOfMerges(runtime: SandboxRuntime, sandboxId: string | null): Promise<void> {
  for (const known of await pullRequestsOf(runtime.store.db, sandboxId)) {
    const options = { signal: AbortSignal.timeout(10_000), unlessBusy: true };
    if (known.status.state !== "merged") await refreshPullRequest(runtime, known, options).catch(() => {});
  }
}
