import { useMutation } from "@tanstack/react-query";
import { ArrowRight, GitBranch, RefreshCw } from "lucide-react";
import { ApiError, type Task, type TaskMerged } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { useGate } from "../changes/use-gate.tsx";
import { useMergeMessage } from "../changes/use-merge-message.tsx";
import { Button, Dialog, DiffStat, Field, Notice, plural, Select, toast } from "../ui/index.ts";
import css from "./merge.module.css";

const methods = {
  squash: { label: "Squash into one commit", options: { squash: true } },
  merge: { label: "Keep the task's commits", options: {} },
  stage: { label: "Leave it staged in my checkout", options: { commit: false } },
};
type Method = keyof typeof methods;

export const basesOf = (task: Task) => [...new Set(task.repositories.map((each) => each.base_branch))].join(" and ");

export function MergeDialog({ task, onClose }: { task: Task; onClose: () => void }) {
  const [method, setMethod] = useState<Method>("squash");
  const message = useMergeMessage(task.id, client.tasks, method !== "merge");
  const sync = useSync(task, onClose);
  const gate = useGate(task.id, message.checkpoint);
  const merge = useMutation({
    mutationFn: (text: string | undefined) =>
      client.tasks.merge(task.id, {
        ...gate.options,
        ...methods[method].options,
        message: text,
      }),
    onSuccess(result) {
      message.discard();
      toast([describeMerge(result, task), ...result.warnings].join("\n"));
      onClose();
    },
    meta: { inline: true },
  });
  const conflicts = merge.error instanceof ApiError && merge.error.reason === "conflict";

  return (
    <Dialog
      title={`Merge #${task.number}`}
      description={task.repositories.length > 1 && "Every repository is checked before any is changed."}
      onClose={onClose}
      error={merge.error}
      action={{
        label: method === "stage" ? "Stage" : "Merge",
        onSubmit: () => merge.mutate(method === "stage" ? undefined : message.accept()),
        busy: merge.isPending,
        disabled: method !== "stage" && !message.isReady,
      }}
      footer={
        conflicts && (
          <Button icon={RefreshCw} busy={sync.isPending} onClick={() => sync.mutate()}>
            Sync with {basesOf(task)}
          </Button>
        )
      }
    >
      <ul className={css.targets}>
        {task.repositories.map(({ repository_id, name, base_branch, checkout_branch }) => (
          <li key={`${repository_id} ${base_branch} ${checkout_branch}`}>
            <GitBranch size={14} />
            <strong className="truncate">{name}</strong>
            <code className="truncate">{checkout_branch}</code>
            <ArrowRight size={12} role="img" aria-label="into" />
            <code className="truncate">{base_branch}</code>
          </li>
        ))}
        {task.changes && (
          <li className={css.total}>
            {plural(task.changes.files, "file")} changed <DiffStat {...task.changes} />
          </li>
        )}
      </ul>
      {task.unsent_comments > 0 && (
        <Notice tone="warning">The agent has not seen {plural(task.unsent_comments, "comment")} of yours.</Notice>
      )}
      <Field label="Method">
        <Select value={method} onChange={(event) => setMethod(event.target.value as Method)}>
          {Object.entries(methods).map(([id, { label }]) => (
            <option key={id} value={id}>
              {label}
            </option>
          ))}
        </Select>
      </Field>
      {method !== "stage" && message.field}
      {gate.overridesFor(merge.error)}
    </Dialog>
  );
}

function describeMerge({ files, merged }: TaskMerged, task: Task): string {
  if (files.length === 0) return "There was nothing to merge.";
  const commits = merged.flatMap(({ commit }) => commit?.slice(0, 7) ?? []);
  if (commits.length === 0) return "Staged the work in your checkout.";
  return `Merged into ${basesOf(task)} as ${commits.join(" and ")}.`;
}

/** Brings the base branches into the task's checkouts. If that leaves conflicts, it leads to where they are listed. */
export function useSync(task: Task, onSynced?: () => void) {
  const [, navigate] = useLocation();
  return useMutation({
    mutationFn: () => client.tasks.sync(task.id),
    onSuccess({ files, conflicts }) {
      if (conflicts.length > 0) navigate(`/t/${task.id}/changes`);
      else toast(files.length > 0 ? `Brought in what is new on ${basesOf(task)}.` : "Already up to date.");
      onSynced?.();
    },
  });
}
