// Gitea, and Forgejo, which has the same API.
import { z } from "zod";
import type { Access } from "../api/connection.ts";
import { unlessRefused } from "../api/refusal.ts";
import type { Check, Comment, PullRequest, PullRequestText } from "../forge.ts";
import { type Head, type NewPullRequest, RestForge } from "../rest-forge.ts";
import {
  commentOf,
  commentShape,
  optionalText,
  type Pull,
  permissionShape,
  postShape,
  pullRequestOf,
  pullShape,
  time,
} from "../wire.ts";
import { checksOf, logOf } from "./checks.ts";
import { knownWriters } from "./writers.ts";

const pageSize = 50;
/** How many reviews are asked for their comments at once. */
const reviewsAtOnce = 4;

const reviewShape = postShape.extend({
  state: z.string(),
  dismissed: z.boolean(),
  comments_count: z.number(),
  submitted_at: time,
});

const lineCommentShape = commentShape.extend({ path: z.string(), diff_hunk: optionalText, position: z.number() });

const refsShape = z.array(z.object({ object: z.object({ sha: z.string() }) }));

/** The other states are those of a review that is pending, or only requested. */
const verdicts: Record<string, Comment["verdict"]> = {
  APPROVED: "approved",
  REQUEST_CHANGES: "changes_requested",
  COMMENT: "commented",
};

/** A draft is a pull request whose title has a prefix: `WIP:` or `[WIP]`, unless the server has chosen others. */
function draftPrefixOf({ title, draft }: Pull): string {
  // Before version 1.22, the server does not say which are drafts.
  const prefix = draft === undefined ? /^(WIP:|\[WIP\]) */i : /^(\[[^\]]*\]|[^\s:]+:) */;
  return draft === false ? "" : (title.match(prefix)?.[0] ?? "");
}

export class Gitea extends RestForge {
  readonly kind = "gitea";
  #knownWriters: Promise<ReadonlySet<string>> | undefined;

  constructor(access: Access) {
    super(access, {
      baseUrl: `${access.repository.url}/api/v1`,
      headers: { accept: "application/json" },
      page: { parameter: "limit", size: pageSize },
      scopes: "with the scopes write:repository, read:issue and read:organization",
    });
  }

  checks(commit: string): Promise<Check[]> {
    return this.aboutCommit(commit, () => checksOf(this.api, this.repository, commit));
  }

  logOf(check: Check): Promise<string | undefined> {
    return logOf(this.api, this.repository, check);
  }

  protected pullRequestOf(pull: Pull): PullRequest {
    const prefix = draftPrefixOf(pull);
    // Once the branch is deleted, `ref` is the pull request's own ref, and only `label` has the branch's name.
    const head = { ...pull.head, ref: pull.head.label || pull.head.ref };
    return pullRequestOf({ ...pull, head, title: pull.title.slice(prefix.length), draft: pull.draft ?? prefix !== "" });
  }

  protected override async getPull(number: number): Promise<Pull> {
    return this.#withOwnHead(await super.getPull(number));
  }

  /** Even after a merge, Gitea gives the commit that a branch of that name has now. The pull request's ref has stopped. */
  async #withOwnHead(pull: Pull): Promise<Pull> {
    const { number, state, head } = pull;
    if (state === "open") return pull;
    const refs = await this.api.request("GET /repos/{owner}/{repo}/git/refs/pull/{number}/head", { number }, refsShape);
    return { ...pull, head: { ...head, sha: refs[0]?.object.sha ?? head.sha } };
  }

  /** Gitea cannot filter by head. */
  protected listOpen(): Promise<Pull[]> {
    return this.api.list("GET /repos/{owner}/{repo}/pulls", { state: "open" }, z.array(pullShape));
  }

  /** A repository may have thousands. Past the latest, Gitea can find only one, and only by its base as well. */
  protected async listClosed(head: Head): Promise<Pull[]> {
    const query = { state: "closed", sort: "recentupdate", limit: pageSize };
    const latest = await this.api.request("GET /repos/{owner}/{repo}/pulls", query, z.array(pullShape));
    const [newest] = this.from(head, latest);
    if (newest) return [await this.getPull(newest.number)];
    if (latest.length === 0) return [];
    const branches = { base: await this.defaultBranch(), head: head.label };
    const request = this.api.request("GET /repos/{owner}/{repo}/pulls/{base}/{head}", branches, pullShape);
    const older = await unlessRefused(request, 404);
    return older?.state === "closed" ? [await this.#withOwnHead(older)] : [];
  }

  protected async create(head: Head, { title, body, base, isDraft }: NewPullRequest): Promise<Pull> {
    if (await this.#isEmpty(head, base)) throw this.noCommits(head, base);
    const fields = { head: head.label, base, title: isDraft ? `WIP: ${title}` : title, body };
    return this.api.request("POST /repos/{owner}/{repo}/pulls", fields, pullShape);
  }

  protected async edit(number: number, text: Partial<PullRequestText>): Promise<Pull> {
    const title = text.title && draftPrefixOf(await this.getPull(number)) + text.title;
    return this.api.request("PATCH /repos/{owner}/{repo}/pulls/{number}", { number, ...text, title }, pullShape);
  }

  protected async reviews(number: number): Promise<Comment[]> {
    const route = "GET /repos/{owner}/{repo}/pulls/{number}/reviews";
    const submitted = (await this.api.list(route, { number }, z.array(reviewShape))).filter(
      ({ state }) => verdicts[state],
    );
    const comments = submitted.map(
      (review): Comment => ({
        ...commentOf("review", review, review.submitted_at),
        verdict: review.dismissed ? "commented" : verdicts[review.state],
      }),
    );
    const waiting = submitted.filter(({ comments_count }) => comments_count > 0);
    while (waiting.length > 0) {
      const requests = waiting
        .splice(0, reviewsAtOnce)
        .map(({ id }) => this.api.request(`${route}/{id}/comments`, { number, id }, z.array(lineCommentShape)));
      // A review may have been deleted meanwhile. Gitea gives a review's comments in no order.
      const found = await Promise.all(requests.map(async (request) => (await unlessRefused(request, 404)) ?? []));
      for (const comment of found.flat().sort((a, b) => a.id - b.id)) {
        const place = { path: comment.path, line: comment.position || null, hunk: comment.diff_hunk };
        comments.push({ ...commentOf("line", comment, comment.created_at), place });
      }
    }
    return comments;
  }

  protected async isWriter(user: string): Promise<boolean> {
    // Gitea answers this only for an administrator, and leaves out what a team grants for the code alone.
    const route = "GET /repos/{owner}/{repo}/collaborators/{user}/permission";
    if (await unlessRefused(this.api.request(route, { user }, permissionShape), 403, 404)) return true;
    const owner = (await this.describe()).owner.login;
    this.#knownWriters ??= knownWriters(this.api, owner).catch((error) => {
      this.#knownWriters = undefined;
      throw error;
    });
    return (await this.#knownWriters).has(user.toLowerCase());
  }

  /** Gitea would open an empty pull request. Its comparison with a fork fails with a 500, so that one goes unchecked. */
  async #isEmpty({ branch, label }: Head, base: string): Promise<boolean> {
    if (label !== branch) return false;
    const [range, shape] = [`${base}...${branch}`, z.object({ total_commits: z.number() })];
    const request = this.api.request("GET /repos/{owner}/{repo}/compare/{range}", { range }, shape);
    return base === branch || (await unlessRefused(request, 404))?.total_commits === 0;
  }
}
