// The port to a service that hosts pull requests. test/forges/contract.test.ts proves these promises for each kind.
import type { CheckState, ForgeRepository, PullRequestState, Verdict } from "../core/pull-requests.ts";

export const forgeKinds = ["github", "gitea"] as const;
export type ForgeKind = (typeof forgeKinds)[number];

export interface PullRequest {
  readonly number: number;
  readonly url: string;
  readonly state: PullRequestState;
  readonly title: string;
  readonly body: string;
  readonly isDraft: boolean;
  /** The branch that it is to be merged into. */
  readonly base: string;
  readonly head: {
    readonly branch: string;
    /** Once it is merged or closed, the last commit that it had, whatever the branch has now. */
    readonly commit: string;
    /** The repository that has the branch, which can be a fork. Null if that has been deleted. */
    readonly repository: { readonly owner: string; readonly name: string; readonly cloneUrl: string } | null;
  };
  /** Once it is merged, the base's commit that holds it: a merge commit, a squash, or the last commit of a rebase. */
  readonly mergeCommit: string | null;
}

/** A branch of the forge's repository, or of `owner`'s fork of it. */
export interface HeadBranch {
  readonly owner: string;
  readonly branch: string;
}

export interface PullRequestText {
  readonly title: string;
  readonly body: string;
  readonly base: string;
}

/** A check run or a commit status. */
export interface Check {
  /** Differs between two runs of one check. */
  readonly id: string;
  readonly name: string;
  readonly state: CheckState;
  readonly summary: string;
  readonly url: string | null;
}

/** A comment on the conversation or on some lines, or a submitted review. */
export interface Comment {
  /** Unique among all three kinds. */
  readonly id: string;
  readonly author: string;
  /** A review can have none. */
  readonly body: string;
  readonly url: string;
  /** In Unix milliseconds. */
  readonly createdAt: number;
  /** Only a review has one. A dismissed review counts as `commented`. */
  readonly verdict?: Verdict;
  /** The lines that it is about. `line` is null if the diff's new side lacks them. Gitea keeps an outdated one's. */
  readonly place?: { readonly path: string; readonly line: number | null; readonly hunk: string };
}

/** One repository on a forge. Every method ends within a time limit, and fails with an `OffshootError`. */
export interface Forge {
  readonly kind: ForgeKind;
  readonly repository: ForgeRepository;
  defaultBranch(): Promise<string>;
  /** Rejects with `not_found` if there is none. */
  pullRequest(number: number): Promise<PullRequest>;
  /** The open pull requests from `head`, and the newest of the others, newest first. */
  pullRequestsFrom(head: HeadBranch): Promise<PullRequest[]>;
  /** If one is open already from `head` into that base, returns that one. So a retry never opens a second. */
  open(head: HeadBranch, text: PullRequestText & { readonly isDraft: boolean }): Promise<PullRequest>;
  /** Changes only what is given. A draft stays a draft. */
  update(number: number, text: Partial<PullRequestText>): Promise<PullRequest>;
  /** The latest run of each check of a commit. */
  checks(commit: string): Promise<Check[]>;
  /** The end of a check's log and its annotations, as far as the forge itself holds them. It follows no check's `url`. */
  logOf(check: Check): Promise<string | undefined>;
  /** All pages, oldest first. Reviews that are not yet submitted, and their comments, are left out. */
  comments(number: number): Promise<Comment[]>;
  /** Whether that user may push to the repository. False if the forge will not say. */
  canWrite(user: string): Promise<boolean>;
}
