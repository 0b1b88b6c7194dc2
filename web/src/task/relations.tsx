import { useMutation } from "@tanstack/react-query";
import { Pencil, Plus } from "lucide-react";
import type { Task } from "offshoot/client";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { useTasks, useWorkflows } from "../api/board.ts";
import { client } from "../api/client.ts";
import { matches } from "../board/columns.ts";
import { StepIcon } from "../board/step-icon.tsx";
import { Badge, Checkbox, Dialog, IconButton, Input, StatusIcon, useFormDraft } from "../ui/index.ts";
import css from "./details.module.css";
import { NewTaskDialog } from "./task-dialog.tsx";

/** The task's parent and subtasks, what blocks it, and what it blocks. */
export function Relations({ task }: { task: Task }) {
  const { data: all = [] } = useTasks({ include_archived: true });
  const [dialog, setDialog] = useState<"subtask" | "blockers">();
  const close = () => setDialog(undefined);
  const blocked = task.blocked_by.length > 0;
  return (
    <>
      <Group title="Parent" tasks={all.filter(({ id }) => id === task.parent_id)} />
      <Group
        title="Subtasks"
        tasks={all.filter(({ parent_id }) => parent_id === task.id)}
        action={<IconButton icon={Plus} size="sm" label="Add a subtask" onClick={() => setDialog("subtask")} />}
      />
      <Group
        title="Blocked by"
        tasks={all.filter(({ id }) => task.blocked_by.includes(id))}
        action={
          <IconButton
            icon={blocked ? Pencil : Plus}
            size="sm"
            label="Choose blockers"
            onClick={() => setDialog("blockers")}
          />
        }
      />
      <Group title="Blocks" tasks={all.filter(({ blocked_by }) => blocked_by.includes(task.id))} />
      {dialog === "subtask" && (
        <NewTaskDialog fields={{ workflow_id: task.workflow_id }} parent={task} onClose={close} />
      )}
      {dialog === "blockers" && <BlockersDialog task={task} all={all} onClose={close} />}
    </>
  );
}

function Group({ title, tasks, action }: { title: string; tasks: Task[]; action?: ReactNode }) {
  if (tasks.length === 0 && !action) return null;
  return (
    <section aria-label={title} className={css.group}>
      <header>
        <h2>{title}</h2>
        {action}
      </header>
      {tasks.map((task) => (
        <Related key={task.id} task={task} />
      ))}
    </section>
  );
}

function Related({ task }: { task: Task }) {
  const workflow = useWorkflows().data?.find(({ id }) => id === task.workflow_id);
  const step = workflow?.steps.find(({ id }) => id === task.workflow_step_id);
  return (
    <Link href={`/t/${task.id}`} className={css.related} title={`${task.title} (${step?.name})`}>
      {workflow && step && <StepIcon step={step} workflow={workflow} />}
      <TaskName task={task} />
      {task.state !== "idle" && <StatusIcon status={task.state} />}
      {task.archived && <Badge>Archived</Badge>}
    </Link>
  );
}

function TaskName({ task }: { task: Task }) {
  return (
    <span className="truncate">
      <span className={css.number}>#{task.number}</span> {task.title}
    </span>
  );
}

function BlockersDialog({ task, all, onClose }: { task: Task; all: Task[]; onClose: () => void }) {
  const [search, setSearch] = useState("");
  // Only the boxes that were clicked are kept, so a blocker that is added or removed elsewhere meanwhile stays so.
  const [clicked, set, discard] = useFormDraft<Record<string, boolean>>(`blockers ${task.id}`, {});
  const chosenOf = ({ blocked_by }: Task) =>
    [...new Set([...blocked_by, ...all.map(({ id }) => id).filter((id) => clicked[id])])].filter(
      (id) => clicked[id] !== false,
    );
  const chosen = chosenOf(task);
  const save = useMutation({
    mutationFn: async () => client.tasks.update(task.id, { blocked_by: chosenOf(await client.tasks.get(task.id)) }),
    onSuccess() {
      discard();
      onClose();
    },
    meta: { inline: true },
  });
  const candidates = all
    .filter((other) => other.id !== task.id && (!other.archived || task.blocked_by.includes(other.id)))
    .filter((other) => matches(other, search))
    .sort((a, b) => b.number - a.number);

  return (
    <Dialog
      title={`What blocks #${task.number}?`}
      description="No session starts on it until these are done."
      onClose={onClose}
      onDiscard={discard}
      error={save.error}
      action={{ label: "Save", onSubmit: save.mutate, busy: save.isPending }}
    >
      <Input
        type="search"
        aria-label="Search tasks"
        placeholder="Search tasks"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <div className={css.choices}>
        {candidates.map((other) => (
          <Checkbox
            key={other.id}
            label={<TaskName task={other} />}
            checked={chosen.includes(other.id)}
            onChange={(event) => set({ [other.id]: event.target.checked })}
          />
        ))}
        {candidates.length === 0 && (
          <p className={css.number}>{search ? "No task matches." : "There is no other task."}</p>
        )}
      </div>
    </Dialog>
  );
}
