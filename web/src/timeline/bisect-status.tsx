import { useMutation } from "@tanstack/react-query";
import { Check, CircleStop, SearchCheck, X } from "lucide-react";
import type { Bisection } from "offshoot/client";
import { client } from "../api/client.ts";
import { Output } from "../session/call.tsx";
import { Button, ErrorNotice, IconButton, plural, Spinner } from "../ui/index.ts";
import css from "./bisect.module.css";

interface BisectStatusProps {
  sessionId: string;
  bisection: Bisection;
  /** The entry whose step is shown. If it was checked, the check's output is offered. */
  seq: number;
  onGoTo: (seq: number) => void;
  onDismiss: () => void;
}

function sentenceOf({ status, most_left, found, message }: Bisection): string {
  if (status === "running") return most_left > 0 ? `Up to ${plural(most_left, "check")} to go.` : "Finishing.";
  if (found) return `The check first fails after #${found.seq}.`;
  return message ?? (status === "stopped" ? "The search was stopped." : "The search failed.");
}

export function BisectStatus({ sessionId, bisection, seq, onGoTo, onDismiss }: BisectStatusProps) {
  const { id, check, status, checks, most_left, found, error } = bisection;
  const stop = useMutation({ mutationFn: () => client.sessions.stopBisection(sessionId, id) });
  const isRunning = status === "running";
  const here = checks.find((each) => each.seq === seq);
  return (
    <section aria-label="Bisect" className={css.bisect}>
      <header>
        {isRunning ? <Spinner /> : <SearchCheck size={14} />}
        <p role="status">
          <strong>{sentenceOf(bisection)}</strong> <code title={check}>{check}</code>
        </p>
        {isRunning && <progress aria-label="Checks done" value={checks.length} max={checks.length + most_left} />}
        {found && found.seq !== seq && (
          <Button size="sm" variant="primary" onClick={() => onGoTo(found.seq)}>
            Show #{found.seq}
          </Button>
        )}
        {found && found.seq === seq && (
          <Button size="sm" onClick={() => onGoTo(found.before_seq)}>
            Go to just before it
          </Button>
        )}
        {isRunning ? (
          <Button size="sm" icon={CircleStop} busy={stop.isPending} onClick={() => stop.mutate()}>
            Stop
          </Button>
        ) : (
          <IconButton icon={X} label="Dismiss" size="sm" onClick={onDismiss} />
        )}
      </header>
      {error && <ErrorNotice error={error} />}
      {checks.length > 0 && (
        <ol aria-label="Checks" className={css.checks}>
          {checks.map((each) => (
            <li key={each.seq}>
              <button type="button" aria-current={each === here || undefined} onClick={() => onGoTo(each.seq)}>
                {each.passed ? <Check size={12} className={css.passed} /> : <X size={12} className={css.failed} />}
                {`#${each.seq} ${each.passed ? "passes" : each.exit_code === null ? "times out" : "fails"}`}
              </button>
            </li>
          ))}
        </ol>
      )}
      {here?.output && (
        <details>
          <summary>The check's output at #{seq}</summary>
          <Output text={here.output} />
        </details>
      )}
    </section>
  );
}
