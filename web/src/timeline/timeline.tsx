import { GitCommitHorizontal, X } from "lucide-react";
import type { Entry, Session } from "offshoot/client";
import { memo, useMemo, useState } from "react";
import { useLocation } from "wouter";
import { type Actions, ActionsContext } from "../session/actions.ts";
import { useConversation } from "../session/use-conversation.ts";
import { Button, EmptyState, ErrorNotice, IconButton, Loading, Notice } from "../ui/index.ts";
import { useNarrow } from "../ui/media.ts";
import { BisectStatus } from "./bisect-status.tsx";
import { Controls } from "./controls.tsx";
import { type Place, usePlace } from "./place.ts";
import type { Selection } from "./selection.ts";
import { type StepDialog, StepDialogs } from "./step-dialogs.tsx";
import { type StepAction, StepHead } from "./step-head.tsx";
import { StepList } from "./step-list.tsx";
import { StepPanel } from "./step-panel.tsx";
import { indexAt, type Step, stepsOf } from "./steps.ts";
import css from "./timeline.module.css";
import { asItApplies, useBisection } from "./use-bisection.ts";

/** With `at`, it shows the attempt that ended with that entry, which a rewind has left behind. */
export const Timeline = memo(function Timeline({ sessionId, at }: { sessionId: string; at?: string }) {
  const { conversation, error, retry } = useConversation(sessionId, at);
  const { session, entries } = conversation ?? {};
  // The end of a long session comes first, and the scrubber would shift as the rest did.
  const steps = useMemo(() => (entries && (entries[0]?.seq ?? 1) === 1 ? stepsOf(entries) : undefined), [entries]);
  const [opened, open] = useState<StepDialog>();
  const [place, move] = usePlace();
  const search = useBisection(sessionId, place, move);
  const [, navigate] = useLocation();
  const inTask = Boolean(session?.task_id);
  const actions = useMemo(
    (): Actions => ({ sessionId, hasFiles: true, inTask, open, unfolded: new Map() }),
    [sessionId, inTask],
  );
  const toPresent = () =>
    at ? navigate(`/s/${sessionId}/timeline`) : move({ step: undefined, entry: undefined, since: undefined });
  const tryAgain = (
    <Button size="sm" onClick={retry}>
      Try again
    </Button>
  );

  function content() {
    if (!session || !entries || !steps) return !error && <Loading />;
    if (steps.length > 0) return <Steps attempt={at} {...{ session, entries, steps, place, move, search, open }} />;
    return (
      <EmptyState icon={GitCommitHorizontal} title="There are no steps yet">
        Once the agent works, you can see its folder here as it was at each step.
      </EmptyState>
    );
  }

  return (
    <ActionsContext value={actions}>
      <div className={css.timeline}>
        {error ? <ErrorNotice error={error} className={css.banner} action={tryAgain} /> : null}
        {at && (
          <Notice
            className={css.banner}
            action={
              <Button size="sm" onClick={toPresent}>
                Back to the present
              </Button>
            }
          >
            A rewind left this attempt behind.
          </Notice>
        )}
        {search.isLost && (
          <Notice
            tone="warning"
            className={css.banner}
            action={<IconButton icon={X} label="Dismiss" size="sm" onClick={search.dismiss} />}
          >
            The bisection ended when the server stopped. The session is as it was, so you can start it again.
          </Notice>
        )}
        {content()}
      </div>
      {session && opened && <StepDialogs {...{ session, opened, open }} onMoved={toPresent} onBisect={search.show} />}
    </ActionsContext>
  );
});

interface StepsProps {
  session: Session;
  entries: readonly Entry[];
  steps: readonly Step[];
  attempt: string | undefined;
  place: Place;
  move: (change: Place) => void;
  search: ReturnType<typeof useBisection>;
  open: (dialog: StepDialog) => void;
}

function Steps({ session, entries, steps, attempt, place, move, search, open }: StepsProps) {
  const { id, forked_from: source } = session;
  const isNarrow = useNarrow();
  const [seq, since] = [Number(place.step) || undefined, Number(place.since) || undefined];
  const index = indexAt(steps, seq ?? Infinity);
  const anchor = since && indexAt(steps, since);
  const entryAt = (at: number) => (steps[at] as Step).entry;
  const bisection = search.bisection && asItApplies(search.bisection, entries);

  const selection: Selection = {
    ...{ steps, index, anchor },
    // A fork that was rewound has steps of its own with the numbers of inherited ones.
    inherited: steps.filter(({ entry }) => entry.seq <= (source?.seq ?? 0) && entry.created_at <= session.created_at)
      .length,
    verdicts: new Map(bisection?.checks.map(({ seq, passed }) => [seq, passed])),
    select(to, extend) {
      const entry = to === Infinity ? undefined : entryAt(Math.max(0, Math.min(to, steps.length - 1)));
      const from = extend ? (place.since ?? String(entryAt(index).seq)) : place.since;
      move({ step: entry?.seq.toString(), entry: entry?.id, since: from });
    },
  };

  function onAction(kind: StepAction) {
    const entry = entryAt(index);
    if (kind === "restore") open({ kind, point: entry });
    else if (kind !== "bisect") open({ kind, entry });
    else if (anchor === undefined || anchor === index) open({ kind, ends: [entry] });
    else open({ kind, ends: anchor < index ? [entryAt(anchor), entry] : [entry, entryAt(anchor)] });
  }

  const asked = seq && entries[seq - 1];
  return (
    <>
      {seq && (!asked || (place.entry && place.entry !== asked.id)) && <LeftBehind sessionId={id} place={place} />}
      <Controls selection={selection} isFollowing={!seq} isRunning={session.status === "running" && !attempt} />
      {bisection && (
        <BisectStatus
          sessionId={id}
          bisection={bisection}
          seq={entryAt(index).seq}
          onGoTo={(to) => {
            selection.select(indexAt(steps, to));
            move({ since: undefined });
          }}
          onDismiss={search.dismiss}
        />
      )}
      <div className={css.body}>
        {!isNarrow && <StepList selection={selection} />}
        <div className={css.panel}>
          <StepHead
            step={steps[index] as Step}
            source={index < selection.inherited ? source : undefined}
            onAction={onAction}
          />
          <StepPanel sessionId={id} {...{ attempt, selection, place, move }} />
        </div>
      </div>
    </>
  );
}

/** The address names a step that the session does not have, so the nearest is shown. */
function LeftBehind({ sessionId, place: { step, entry } }: { sessionId: string; place: Place }) {
  const [, navigate] = useLocation();
  const search = new URLSearchParams(location.search);
  search.set("at", entry ?? "");
  const show = (
    <Button size="sm" onClick={() => navigate(`/s/${sessionId}/timeline?${search}`)}>
      Show that attempt
    </Button>
  );
  return (
    <Notice tone="warning" className={css.banner} action={entry && show}>
      {entry ? `A rewind has left that step #${step} behind.` : `There is no step #${step}.`} This is the nearest.
    </Notice>
  );
}
