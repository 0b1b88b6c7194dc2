// A pull request as it was last seen on its forge. These shapes are public: fields are added, never changed.

export const pullRequestStates = ["open", "merged", "closed"] as const;
export type PullRequestState = (typeof pullRequestStates)[number];

export const checkStates = ["pending", "passed", "failed", "skipped"] as const;
export type CheckState = (typeof checkStates)[number];

export const verdicts = ["approved", "changes_requested", "commented"] as const;
export type Verdict = (typeof verdicts)[number];

export interface ForgeRepository {
  /** The forge's address, with no final slash, such as `https://github.com`. */
  readonly url: string;
  readonly owner: string;
  readonly name: string;
}

export interface PullRequestLink {
  readonly number: number;
  readonly url: string;
  readonly state: PullRequestState;
}

export interface PullRequestStatus extends PullRequestLink {
  readonly title: string;
  readonly draft: boolean;
  readonly branch: string;
  readonly base: string;
  /** The newest commit of its branch. */
  readonly commit: string;
  readonly checks: readonly { readonly name: string; readonly state: CheckState; readonly url: string | null }[];
  /** Each reviewer's latest verdict. */
  readonly reviews: readonly { readonly author: string; readonly verdict: Verdict }[];
  readonly comments: number;
}
