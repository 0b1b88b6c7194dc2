// A pull request as sessions and tasks show it, with no request to its forge. Fields are added, never changed.
import { type Failure, failureFor } from "../core/errors.ts";
import type { Reader } from "../core/hints/phrase.ts";
import type { PullRequestStatus } from "../core/pull-requests.ts";
import type { PullRequestRecord } from "../store/files/pushes.ts";

export interface PullRequestView extends PullRequestStatus {
  /** On the forge, as `owner/name`. */
  readonly repository: string;
  /** When the forge was last asked, in ISO 8601. */
  readonly checkedAt: string;
  /** Why it gave no answer then. The rest is from its last answer. */
  readonly problem: Failure | null;
}

export function viewPullRequest(reader: Reader, record: PullRequestRecord): PullRequestView {
  const { status, repository, checkedAt, problem } = record;
  return {
    ...status,
    repository: `${repository.owner}/${repository.name}`,
    checkedAt: new Date(checkedAt).toISOString(),
    problem: problem ? failureFor(reader, problem) : null,
  };
}
