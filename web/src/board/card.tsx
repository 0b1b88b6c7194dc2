import { useDraggable } from "@dnd-kit/core";
import {
  CircleAlert,
  Clock,
  CornerDownRight,
  Info,
  ListChecks,
  Lock,
  type LucideIcon,
  MessageSquare,
  NotebookText,
} from "lucide-react";
import type { Task, Workflow } from "offshoot/client";
import { memo, type ReactNode } from "react";
import { Link } from "wouter";
import { PullRequestBadge } from "../pull-requests/badge.tsx";
import { TaskMenu } from "../task/task-menu.tsx";
import { Badge, cx, DiffStat, formatCost, plural, StatusBadge } from "../ui/index.ts";
import css from "./card.module.css";

export const Card = memo(function Card({ task, workflow, held }: { task: Task; workflow: Workflow; held: boolean }) {
  const { setNodeRef, listeners, isDragging } = useDraggable({ id: task.id, disabled: task.archived });
  const link = (
    <Link href={`/t/${task.id}`} data-card={task.id} aria-describedby="card-keys" draggable={false} {...listeners}>
      {task.title}
    </Link>
  );
  return (
    <div ref={setNodeRef} className={cx(css.slot, isDragging && css.vacant)}>
      <CardFace task={task} lifted={held} title={link} menu={<TaskMenu task={task} workflow={workflow} size="sm" />} />
    </div>
  );
});

interface FaceProps {
  task: Task;
  lifted: boolean;
  title?: ReactNode;
  menu?: ReactNode;
}

export function CardFace({ task, lifted, title = task.title, menu }: FaceProps) {
  const { changes, subtasks, unsent_comments: comments } = task;
  const repositories = [...new Set(task.repositories.map(({ name }) => name))];
  return (
    <article className={cx(css.card, lifted && css.lifted)}>
      <h3>{title}</h3>
      <div className={css.origin}>
        <span>#{task.number}</span>
        {task.parent_id && <CornerDownRight size={12} role="img" aria-label="Subtask" />}
        <span className="truncate">{repositories.join(", ")}</span>
        <span className={css.cost}>{task.cost_usd ? formatCost(task.cost_usd) : null}</span>
        <span className={css.menu}>{menu}</span>
      </div>
      <div className={css.facts}>
        <TaskState task={task} />
        {task.pull_requests.map((pull) => (
          <PullRequestBadge key={pull.url} pull={pull} />
        ))}
        {changes && changes.files > 0 && <DiffStat {...changes} />}
        {subtasks.total > 0 && (
          <Fact icon={ListChecks} label={`${subtasks.done} of ${plural(subtasks.total, "subtask")} done`}>
            {subtasks.done}/{subtasks.total}
          </Fact>
        )}
        {comments > 0 && (
          <Fact icon={MessageSquare} label={plural(comments, "unsent comment")}>
            {comments}
          </Fact>
        )}
        {task.has_plan && <Fact icon={NotebookText} label="Has a plan" />}
      </div>
    </article>
  );
}

/** What most needs saying about a task, if anything does. */
export function TaskState({ task, otherwise }: { task: Task; otherwise?: string }) {
  if (task.problem && task.state !== "running" && task.state !== "waiting")
    return (
      <Badge tone="danger" icon={CircleAlert} title={task.problem.message}>
        Did not start
      </Badge>
    );
  if (task.state !== "idle") return <StatusBadge status={task.state} />;
  if (task.archived && task.start_pending) return <Badge icon={Clock}>Starts when restored</Badge>;
  if (task.blocked) return <Badge icon={Lock}>{task.start_pending ? "Starts when unblocked" : "Blocked"}</Badge>;
  if (task.skipped_start)
    return (
      <Badge icon={Info} title={task.skipped_start.message}>
        No agent started
      </Badge>
    );
  return task.start_pending ? <Badge icon={Clock}>Starting</Badge> : otherwise;
}

function Fact({ icon: Icon, label, children }: { icon: LucideIcon; label: string; children?: ReactNode }) {
  return (
    <span role="img" aria-label={label} className={css.fact}>
      <Icon size={13} />
      {children}
    </span>
  );
}
