import { z } from "zod";
import type { Access } from "../api/connection.ts";
import { unlessRefused } from "../api/refusal.ts";
import type { Check, Comment, PullRequestText } from "../forge.ts";
import { type Head, isSameName, type NewPullRequest, RestForge } from "../rest-forge.ts";
import {
  commentOf,
  commentShape,
  type Pull,
  permissionShape,
  postShape,
  pullRequestOf,
  pullShape,
  time,
} from "../wire.ts";
import { checksOf, logOf } from "./checks.ts";

const reviewShape = postShape.extend({ state: z.string(), submitted_at: time.nullish() });

const lineCommentShape = commentShape.extend({
  pull_request_review_id: z.number().nullish(),
  path: z.string(),
  diff_hunk: z.string(),
  line: z.number().nullish(),
  side: z.string().nullish(),
  subject_type: z.string().nullish(),
});

const verdicts: Record<string, Comment["verdict"]> = { APPROVED: "approved", CHANGES_REQUESTED: "changes_requested" };

/** GitHub's own hosts have the API on a host of its own. Enterprise Server has it in a folder. */
export function apiUrlOf(url: string): string {
  const { host } = new URL(url);
  return host === "github.com" || host.endsWith(".ghe.com") ? `https://api.${host}` : `${url}/api/v3`;
}

export class GitHub extends RestForge {
  readonly kind = "github";
  protected readonly pullRequestOf = pullRequestOf;

  constructor(access: Access) {
    super(access, {
      baseUrl: apiUrlOf(access.repository.url),
      headers: { accept: "application/vnd.github+json", "x-github-api-version": "2022-11-28" },
      page: { parameter: "per_page", size: 100 },
      scopes: "with the 'repo' scope, or with write access to the repository's pull requests",
    });
  }

  checks(commit: string): Promise<Check[]> {
    return this.aboutCommit(commit, () => checksOf(this.api, commit));
  }

  logOf(check: Check): Promise<string | undefined> {
    return logOf(this.api, check);
  }

  protected listOpen({ owner, branch }: Head): Promise<Pull[]> {
    const query = { state: "open", head: `${owner}:${branch}` };
    return this.api.list("GET /repos/{owner}/{repo}/pulls", query, z.array(pullShape));
  }

  protected listClosed({ owner, branch }: Head): Promise<Pull[]> {
    const query = { state: "closed", head: `${owner}:${branch}`, sort: "created", direction: "desc", per_page: 5 };
    return this.api.request("GET /repos/{owner}/{repo}/pulls", query, z.array(pullShape));
  }

  protected create({ label }: Head, { title, body, base, isDraft }: NewPullRequest): Promise<Pull> {
    const fields = { head: label, base, title, body, draft: isDraft };
    return this.api.request("POST /repos/{owner}/{repo}/pulls", fields, pullShape);
  }

  protected edit(number: number, text: Partial<PullRequestText>): Promise<Pull> {
    return this.api.request("PATCH /repos/{owner}/{repo}/pulls/{number}", { number, ...text }, pullShape);
  }

  protected async reviews(number: number): Promise<Comment[]> {
    const pull = "GET /repos/{owner}/{repo}/pulls/{number}";
    const reviews = await this.api.list(`${pull}/reviews`, { number }, z.array(reviewShape));
    const onLines = await this.api.list(`${pull}/comments`, { number }, z.array(lineCommentShape));
    const submitted = reviews.filter(({ state }) => state !== "PENDING");
    const submittedIds = new Set(submitted.map(({ id }) => id));
    return [
      ...submitted.map((review) => ({
        ...commentOf("review", review, review.submitted_at ?? 0),
        verdict: verdicts[review.state] ?? "commented",
      })),
      ...onLines
        .filter(({ pull_request_review_id: review }) => !review || submittedIds.has(review))
        .map((comment) => {
          const isOnNewLine = comment.side !== "LEFT" && comment.subject_type !== "file";
          const place = { path: comment.path, line: (isOnNewLine && comment.line) || null, hunk: comment.diff_hunk };
          return { ...commentOf("line", comment, comment.created_at), place };
        }),
    ];
  }

  /** A comment's `author_association` would not do: a `MEMBER` or a `COLLABORATOR` may have only read access. */
  protected async isWriter(user: string): Promise<boolean> {
    const route = "GET /repos/{owner}/{repo}/collaborators/{user}/permission";
    const said = await unlessRefused(this.api.request(route, { user }, permissionShape), 403, 404);
    // GitHub tells only those who can push. Anyone else knows just that the owner can.
    return said ?? isSameName(user, (await this.describe()).owner.login);
  }
}
