import { useMutation } from "@tanstack/react-query";
import { ArrowRight, GitBranch, RefreshCw } from "lucide-react";
import { ApiError, type Task, type TaskMerged } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { useGate } from "../changes/use-gate.tsx";
import { useMessage } from "../changes/use-message.tsx";
import { Button, Dialog, DiffStat, Field, Notice, plural, Select, toast, toastError } from "../ui/index.ts";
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
  const message = useMessage((...request) => client.tasks.draftMessage(task.id, ...request));
  const sync = useSync(task, onClose);
  const gate = useGate(task.id);
  const merge = useMutation({
    mutationFn: () =>
      client.tasks.merge(task.id, {
        ...gate.options,
        ...methods[method].options,
        message: method === "stage" ? undefined : message.accept(),
      }),
    onSuccess(result) {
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
        onSubmit: merge.mutate,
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
  if (commits.length === 0) return `Staged ${plural(files.length, "file")} in your checkout.`;
  return `Merged ${plural(files.length, "file")} into ${basesOf(task)} as ${commits.join(" and ")}.`;
}

/** Brings the base branches into the task's checkouts. Conflicts are left there, for the agent to settle. */
export function useSync(task: Task, onSynced?: () => void) {
  const [, navigate] = useLocation();

  async function askAgent(sessionId: string, conflicts: readonly string[]) {
    const prompt = `Merging ${basesOf(task)} left conflicts in these files. Settle them.\n\n${conflicts.join("\n")}`;
    await client.sessions.prompt(sessionId, prompt);
    navigate(`/t/${task.id}/s/${sessionId}`);
  }

  return useMutation({
    mutationFn: () => client.tasks.sync(task.id),
    onSuccess({ files, conflicts }) {
      const sessionId = task.session_id;
      if (conflicts.length > 0 && sessionId) {
        toast(`Synced, with conflicts in ${plural(conflicts.length, "file")}.`, {
          label: "Have the agent settle them",
          onSelect: () => void askAgent(sessionId, conflicts).catch(toastError),
        });
      } else toast(files.length > 0 ? `Brought in ${plural(files.length, "changed file")}.` : "Already up to date.");
      onSynced?.();
    },
  });
}
