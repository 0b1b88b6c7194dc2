import { ArrowRight, GitCompareArrows, X } from "lucide-react";
import { Link } from "wouter";
import { Button, Tabs } from "../ui/index.ts";
import { useNarrow } from "../ui/media.ts";
import { useOpenFolders } from "./folder-tree.tsx";
import type { Place } from "./place.ts";
import { useComparison, usePaced } from "./queries.ts";
import type { Selection } from "./selection.ts";
import { countOf, isUnchanged, StepChanges } from "./step-changes.tsx";
import { StepDetails } from "./step-details.tsx";
import { StepFiles } from "./step-files.tsx";
import { StepList } from "./step-list.tsx";
import { indexAt, type Step } from "./steps.ts";
import css from "./timeline.module.css";
import { Unread } from "./unread.tsx";

interface StepPanelProps {
  sessionId: string;
  /** The last entry of the attempt that is shown, if a rewind has left it behind. */
  attempt: string | undefined;
  selection: Selection;
  place: Place;
  move: (change: Place) => void;
}

/** The chosen step: what it changed, the folder that it left, and what was said or run. */
export function StepPanel({ sessionId, attempt, selection, place, move }: StepPanelProps) {
  const { steps, index, anchor, select } = selection;
  const stepAt = (at: number) => steps[at] as Step;
  const [first, last] = anchor === undefined ? [index - 1, index] : [Math.min(anchor, index), Math.max(anchor, index)];
  const wanted = { sessionId, at: stepAt(index).entry, from: steps[first]?.entry, to: stepAt(last).entry };
  const { range, isBehind } = usePaced(wanted);
  const comparison = useComparison(range);
  const compared = comparison.data;
  const folders = useOpenFolders(place.path);

  const views = [
    { id: "changes", label: "Changes", count: compared && countOf(compared) },
    { id: "files", label: "Files" },
    { id: "details", label: "Details" },
    ...(useNarrow() ? [{ id: "steps", label: "Steps" }] : []),
  ];
  const view = views.find(({ id }) => id === place.view) ?? (views[0] as (typeof views)[number]);
  const open = (path: string | undefined) => move({ view: "files", path });
  const compareWith = (step: Step | undefined) => move({ since: step?.entry.seq.toString() });

  function changes() {
    if (!compared) return <Unread query={comparison} />;
    const { from, to } = compared;
    const shown = indexAt(steps, to.seq);
    const prompt = steps.findLast(({ entry }, at) => at < shown - 1 && entry.kind === "user");
    const why = !from ? "The files start here." : `No file changed between #${from.seq} and #${to.seq}.`;
    return (
      <StepChanges sessionId={sessionId} compared={compared} onOpen={open}>
        <StepDetails step={stepAt(shown)}>
          {isUnchanged(compared) && (
            <p className={css.quiet}>
              {why}
              {prompt && anchor === undefined && (
                <Button size="sm" onClick={() => compareWith(prompt)}>
                  Compare with the prompt at #{prompt.entry.seq}
                </Button>
              )}
            </p>
          )}
        </StepDetails>
      </StepChanges>
    );
  }

  function content() {
    if (view.id === "changes") return changes();
    if (view.id === "steps") return <StepList selection={selection} />;
    if (view.id === "files") {
      const goTo = (seq: number) => select(indexAt(steps, seq));
      return <StepFiles {...{ range, compared, folders }} path={place.path} onOpen={open} onGoTo={goTo} />;
    }
    return (
      <StepDetails step={stepAt(index)}>
        <p className={css.quiet}>
          {new Date(wanted.at.created_at * 1000).toLocaleString()}
          <Link href={`/s/${sessionId}?step=${wanted.at.seq}${attempt ? `&at=${attempt}` : ""}`}>Open in the chat</Link>
        </p>
      </StepDetails>
    );
  }

  return (
    <>
      <div className={css.views}>
        <Tabs
          label="Views of the step"
          tabs={views}
          value={view.id}
          onChange={(id) => move({ view: id === "changes" ? undefined : id })}
        />
        {anchor === undefined ? (
          <Button
            variant="ghost"
            size="sm"
            icon={GitCompareArrows}
            aria-label="Compare from here"
            title="Compare the next step that you choose with this one. Shift-click a step to do both at once."
            onClick={() => compareWith(stepAt(index))}
          >
            <span className={css.word}>Compare from here</span>
          </Button>
        ) : (
          <Button size="sm" title="Stop comparing" className={css.comparing} onClick={() => compareWith(undefined)}>
            <span className="visually-hidden">Stop comparing </span>#{wanted.from?.seq}
            <ArrowRight size={12} role="img" aria-label="with" />#{wanted.to.seq}
            <X size={14} />
          </Button>
        )}
      </div>
      <div
        role="tabpanel"
        aria-label={view.label}
        aria-busy={isBehind && (view.id === "changes" || view.id === "files")}
        className={css.view}
      >
        {content()}
      </div>
    </>
  );
}
