import { Check, CircleDashed, CircleSlash, MessageSquare, X } from "lucide-react";
import type { PullRequest } from "offshoot/client";
import type { ReactNode } from "react";
import { Ago, ErrorNotice, plural } from "../ui/index.ts";
import { PullRequestBadge } from "./badge.tsx";
import css from "./status.module.css";

const outcomes = {
  pending: { label: "Running", Icon: CircleDashed, className: undefined },
  passed: { label: "Passed", Icon: Check, className: css.good },
  failed: { label: "Failed", Icon: X, className: css.bad },
  skipped: { label: "Skipped", Icon: CircleSlash, className: undefined },
  approved: { label: "Approved", Icon: Check, className: css.good },
  changes_requested: { label: "Changes requested", Icon: X, className: css.bad },
  commented: { label: "Commented", Icon: MessageSquare, className: undefined },
};

/** A pull request as its forge last told of it. */
export function PullRequestStatus({ pull }: { pull: PullRequest }) {
  const { url, title, repository, branch, base, checks, reviews, comments, problem } = pull;
  return (
    <article className={css.status} aria-label={`Pull request ${pull.number}`}>
      <ExternalLink url={url}>
        <strong>{title}</strong>
      </ExternalLink>
      <div>
        <PullRequestBadge pull={pull} />
      </div>
      <p>
        {repository}: <code>{branch}</code> into <code>{base}</code>
      </p>
      <ul aria-label="Checks and reviews">
        {checks.map(({ name, state, url }) => (
          <Outcome key={`${name} ${url}`} of={state}>
            {url ? <ExternalLink url={url}>{name}</ExternalLink> : name}
          </Outcome>
        ))}
        {reviews.map(({ author, verdict }) => (
          <Outcome key={`@${author}`} of={verdict}>
            @{author}
          </Outcome>
        ))}
      </ul>
      <p>
        {plural(comments, "comment")} · asked <Ago at={pull.checked_at} />
      </p>
      {problem && <ErrorNotice error={problem} />}
    </article>
  );
}

function Outcome({ of, children }: { of: keyof typeof outcomes; children: ReactNode }) {
  const { label, Icon, className } = outcomes[of];
  return (
    <li>
      <Icon size={14} className={className} />
      <span className="truncate">{children}</span>
      <span className={css.outcome}>{label}</span>
    </li>
  );
}

const ExternalLink = ({ url, children }: { url: string; children: ReactNode }) => (
  <a href={url} target="_blank" rel="noreferrer">
    {children}
  </a>
);
