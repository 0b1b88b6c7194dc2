import { useMutation } from "@tanstack/react-query";
import { GitMerge, Hourglass, MessageSquare, Square, SquareTerminal, Trophy } from "lucide-react";
import type { Entrant, Race } from "offshoot/client";
import { useId } from "react";
import { Link } from "wouter";
import { client } from "../api/client.ts";
import { DiffView } from "../changes/diff-view.tsx";
import { useDiff } from "../changes/use-diff.ts";
import { useLookingAt } from "../notifications/looking.ts";
import { Markdown } from "../session/markdown.tsx";
import {
  Badge,
  Button,
  cx,
  DiffStat,
  EmptyState,
  ErrorNotice,
  formatCost,
  modelName,
  Notice,
  Pending,
  scrollable,
} from "../ui/index.ts";
import { EntrantState, formatDuration } from "./entrant-state.tsx";
import css from "./race.module.css";

export type View = "changes" | "check" | "reply";

interface EntrantColumnProps {
  race: Race;
  entrant: Entrant;
  view: View;
  onPick: () => void;
}

export function EntrantColumn({ race, entrant, view, onPick }: EntrantColumnProps) {
  const { session, status, diff, error, question, changed_since_check: hasChanged } = entrant;
  const { id, name, agent_name, llm_model, total_cost_usd } = session;
  const nameId = useId();
  useLookingAt(id);
  const stop = useMutation({ mutationFn: () => client.sessions.stop(id) });
  const isWinner = race.winner === id;
  const hasEnded = race.status === "completed" || race.status === "stopped";
  const canMerge = hasEnded && !race.merged && (hasChanged || Boolean(diff?.files));
  return (
    <section className={cx(css.column, isWinner && css.winner)} aria-labelledby={nameId}>
      <header>
        <div className={css.line}>
          <h2 className="truncate" title={llm_model}>
            {agent_name === "default" ? modelName(llm_model) : `${agent_name} on ${modelName(llm_model)}`}
          </h2>
          {(status === "running" || status === "checking") && (
            <Button size="sm" icon={Square} busy={stop.isPending} onClick={() => stop.mutate()}>
              Stop
            </Button>
          )}
          {canMerge && (
            <Button size="sm" icon={GitMerge} variant={isWinner ? "primary" : "secondary"} onClick={onPick}>
              Merge
            </Button>
          )}
          {race.merged?.session_id === id && <Badge icon={GitMerge}>Merged</Badge>}
        </div>
        <div className={cx(css.line, css.figures)}>
          {!isWinner && <EntrantState entrant={entrant} />}
          {isWinner && (
            <Badge tone="success" icon={Trophy} title="The smallest diff that passes">
              Winner
            </Badge>
          )}
          {diff && diff.files > 0 && !hasChanged && <DiffStat additions={diff.additions} deletions={diff.deletions} />}
          <span>{formatDuration(entrant.duration_ms)}</span>
          {typeof total_cost_usd === "number" && <span>{formatCost(total_cost_usd)}</span>}
          <Link id={nameId} href={`/s/${id}`} className="truncate" title="Open its session">
            {name}
          </Link>
        </div>
      </header>
      {error && <ErrorNotice error={error} className={css.remark} />}
      {question && (
        <Notice tone="warning" className={css.remark}>
          It was stopped, since nobody answers in a race: {question}
        </Notice>
      )}
      {view === "changes" && (diff ? <Changes entrant={entrant} /> : <NotYet entrant={entrant} what="changes" />)}
      {view === "check" && <CheckOutput entrant={entrant} />}
      {view === "reply" && <Reply entrant={entrant} />}
    </section>
  );
}

const isOver = ({ status }: Entrant) => status !== "running" && status !== "checking" && status !== "interrupted";

function NotYet({ entrant, what }: { entrant: Entrant; what: string }) {
  if (isOver(entrant)) return <EmptyState icon={Hourglass} title={`No ${what}`} />;
  return (
    <EmptyState icon={Hourglass} title={entrant.status === "interrupted" ? "Not finished" : "Still at work"}>
      <Link href={`/s/${entrant.session.id}`} className={css.link}>
        Open its session
      </Link>
    </EmptyState>
  );
}

export const diffIdOf = ({ session, prompt_id }: Entrant) => `${session.id} ${prompt_id}`;

/** Shows only what the entrant changed itself, and not what it was forked with. */
function Changes({ entrant }: { entrant: Entrant }) {
  const { session, prompt_id, diff: size, changed_since_check: hasChanged } = entrant;
  const version = [session.updated_at, session.thread_id, hasChanged];
  const diff = useDiff(diffIdOf(entrant), version, async () =>
    size?.files || hasChanged ? client.sessions.diff(session.id, { since: prompt_id }) : { patch: "" },
  );
  return diff.data ? <DiffView patch={diff.data.patch} /> : <Pending query={diff} />;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: colours are what is being removed
const colours = /\x1b\[[0-?]*[ -/]*[@-~]/g;

function CheckOutput({ entrant }: { entrant: Entrant }) {
  const { check } = entrant;
  if (!check && !isOver(entrant)) return <NotYet entrant={entrant} what="check output" />;
  if (!check) {
    return (
      <EmptyState icon={SquareTerminal} title="Not checked">
        The check is run only after a run that completes.
      </EmptyState>
    );
  }
  return (
    <div ref={scrollToEnd} {...scrollable("Output")} className={css.scroll}>
      <pre className={css.output}>{check.output.replace(colours, "")}</pre>
      <p className={css.exit}>
        {check.exit_code === null ? "Ended before it finished" : `Exit code ${check.exit_code}`}
      </p>
    </div>
  );
}

/** A check's verdict is at its end. */
function scrollToEnd(element: HTMLElement | null): void {
  element?.scrollTo({ top: element.scrollHeight });
}

function Reply({ entrant }: { entrant: Entrant }) {
  if (!entrant.text)
    return entrant.diff ? (
      <EmptyState icon={MessageSquare} title="No reply" />
    ) : (
      <NotYet entrant={entrant} what="reply" />
    );
  return (
    <div {...scrollable("Reply")} className={css.scroll}>
      <Markdown text={entrant.text} />
    </div>
  );
}
