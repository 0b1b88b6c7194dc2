import { GitMerge, GitPullRequest, GitPullRequestClosed, GitPullRequestDraft } from "lucide-react";
import type { PullRequest } from "offshoot/client";
import { Badge } from "../ui/index.ts";

/** The one fact about a pull request that most needs saying. */
function summaryOf({ state, draft, checks, reviews }: PullRequest) {
  if (state === "merged") return { text: "merged", tone: "accent", icon: GitMerge } as const;
  if (state === "closed") return { text: "closed", tone: "neutral", icon: GitPullRequestClosed } as const;
  const icon = draft ? GitPullRequestDraft : GitPullRequest;
  const has = new Set([...checks.map((check) => check.state), ...reviews.map((review) => review.verdict)]);
  if (has.has("failed")) return { text: "checks failed", tone: "danger", icon } as const;
  if (has.has("changes_requested")) return { text: "changes requested", tone: "warning", icon } as const;
  if (has.has("pending")) return { text: "checks running", tone: "neutral", icon } as const;
  if (has.has("approved")) return { text: "approved", tone: "success", icon } as const;
  return { text: draft ? "draft" : "open", tone: "neutral", icon } as const;
}

export function PullRequestBadge({ pull }: { pull: PullRequest }) {
  const { text, tone, icon } = summaryOf(pull);
  return (
    <Badge tone={tone} icon={icon} title={`Pull request ${pull.number} of ${pull.repository}`}>
      #{pull.number} {text}
    </Badge>
  );
}
