import { useMutation, useQuery } from "@tanstack/react-query";
import { FileDiff, GitFork, MessageSquare, Play, SquareTerminal, Timer } from "lucide-react";
import type { Entrant, Race } from "offshoot/client";
import { useState } from "react";
import { Link } from "wouter";
import { client } from "../api/client.ts";
import pageCss from "../session/session-page.module.css";
import {
  Badge,
  Button,
  ErrorNotice,
  Notice,
  PageTitle,
  Pending,
  StatusBadge,
  Tabs,
  Toolbar,
  useParam,
} from "../ui/index.ts";
import { EntrantColumn, type View } from "./entrant-column.tsx";
import { formatDuration } from "./entrant-state.tsx";
import { PickDialog } from "./pick-dialog.tsx";
import css from "./race.module.css";

const views = [
  { id: "changes", label: "Changes", icon: <FileDiff size={14} /> },
  { id: "check", label: "Check output", icon: <SquareTerminal size={14} /> },
  { id: "reply", label: "Last reply", icon: <MessageSquare size={14} /> },
] as const satisfies { id: View; [more: string]: unknown }[];

/** The page at `/r/ID`. One view is chosen for all the entrants, so that they can be compared. */
export function RacePage({ raceId }: { raceId: string }) {
  const [asked, setView] = useParam("view");
  const [picked, setPicked] = useState<Entrant>();
  const query = useQuery({
    queryKey: ["race", raceId],
    queryFn: () => client.races.get(raceId),
    // A check that ends changes no session, so the change feed says nothing of it.
    refetchInterval: ({ state }) => (state.data?.status === "running" || state.data?.status === "interrupted") && 1000,
    meta: { live: true },
  });
  const race = query.data;
  if (!race) return <Pending query={query} />;

  const view = views.find(({ id }) => id === asked)?.id ?? "changes";
  const title = race.entrants[0]?.session.title || race.name;
  const source = race.entrants[0]?.session.forked_from;
  return (
    <>
      <PageTitle>{`Race: ${title}`}</PageTitle>
      <Toolbar
        parent={{ href: "/s", label: "Sessions" }}
        heading={
          <>
            <h1 className="truncate" title={race.prompt.slice(0, 2000)}>
              Race: {title}
            </h1>
            {(race.status === "running" || race.status === "interrupted") && <StatusBadge status={race.status} />}
            {race.status === "stopped" && <Badge>Stopped</Badge>}
          </>
        }
      />
      <div className={pageCss.bar}>
        <Tabs
          label="What to compare"
          tabs={views}
          value={view}
          onChange={(id) => setView(id === "changes" ? "" : id)}
        />
        <div className={pageCss.origins}>
          {source && (
            <Link href={`/s/${source.session_id}`}>
              <GitFork size={13} />
              {source.seq ? `Forked at #${source.seq}` : "Forked at the start"}
            </Link>
          )}
          <span title="The check" className={css.check}>
            <SquareTerminal size={13} />
            <code className="truncate">{race.check}</code>
          </span>
          <span title="The time limit for each entrant">
            <Timer size={13} />
            {formatDuration(race.timeout_seconds * 1000)}
          </span>
        </div>
      </div>
      <Standing race={race} />
      <div className={css.columns}>
        {race.entrants.map((entrant) => (
          <EntrantColumn key={entrant.session.id} {...{ race, entrant, view }} onPick={() => setPicked(entrant)} />
        ))}
      </div>
      {picked && <PickDialog race={race} entrant={picked} onClose={() => setPicked(undefined)} />}
    </>
  );
}

/** What the columns do not say by themselves. */
function Standing({ race: { id, status, winner, entrants, merged, merge_error } }: { race: Race }) {
  const resume = useMutation({ mutationFn: () => client.races.resume(id) });
  if (status === "running") return null;
  if (status === "interrupted") {
    const action = (
      <Button size="sm" icon={Play} busy={resume.isPending} onClick={() => resume.mutate()}>
        Resume
      </Button>
    );
    return (
      <Notice tone="warning" className={css.banner} action={action}>
        The process that ran this race has ended. It can continue from where it was.
      </Notice>
    );
  }
  if (merge_error) return <ErrorNotice error={merge_error} className={css.banner} />;
  if (merged) {
    const name = entrants.find(({ session }) => session.id === merged.session_id)?.session.name ?? "an entrant";
    return (
      <Notice className={css.banner}>
        Merged {name} into {merged.into}. The others stay, as forks.
      </Notice>
    );
  }
  if (winner) return null;
  const passers = entrants.filter(({ passed }) => passed);
  const flaw = passers.some((each) => each.changed_since_check) ? "have changed since" : "changed nothing";
  return (
    <Notice tone="warning" className={css.banner}>
      There is no winner: {passers.length > 0 ? `those that passed ${flaw}` : "no entrant passed the check"}.
    </Notice>
  );
}
