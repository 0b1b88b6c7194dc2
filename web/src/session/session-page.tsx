import { useQuery } from "@tanstack/react-query";
import {
  Bot,
  FileDiff,
  GitBranch,
  GitCommitHorizontal,
  GitFork,
  MessageSquare,
  MonitorPlay,
  Network,
  ScanText,
  SquareKanban,
  SquareTerminal,
} from "lucide-react";
import type { Session } from "offshoot/client";
import { Link, useLocation, useParams } from "wouter";
import { client } from "../api/client.ts";
import { statusOf } from "../api/status.ts";
import { SessionBlame } from "../blame/session-blame.tsx";
import { SessionChanges } from "../changes/session-changes.tsx";
import { useLookingAt } from "../notifications/looking.ts";
import { Previews } from "../previews/previews.tsx";
import { PullRequestLink } from "../pull-requests/button.tsx";
import { workOfSession } from "../pull-requests/work.ts";
import { RaceLinks } from "../race/race-links.tsx";
import { Timeline } from "../timeline/timeline.tsx";
import { Badge, PageTitle, Pending, StatusBadge, Tabs, Toolbar, useParam } from "../ui/index.ts";
import { ForkTree } from "./fork-tree.tsx";
import { SessionMenu } from "./session-menu.tsx";
import css from "./session-page.module.css";
import { SessionView } from "./session-view.tsx";

const tabs = [
  { id: "chat", label: "Chat", icon: <MessageSquare size={14} /> },
  { id: "timeline", label: "Timeline", icon: <GitCommitHorizontal size={14} /> },
  { id: "changes", label: "Changes", icon: <FileDiff size={14} /> },
  { id: "preview", label: "Preview", icon: <MonitorPlay size={14} /> },
  { id: "blame", label: "Blame", icon: <ScanText size={14} /> },
  { id: "forks", label: "Forks", icon: <Network size={14} /> },
] as const;

/** `/s/ID`, and `/s/ID/TAB` for each of the other tabs. A session's name will do for its id. */
export function SessionPage({ sessionId }: { sessionId: string }) {
  const [, navigate] = useLocation();
  const { tab: asked } = useParams();
  const [at] = useParam("at");
  const [step] = useParam("step");
  const query = useQuery({
    queryKey: ["session", sessionId],
    queryFn: () => client.sessions.get(sessionId, { include_items: false }),
    meta: { live: true },
  });
  const session = query.data;
  useLookingAt(session?.id);
  if (!session) return <Pending query={query} />;

  const { id } = session;
  const offered = tabs.filter((tab) => session.has_files || tab.id === "chat" || tab.id === "forks");
  const tab = offered.find((each) => each.id === asked)?.id ?? "chat";
  const title = session.title || session.name;
  const status = statusOf(session);
  return (
    <>
      <PageTitle>{title}</PageTitle>
      <Toolbar
        parent={{ href: "/s", label: "Sessions" }}
        heading={
          <>
            <h1 className="truncate">{title}</h1>
            {status !== "idle" && <StatusBadge status={status} />}
            {session.in_terminal && <Badge icon={SquareTerminal}>In a terminal</Badge>}
            {session.archived && <Badge>Archived</Badge>}
          </>
        }
      >
        <SessionMenu session={session} />
      </Toolbar>
      <div className={css.bar}>
        <Tabs
          label="Views of the session"
          tabs={offered}
          value={tab}
          onChange={(to) => navigate(to === "chat" ? `/s/${id}` : `/s/${id}/${to}`)}
        />
        <Origins session={session} />
      </div>
      {tab === "chat" && <SessionView sessionId={id} at={at || undefined} step={Number(step) || undefined} />}
      {tab === "timeline" && <Timeline key={at} sessionId={id} at={at || undefined} />}
      {tab === "changes" && <SessionChanges key={id} session={session} />}
      {tab === "preview" && <Previews session={session} />}
      {tab === "blame" && <SessionBlame sessionId={id} />}
      {tab === "forks" && (
        <div className={css.forks}>
          <ForkTree sessionId={id} />
        </div>
      )}
    </>
  );
}

function Origins({ session }: { session: Session }) {
  const { id, task_id, parent_session_id, forked_from, git_branch, workspace } = session;
  return (
    <div className={css.origins}>
      {task_id && (
        <Link href={`/t/${task_id}`}>
          <SquareKanban size={13} />
          Its task
        </Link>
      )}
      {parent_session_id && (
        <Link href={`/s/${parent_session_id}`}>
          <Bot size={13} />
          Its parent
        </Link>
      )}
      {forked_from && (
        <Link href={`/s/${forked_from.session_id}`}>
          <GitFork size={13} />
          {forked_from.seq ? `Forked at #${forked_from.seq}` : "Forked at the start"}
        </Link>
      )}
      <RaceLinks sessionId={id} />
      <PullRequestLink work={workOfSession(session)} />
      {git_branch && (
        <span title={workspace ?? undefined}>
          <GitBranch size={13} />
          <span className="truncate">{git_branch}</span>
        </span>
      )}
    </div>
  );
}
