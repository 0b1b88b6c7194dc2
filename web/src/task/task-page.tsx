import {
  ArchiveRestore,
  FileDiff,
  GitMerge,
  Info,
  MessageSquare,
  MonitorPlay,
  NotebookText,
  Plus,
  RefreshCw,
} from "lucide-react";
import type { Session, Task, Workflow } from "offshoot/client";
import { lazy, useState } from "react";
import { useLocation } from "wouter";
import { useTask, useTaskSessions, useUpdateTask, useWorkflows } from "../api/board.ts";
import { statusOf } from "../api/status.ts";
import { Boundary } from "../app/boundary.tsx";
import { useLookingAt } from "../notifications/looking.ts";
import { PullRequestButton } from "../pull-requests/button.tsx";
import { SyncDialog } from "../pull-requests/sync-dialog.tsx";
import { workOfTask } from "../pull-requests/work.ts";
import { Button, ErrorNotice, isGone, Notice, PageTitle, Pending, StatusIcon, Tabs, Toolbar } from "../ui/index.ts";
import { useNarrow } from "../ui/media.ts";
import { Details } from "./details.tsx";
import { basesOf, MergeDialog, useSync } from "./merge.tsx";
import { NewSession } from "./new-session.tsx";
import { Plan } from "./plan.tsx";
import { TaskMenu } from "./task-menu.tsx";
import css from "./task-page.module.css";

const SessionView = lazy(async () => ({ default: (await import("../session/session-view.tsx")).SessionView }));
const Previews = lazy(async () => ({ default: (await import("../previews/previews.tsx")).Previews }));
const TaskChanges = lazy(async () => ({ default: (await import("../changes/task-changes.tsx")).TaskChanges }));

/** `tab` is the rest of the address: `s/SESSION`, `new`, `changes`, `preview`, `plan` or `details`. */
export function TaskPage({ id, tab }: { id: string; tab: string | undefined }) {
  const task = useTask(id);
  const sessions = useTaskSessions(id);
  const workflows = useWorkflows();
  const workflow = workflows.data?.find((each) => each.id === task.data?.workflow_id);
  if (!task.data || isGone(task.error)) return <Pending query={task} />;
  if (!sessions.data) return <Pending query={sessions} />;
  if (!workflow) return <Pending query={workflows} />;
  return <TaskView task={task.data} sessions={sessions.data} workflow={workflow} asked={tab} />;
}

interface TaskViewProps {
  task: Task;
  sessions: Session[];
  workflow: Workflow;
  asked: string | undefined;
}

function TaskView({ task, sessions, workflow, asked }: TaskViewProps) {
  const [, navigate] = useLocation();
  const narrow = useNarrow();
  useLookingAt(task.id);
  // The choice is kept, so that a session that automation starts does not replace the one being read.
  const [openedAt] = useState(task.session_id);
  const usual = sessions.find(({ id }) => id === openedAt) ?? sessions.at(-1);

  const sessionTabs = sessions.map((session, index) => ({
    id: `s/${session.id}`,
    label: `Session ${index + 1}${session.agent_name === "default" ? "" : ` · ${session.agent_name}`}`,
    title: session.title,
    icon: <SessionIcon session={session} />,
  }));
  const tabs = [
    ...sessionTabs,
    { id: "new", label: narrow && usual ? "New" : "New session", icon: <Plus size={14} /> },
    { id: "changes", label: "Changes", icon: <FileDiff size={14} />, count: task.changes?.files },
    ...(usual?.has_files ? [{ id: "preview", label: "Preview", icon: <MonitorPlay size={14} /> }] : []),
    { id: "plan", label: "Plan", icon: <NotebookText size={14} /> },
    ...(narrow ? [{ id: "details", label: "Details", icon: <Info size={14} /> }] : []),
  ];
  const tab = tabs.find(({ id }) => id === asked)?.id ?? (usual ? `s/${usual.id}` : "new");
  const details = <Details task={task} workflow={workflow} />;

  function content() {
    if (tab === "new") return <NewSession task={task} />;
    if (tab === "changes") return <TaskChanges task={task} />;
    if (tab === "preview" && usual) return <Previews session={usual} />;
    if (tab === "plan") return <Plan task={task} />;
    if (tab === "details") return details;
    return <SessionView key={tab} sessionId={tab.slice("s/".length)} />;
  }

  return (
    <>
      <PageTitle>{`#${task.number} ${task.title}`}</PageTitle>
      <Header task={task} />
      <Tabs
        label="Task"
        className={css.tabs}
        tabs={tabs}
        value={tab}
        onChange={(to) => navigate(`/t/${task.id}/${to}`)}
      />
      <div className={css.body}>
        <div role="tabpanel" aria-label={tabs.find(({ id }) => id === tab)?.label} className={css.panel}>
          <Notices task={task} />
          <Boundary resetOn={tab}>{content()}</Boundary>
        </div>
        {!narrow && tab !== "changes" && tab !== "preview" && (
          <aside aria-label="Details" className={css.aside}>
            {details}
          </aside>
        )}
      </div>
    </>
  );
}

function SessionIcon({ session }: { session: Session }) {
  const status = statusOf(session);
  return status === "idle" ? <MessageSquare size={14} /> : <StatusIcon status={status} />;
}

function Header({ task }: { task: Task }) {
  const [, navigate] = useLocation();
  const [opened, open] = useState<"merge" | "sync">();
  const close = () => open(undefined);
  const sync = useSync(task);
  const board = `/?workflow=${task.workflow_id}`;
  const hasCheckouts = task.session_count > 0 && task.repositories.length > 0 && !task.archived;
  const atWork = task.state === "running" || task.state === "waiting";
  const whileIdle = { disabled: atWork, title: atWork ? "An agent is at work. Wait for it, or stop it." : undefined };
  return (
    <Toolbar
      parent={{ href: board, label: "Board" }}
      heading={
        <>
          <span className={css.number}>#{task.number}</span>
          <h1 className="truncate" title={task.title}>
            {task.title}
          </h1>
        </>
      }
    >
      {hasCheckouts && <PullRequestButton work={workOfTask(task)} {...whileIdle} />}
      {hasCheckouts && (
        <Button
          variant={task.changes?.files && !atWork ? "primary" : "secondary"}
          icon={GitMerge}
          {...whileIdle}
          onClick={() => open("merge")}
        >
          Merge
        </Button>
      )}
      <TaskMenu
        task={task}
        more={[
          hasCheckouts && {
            label: `Sync with ${basesOf(task)}`,
            icon: RefreshCw,
            disabled: atWork,
            onSelect: () => sync.mutate(),
          },
          hasCheckouts && {
            label: "Sync with a branch",
            icon: RefreshCw,
            disabled: atWork,
            onSelect: () => open("sync"),
          },
        ]}
        onDeleted={() => navigate(board, { replace: true })}
      />
      {opened === "merge" && <MergeDialog task={task} onClose={close} />}
      {opened === "sync" && <SyncDialog work={workOfTask(task)} onClose={close} />}
    </Toolbar>
  );
}

function Notices({ task }: { task: Task }) {
  const update = useUpdateTask(task.id);
  if (task.archived) {
    const restore = (
      <Button
        size="sm"
        icon={ArchiveRestore}
        busy={update.isPending}
        onClick={() => update.mutate({ archived: false })}
      >
        Restore
      </Button>
    );
    return (
      <Notice className={css.notice} action={restore}>
        This task is archived. Its sessions and its work are kept.
        {task.start_pending && " An agent is due to start once it is restored."}
      </Notice>
    );
  }
  if (task.problem) return <ErrorNotice className={css.notice} error={task.problem} />;
  if (!task.blocked)
    return (
      task.skipped_start && (
        <Notice className={css.notice}>{task.skipped_start.message} Send a message, or start a new session.</Notice>
      )
    );
  const consequence = task.start_pending
    ? "An agent will start once they are done."
    : "No session can start until they are done.";
  return <Notice className={css.notice}>This task is blocked by others. {consequence}</Notice>;
}
