// Asks the forge about a pull request, and keeps its answer.
import { isDeepStrictEqual } from "node:util";
import type { PullRequestStatus, Verdict } from "../../core/pull-requests.ts";
import type { Check, Comment, Forge, PullRequest } from "../../forges/forge.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getPullRequest, type PullRequestRecord, putPullRequest } from "../../store/files/pushes.ts";
import { connectTo } from "../remotes/forge.ts";
import { recordMerge } from "./merged.ts";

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
