import { Flag, FolderSync, GitFork, History, SearchCheck } from "lucide-react";
import type { Session } from "offshoot/client";
import { Link } from "wouter";
import { Badge, Button, cx } from "../ui/index.ts";
import { describeStep, type Step } from "./steps.ts";
import css from "./timeline.module.css";

const actions = [
  { kind: "fork", icon: GitFork, word: "Fork", label: "Fork from here" },
  { kind: "race", icon: Flag, word: "Race", label: "Race from here" },
  { kind: "rewind", icon: History, word: "Rewind", label: "Rewind to here" },
  { kind: "restore", icon: FolderSync, word: "Restore", label: "Restore these files" },
  { kind: "bisect", icon: SearchCheck, word: "Bisect", label: "Bisect" },
] as const;

export type StepAction = (typeof actions)[number]["kind"];

interface StepHeadProps {
  step: Step;
  /** Set if the step is a fork's source's. */
  source: Session["forked_from"] | undefined;
  onAction: (action: StepAction) => void;
}

export function StepHead({ step, source, onAction }: StepHeadProps) {
  const { seq, is_error, approximate } = step.entry;
  const { Icon, label, gist } = describeStep(step);
  return (
    <div className={css.head}>
      <h2>
        <span className={css.seq}>#{seq}</span>
        <Icon size={14} />
        {label}
        <span className={cx("truncate", css.gist, step.call && css.code)}>{gist}</span>
        {is_error && <Badge tone="danger">Failed</Badge>}
        {approximate && (
          <Badge
            tone="warning"
            title="An outside agent had already continued, so these files may be of a later moment."
          >
            Approximate
          </Badge>
        )}
        {source && (
          <Link href={`/s/${source.session_id}/timeline?step=${seq}&entry=${step.entry.id}`}>
            <Badge icon={GitFork} title="Open it in the session that this one was forked from">
              Inherited
            </Badge>
          </Link>
        )}
      </h2>
      <div>
        {actions.map(({ kind, icon, word, label }) => (
          <Button
            key={kind}
            variant="ghost"
            size="sm"
            icon={icon}
            title={label}
            aria-label={label}
            onClick={() => onAction(kind)}
          >
            {word}
          </Button>
        ))}
      </div>
    </div>
  );
}
