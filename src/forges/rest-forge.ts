import { z } from "zod";
import { badInput, notFound, OffshootError, refused } from "../core/errors.ts";
import type { ForgeRepository } from "../core/pull-requests.ts";
import { Api } from "./api/api.ts";
import type { Access, Dialect } from "./api/connection.ts";
import { isRefusal, unlessRefused } from "./api/refusal.ts";
import type { Check, Comment, Forge, ForgeKind, HeadBranch, PullRequest, PullRequestText } from "./forge.ts";
import { checkText } from "./text.ts";
import { commentOf, commentShape, type Pull, pullShape, type Repository, repositoryShape } from "./wire.ts";

export type NewPullRequest = Parameters<Forge["open"]>[1];

/** A head branch under the name that its owner has now. */
export interface Head extends HeadBranch {
  /** How a request names it: `branch` in the repository itself, and `owner:branch` in a fork. */
  readonly label: string;
}

/** Forges ignore case in the names of accounts. */
export const isSameName = (a: string, b: string | undefined): boolean => a.toLowerCase() === b?.toLowerCase();

/** What GitHub and Gitea do alike, since Gitea's API follows GitHub's. */
export abstract class RestForge implements Forge {
  abstract readonly kind: ForgeKind;
  readonly repository: ForgeRepository;
  protected readonly api: Api;
  #described: Repository | undefined;
  readonly #writers = new Map<string, Promise<boolean>>();

  constructor(access: Access, dialect: Dialect) {
    this.repository = access.repository;
    this.api = new Api(access, dialect);
  }

  abstract checks(commit: string): Promise<Check[]>;
  abstract logOf(check: Check): Promise<string | undefined>;
  protected abstract pullRequestOf(pull: Pull): PullRequest;
  /** These may include pull requests from other heads. */
  protected abstract listOpen(head: Head): Promise<Pull[]>;
  protected abstract listClosed(head: Head): Promise<Pull[]>;
  protected abstract create(head: Head, text: NewPullRequest): Promise<Pull>;
  protected abstract edit(number: number, text: Partial<PullRequestText>): Promise<Pull>;
  /** Submitted reviews, and their comments on lines. */
  protected abstract reviews(number: number): Promise<Comment[]>;
  protected abstract isWriter(user: string): Promise<boolean>;

  async defaultBranch(): Promise<string> {
    return (await this.describe()).default_branch;
  }

  async pullRequest(number: number): Promise<PullRequest> {
    return this.pullRequestOf(await this.#about(number, () => this.getPull(number)));
  }

  async pullRequestsFrom(given: HeadBranch): Promise<PullRequest[]> {
    const head = await this.#resolve(given);
    // In this order, one that is closed between the two requests is in both lists, and not in neither.
    const open = this.from(head, await this.listOpen(head));
    const closed = this.from(head, await this.listClosed(head)).slice(0, 1);
    const stillOpen = open.filter(({ number }) => number !== closed[0]?.number);
    return [...stillOpen, ...closed].sort((a, b) => b.number - a.number);
  }

  async open(given: HeadBranch, text: NewPullRequest): Promise<PullRequest> {
    checkText(text);
    const head = await this.#resolve(given);
    const findOpen = async () => this.from(head, await this.listOpen(head)).find(({ base }) => base === text.base);
    const existing = await findOpen();
    if (existing) return existing;
    try {
      return this.pullRequestOf(await this.create(head, text));
    } catch (error) {
      if (!(error instanceof OffshootError)) throw error;
      // Someone else may have been first, or the forge may have opened it and its answer been lost.
      const opened = await findOpen().catch(() => undefined);
      if (opened) return opened;
      throw await this.#whyNotOpened(error, head, text.base);
    }
  }

  async update(number: number, text: Partial<PullRequestText>): Promise<PullRequest> {
    checkText(text);
    const { title, body, base } = text;
    if ((title ?? body ?? base) === undefined) return this.pullRequest(number);
    // Gitea would change the title and the body before it found that the base is missing.
    if (base !== undefined) await this.#checkBase(base);
    return this.pullRequestOf(await this.#about(number, () => this.edit(number, { title, body, base })));
  }

  comments(number: number): Promise<Comment[]> {
    return this.#about(number, async () => {
      const reviews = await this.reviews(number);
      const route = "GET /repos/{owner}/{repo}/issues/{number}/comments";
      const posts = await this.api.list(route, { number }, z.array(commentShape));
      const conversation = posts.map((post) => commentOf("comment", post, post.created_at));
      return [...conversation, ...reviews].sort((a, b) => a.createdAt - b.createdAt);
    });
  }

  canWrite(user: string): Promise<boolean> {
    const key = user.toLowerCase();
    const known = this.#writers.get(key);
    if (known) return known;
    const asked = this.isWriter(user);
    this.#writers.set(key, asked);
    asked.catch(() => this.#writers.delete(key));
    return asked;
  }

  /** The repository as it is now, which may be under another name or owner than the remote's URL has. */
  protected async describe(): Promise<Repository> {
    this.#described ??= await this.api.request("GET /repos/{owner}/{repo}", {}, repositoryShape);
    return this.#described;
  }

  protected getPull(number: number): Promise<Pull> {
    return this.api.request("GET /repos/{owner}/{repo}/pulls/{number}", { number }, pullShape);
  }

  /** Those of `pulls` that are from `head`, newest first. */
  protected from(head: Head, pulls: readonly Pull[]): PullRequest[] {
    return pulls
      .map((pull) => this.pullRequestOf(pull))
      .filter(({ head: { branch, repository } }) => branch === head.branch && isSameName(head.owner, repository?.owner))
      .sort((a, b) => b.number - a.number);
  }

  protected noCommits(head: Head, base: string): OffshootError {
    const hint = "Push a change first, or choose another base.";
    return refused(`The branch '${head.label}' has no commits that '${base}' lacks.`, hint);
  }

  /** Runs `request`, and says which is missing if the forge finds nothing: the repository, or the commit. */
  protected async aboutCommit<Value>(commit: string, request: () => Promise<Value>): Promise<Value> {
    const found = await unlessRefused(request(), 404, 422);
    if (found !== undefined) return found;
    await this.describe();
    throw notFound(`${this.#name} has no commit ${commit}.`, "Push it first.");
  }

  get #name(): string {
    return `${this.repository.owner}/${this.repository.name}`;
  }

  async #about<Value>(number: number, request: () => Promise<Value>): Promise<Value> {
    const found = Number.isSafeInteger(number) && number > 0 ? await unlessRefused(request(), 404) : undefined;
    if (found !== undefined) return found;
    await this.#checkEnabled();
    throw notFound(`${this.#name} has no pull request ${number}.`, "Check its number on the forge.");
  }

  async #resolve({ owner, branch }: HeadBranch): Promise<Head> {
    const current = (await this.#checkEnabled()).owner.login;
    const isOwn = isSameName(owner, this.repository.owner) || isSameName(owner, current);
    return isOwn ? { owner: current, branch, label: branch } : { owner, branch, label: `${owner}:${branch}` };
  }

  async #checkEnabled(): Promise<Repository> {
    const described = await this.describe();
    if (described.has_pull_requests !== false) return described;
    throw refused(`${this.#name} has pull requests turned off.`, "Turn them on in its settings, or only push.");
  }

  async #checkBase(branch: string): Promise<void> {
    const request = this.api.request("GET /repos/{owner}/{repo}/branches/{branch}", { branch }, z.object({}));
    // A token may be allowed pull requests and not branches. The forge then has the last word.
    const isMissing = await unlessRefused(request, 403).then(
      () => false,
      (error) => isRefusal(error, 404) || Promise.reject(error),
    );
    if (!isMissing) return;
    const hint = `Push that branch first, or choose another base, such as '${await this.defaultBranch()}'.`;
    throw badInput(`${this.#name} has no branch '${branch}' to merge into.`, hint);
  }

  async #whyNotOpened(error: OffshootError, head: Head, base: string): Promise<OffshootError> {
    if (error.code === "forge_failed")
      return new OffshootError(error.code, error.message, "Try again. If it was opened after all, that one is used.");
    if (!isRefusal(error, 403, 404, 422, 423)) return error;
    if ((await this.describe()).archived)
      return refused(`${this.#name} is archived, and takes no pull requests.`, "Unarchive it in its settings.");
    if (error.status === 403) return error;
    await this.#checkBase(base);
    // GitHub gives these causes no code of their own.
    if (/no commits between/i.test(error.reason)) return this.noCommits(head, base);
    if (/draft pull requests are not supported/i.test(error.reason))
      return refused(`${this.#name} cannot have draft pull requests.`, "Open it as one that is not a draft.");
    if (error.status === 404 || /head is invalid/.test(error.reason))
      return notFound(`${this.#name} cannot see a branch '${head.label}'.`, "Push it first, there or to a fork.");
    return error;
  }
}
