import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import {
  Archive,
  CornerDownRight,
  GitFork,
  GitMerge,
  Layers,
  Plug,
  Plus,
  ScanText,
  SearchX,
  SquareKanban,
  SquareTerminal,
} from "lucide-react";
import type { FoundSession } from "offshoot/client";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { client } from "../api/client.ts";
import { statusOf } from "../api/status.ts";
import { PullRequestBadge } from "../pull-requests/badge.tsx";
import {
  Ago,
  Badge,
  Button,
  cx,
  EmptyState,
  formatCost,
  IconButton,
  modelName,
  moveFocus,
  PageTitle,
  Pending,
  SearchBox,
  StatusIcon,
  Toolbar,
  useParam,
  useShortcut,
} from "../ui/index.ts";
import { Hit, hrefOfHit } from "./hit.tsx";
import { NewSessionDialog } from "./new-session.tsx";
import css from "./sessions-page.module.css";

export function SessionsPage() {
  const [search, setSearch] = useParam("q");
  const [archived, setArchived] = useParam("archived");
  const [, navigate] = useLocation();
  const [creating, setCreating] = useState(false);
  useShortcut("c", () => setCreating(true));

  const filter = { search_query: search.trim() || undefined, include_archived: archived !== "" };
  const query = useInfiniteQuery({
    queryKey: ["session-list", filter],
    queryFn: ({ pageParam }) =>
      client.sessions.list({ ...filter, sort_by: "updated_at", limit: 50, after: pageParam || undefined }),
    initialPageParam: "",
    getNextPageParam: (page) => (page.has_more ? page.last_id : null),
    placeholderData: keepPreviousData,
    meta: { live: true },
  });
  // A session that becomes active between two pages' requests can be in both.
  const sessions = query.data && [
    ...new Map(query.data.pages.flatMap(({ data }) => data.map((each) => [each.id, each] as const))).values(),
  ];

  return (
    <>
      <PageTitle>Sessions</PageTitle>
      <Toolbar heading={<h1>Sessions</h1>}>
        <SearchBox label="Search conversations" value={search} onChange={setSearch} />
        <IconButton
          icon={Archive}
          label="Include archived sessions"
          aria-pressed={filter.include_archived}
          onClick={() => setArchived(archived ? "" : "1")}
        />
        <IconButton icon={ScanText} label="Blame a file" onClick={() => navigate("/blame")} />
        <Button variant="primary" icon={Plus} aria-keyshortcuts="c" onClick={() => setCreating(true)}>
          New session
        </Button>
      </Toolbar>
      {!sessions ? (
        <Pending query={query} />
      ) : sessions.length === 0 ? (
        <NoSessions search={filter.search_query} />
      ) : (
        <div className={css.scroller}>
          <ul aria-label="Sessions" className={css.list} onKeyDown={(event) => moveFocus(event, "a", "vertical")}>
            {sessions.map((session) => (
              <Row key={session.id} session={session} search={search} />
            ))}
          </ul>
          {query.hasNextPage && (
            <Button className={css.more} busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
              Show older sessions
            </Button>
          )}
        </div>
      )}
      {creating && <NewSessionDialog onClose={() => setCreating(false)} />}
    </>
  );
}

function Row({ session, search }: { session: FoundSession; search: string }) {
  const { id, name, title, workspace, total_cost_usd: cost, search_hit: hit } = session;
  return (
    <li>
      <Link href={hit ? hrefOfHit(hit) : `/s/${id}`} className={css.row}>
        <StatusIcon status={statusOf(session)} />
        <span className={css.title}>
          <span className="truncate">{title || name}</span>
          {session.task_id && <Badge icon={SquareKanban}>Task</Badge>}
          {session.forked_from && <Badge icon={GitFork}>Fork</Badge>}
          {session.parent_session_id && <Badge icon={CornerDownRight}>Subagent</Badge>}
          {session.claimed && <Badge icon={Plug}>MCP</Badge>}
          {session.in_terminal && <Badge icon={SquareTerminal}>In a terminal</Badge>}
          {session.merged && session.pull_request?.state !== "merged" && <Badge icon={GitMerge}>Merged</Badge>}
          {session.pull_request && <PullRequestBadge pull={session.pull_request} />}
          {session.archived && <Badge icon={Archive}>Archived</Badge>}
        </span>
        <code className={cx("truncate", css.name)}>{name}</code>
        <span className={cx("truncate", css.extra)} title={workspace ?? undefined}>
          {workspace?.split("/").at(-1)}
        </span>
        <span className={cx("truncate", css.extra)} title={session.llm_model}>
          {modelName(session.llm_model)}
        </span>
        <span className={css.figure}>{cost ? formatCost(cost) : null}</span>
        <Ago at={session.updated_at} className={css.figure} />
        {hit && <Hit hit={hit} search={search} />}
      </Link>
    </li>
  );
}

function NoSessions({ search }: { search: string | undefined }) {
  return search ? (
    <EmptyState icon={SearchX} title="No session matches">
      No title, name or conversation holds “{search}”.
    </EmptyState>
  ) : (
    <EmptyState icon={Layers} title="No sessions yet">
      Every session shows here as it runs: those of tasks, those from <code>offshoot run</code>, and those of MCP
      clients.
    </EmptyState>
  );
}
