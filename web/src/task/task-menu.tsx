import { useMutation } from "@tanstack/react-query";
import { Archive, ArchiveRestore, ArrowRight, Pencil, Trash2 } from "lucide-react";
import type { Task, Workflow } from "offshoot/client";
import { useSyncExternalStore } from "react";
import { useTask, useUpdateTask } from "../api/board.ts";
import { client } from "../api/client.ts";
import { DeleteDialog } from "../deleting/delete-dialog.tsx";
import { Dialog, Menu, type MenuItem, Notice, plural, toast, toastError } from "../ui/index.ts";
import { createSignal } from "../ui/signal.ts";
import { EditTaskDialog } from "./task-dialog.tsx";

interface TaskMenuProps {
  task: Task;
  /** With this, the menu can move the task. */
  workflow?: Workflow;
  more?: (MenuItem | false)[];
  size?: "sm";
  onDeleted?: () => void;
}

const opened = createSignal<{ dialog: "edit" | "archive" | "delete"; task: Task; onDeleted?: () => void } | undefined>(
  undefined,
);

export function TaskMenu({ task, workflow, more = [], size, onDeleted }: TaskMenuProps) {
  const update = useUpdateTask(task.id);
  const archive = useArchive(task);
  const moves = (task.archived ? [] : (workflow?.steps ?? []))
    .filter(({ id }) => id !== task.workflow_step_id)
    .map(({ id, name }) => ({
      label: `Move to ${name}`,
      icon: ArrowRight,
      onSelect: () => update.mutate({ workflow_step_id: id }),
    }));

  return (
    <Menu
      label={`Actions for #${task.number}`}
      size={size}
      items={[
        { label: "Edit…", icon: Pencil, onSelect: () => opened.set({ dialog: "edit", task }) },
        ...moves,
        ...more,
        "separator",
        task.archived
          ? { label: "Restore", icon: ArchiveRestore, onSelect: () => update.mutate({ archived: false }) }
          : {
              label: "Archive",
              icon: Archive,
              onSelect: () =>
                task.session_count > 0 || task.holds_back.length > 0
                  ? opened.set({ dialog: "archive", task })
                  : archive.mutate(),
            },
        {
          label: "Delete…",
          icon: Trash2,
          danger: true,
          onSelect: () => opened.set({ dialog: "delete", task, onDeleted }),
        },
      ]}
    />
  );
}

/** The dialogs are mounted apart from the cards: a card that an agent moves would take its dialog with it. */
export function TaskMenuDialogs() {
  const open = useSyncExternalStore(opened.subscribe, opened.get);
  const close = () => opened.set(undefined);
  if (open?.dialog === "edit") return <EditTaskDialog task={open.task} onClose={close} />;
  if (open?.dialog === "archive") return <ArchiveDialog task={open.task} onClose={close} />;
  return open && <DeleteTaskDialog task={open.task} onClose={close} onDeleted={open.onDeleted} />;
}

function useArchive(task: Task, { inline = false } = {}) {
  return useMutation({
    mutationFn: () => client.tasks.update(task.id, { archived: true, expected_starts: startsShown(task) }),
    onSuccess: ({ warnings = [] }) =>
      toast([`Archived #${task.number}`, ...warnings].join("\n"), {
        label: "Restore",
        onSelect: () => void client.tasks.update(task.id, { archived: false }).catch(toastError),
      }),
    meta: { inline },
  });
}

const startsShown = ({ holds_back }: Task) => holds_back.map(({ number }) => number);

/** Says which agents start once the task is off the board. */
function HeldStarts({ task: { holds_back } }: { task: Task }) {
  return (
    <Notice tone="warning">
      <p>Once this blocker is off the board, an agent starts on:</p>
      {holds_back.map(({ number, title }) => (
        <p key={number}>
          #{number} {title}
        </p>
      ))}
    </Notice>
  );
}

function ArchiveDialog({ task: asOpened, onClose }: { task: Task; onClose: () => void }) {
  const task = useTask(asOpened.id).data ?? asOpened;
  const archive = useArchive(task, { inline: true });
  return (
    <Dialog
      title={`Archive #${task.number}?`}
      description="Its sessions and unmerged work are kept. Its folder is freed, and comes back when it is needed."
      onClose={onClose}
      error={archive.error}
      action={{
        label: "Archive",
        busy: archive.isPending,
        onSubmit: () => archive.mutate(undefined, { onSuccess: onClose }),
      }}
    >
      {task.holds_back.length > 0 && <HeldStarts task={task} />}
    </Dialog>
  );
}

function DeleteTaskDialog({ task: asOpened, ...rest }: { task: Task; onClose: () => void; onDeleted?: () => void }) {
  const task = useTask(asOpened.id).data ?? asOpened;
  const goesToo = task.session_count > 0 ? `, with its ${plural(task.session_count, "session")} and its folder` : "";
  return (
    <DeleteDialog
      name={`#${task.number}`}
      description={`“${task.title}” goes${goesToo}.`}
      remove={(options) => client.tasks.remove(task.id, { ...options, expectedStarts: startsShown(task) })}
      consequence={task.holds_back.length > 0 && <HeldStarts task={task} />}
      undo={() => client.tasks.undoRemove(task.id)}
      {...rest}
    />
  );
}
