import { useQuery } from "@tanstack/react-query";
import { Copy, GitBranch } from "lucide-react";
import type { Task, Workflow } from "offshoot/client";
import type { ReactNode } from "react";
import { useUpdateTask } from "../api/board.ts";
import { client } from "../api/client.ts";
import { TaskState } from "../board/card.tsx";
import { StepIcon } from "../board/step-icon.tsx";
import { PullRequestStatus } from "../pull-requests/status.tsx";
import { Markdown } from "../session/markdown.tsx";
import { Ago, DiffStat, formatCost, IconButton, Menu, plural, toast, toastError } from "../ui/index.ts";
import css from "./details.module.css";
import { Relations } from "./relations.tsx";

export function Details({ task, workflow }: { task: Task; workflow: Workflow }) {
  const { changes, pull_requests: pulls } = task;
  return (
    <div className={css.details}>
      <dl>
        <Property name="Step">
          <StepMenu task={task} workflow={workflow} />
        </Property>
        <Property name="Status">
          <TaskState task={task} otherwise={task.session_count > 0 ? "Idle" : "Not started"} />
        </Property>
        {changes && (
          <Property name="Unmerged">
            {changes.files > 0 ? plural(changes.files, "file") : "Nothing"}
            {changes.files > 0 && <DiffStat {...changes} />}
          </Property>
        )}
        {task.cost_usd ? <Property name="Cost">{formatCost(task.cost_usd)}</Property> : null}
        <Property name="Created">
          <Ago at={task.created_at} />
        </Property>
      </dl>
      {task.repositories.length > 0 && <Checkouts task={task} />}
      {pulls.length > 0 && (
        <section>
          <h2>{pulls.length > 1 ? "Pull requests" : "Pull request"}</h2>
          {pulls.map((pull) => (
            <PullRequestStatus key={pull.url} pull={pull} />
          ))}
        </section>
      )}
      <Relations task={task} />
      {task.description && (
        <section>
          <h2>Description</h2>
          <div className={css.description}>
            <Markdown text={task.description} />
          </div>
        </section>
      )}
    </div>
  );
}

function Property({ name, children }: { name: string; children: ReactNode }) {
  return (
    <>
      <dt>{name}</dt>
      <dd>{children}</dd>
    </>
  );
}

function StepMenu({ task, workflow }: { task: Task; workflow: Workflow }) {
  const update = useUpdateTask(task.id);
  const current = workflow.steps.find(({ id }) => id === task.workflow_step_id);
  const items = workflow.steps.map((step) => ({
    label: step.name,
    checked: step === current,
    onSelect: () => step !== current && update.mutate({ workflow_step_id: step.id }),
  }));
  return (
    <Menu label="Move to another step" variant="ghost" className={css.step} items={items}>
      {current && <StepIcon step={current} workflow={workflow} />}
      <span className="truncate">{current?.name}</span>
    </Menu>
  );
}

function Checkouts({ task }: { task: Task }) {
  const { data: environment } = useQuery({
    queryKey: ["task", task.id, "environment", task.archived],
    queryFn: () => client.tasks.environment(task.id),
    enabled: task.session_count > 0,
  });
  return (
    <section>
      <h2>{task.repositories.length > 1 ? "Checkouts" : "Checkout"}</h2>
      {task.repositories.map(({ repository_id, name, base_branch, checkout_branch }, index) => {
        const made = environment?.repos[index];
        const branch = made?.worktree_branch ?? checkout_branch;
        return (
          <div key={`${repository_id} ${base_branch} ${checkout_branch}`} className={css.checkout}>
            <GitBranch size={14} />
            <div>
              <p className="truncate">
                {name} <span>from {base_branch}</span>
              </p>
              {branch && <code title={branch}>{branch}</code>}
            </div>
            {made && !task.archived && (
              <IconButton
                icon={Copy}
                size="sm"
                label={`Copy the path of the ${name} folder`}
                onClick={() => copy(made.worktree_path)}
              />
            )}
          </div>
        );
      })}
    </section>
  );
}

/** A page served over plain HTTP from another machine has no clipboard, so the path is shown in any case. */
async function copy(path: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(path);
    toast(`Copied ${path}`);
  } catch {
    toastError({ message: "The browser did not let this be copied.", hint: path });
  }
}
