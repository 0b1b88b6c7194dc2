import { useMutation } from "@tanstack/react-query";
import type { CreateTask, Task } from "offshoot/client";
import { useEffect, useState } from "react";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields, useModels } from "../api/agents.tsx";
import { useRepositories, useTask, useWorkflows } from "../api/board.ts";
import { client } from "../api/client.ts";
import { useSend } from "../api/send.ts";
import { Checkbox, Dialog, Field, Input, Overtaken, Textarea, toast, useDraft, useEdit } from "../ui/index.ts";
import { useStored } from "../ui/stored.ts";
import { type Checkout, CheckoutFields } from "./checkout-fields.tsx";

interface Draft extends AgentChoice {
  title: string;
  description: string;
  /** Undefined until the person changes them. */
  checkouts?: Checkout[];
  wantsStart?: boolean;
}

/** Where the new task goes. */
export type NewTask = Pick<CreateTask, "workflow_id" | "workflow_step_id">;

const blank: Draft = { title: "", description: "" };

const checkoutsOf = (task: Task): Checkout[] => task.repositories.map(({ name: _, ...checkout }) => checkout);

export function NewTaskDialog({ fields, parent, onClose }: { fields: NewTask; parent?: Task; onClose: () => void }) {
  const [, navigate] = useLocation();
  const { data: repositories = [], isPending: lacksRepositories } = useRepositories();
  const { data: models, isPending: lacksModels } = useModels();
  const name = `new task ${parent?.id ?? ""}`;
  const [draft = blank, setDraft] = useDraft<Draft>(name);
  const workflow = useWorkflows().data?.find(({ id }) => id === fields.workflow_id);
  const step = workflow?.steps.find(({ id }) => id === fields.workflow_step_id);
  // A start would take a task out of the column that it was added in, unless that has an agent.
  const canStart = !fields.workflow_step_id || Boolean(step?.on_enter && !step.done);
  // Assumed until it is known, so that the box never ticks itself after the person has seen it empty.
  const hasModel = lacksModels || Boolean(models?.default);
  const start = canStart && (draft.wantsStart ?? (Boolean(step) || (!parent && hasModel)));
  const [lastUsed, setLastUsed] = useStored(localStorage, "repository");
  const usual = repositories.find(({ id }) => id === lastUsed) ?? repositories.at(-1);
  const inherited = parent?.repositories.map(({ repository_id, base_branch }) => ({ repository_id, base_branch }));
  const checkouts = draft.checkouts ?? inherited ?? (usual ? [{ repository_id: usual.id }] : []);

  const create = useSend(name, ({ tasks }, task: CreateTask) => tasks.create(task), {
    onSuccess(task) {
      setDraft(undefined);
      if (checkouts[0]) setLastUsed(checkouts[0].repository_id);
      toast([`Created #${task.number}`, ...(task.warnings ?? [])].join("\n"), {
        label: "Open",
        onSelect: () => navigate(`/t/${task.id}`),
      });
      onClose();
    },
    meta: { inline: true },
  });
  // The defaults are part of the task, so a click that comes before they have loaded waits for them.
  const [isSubmitted, setSubmitted] = useState(false);
  const onSubmit = () => setSubmitted(true);
  useEffect(() => {
    if (!isSubmitted || lacksRepositories || lacksModels) return;
    setSubmitted(false);
    create.mutate({
      ...fields,
      ...fieldsOf(draft),
      // A subtask whose checkouts were left alone takes its parent's.
      repositories: parent ? draft.checkouts : checkouts,
      parent_id: parent?.id,
      start_agent: start,
    });
  });

  return (
    <Dialog
      wide
      title={parent ? `New subtask of #${parent.number}` : "New task"}
      onClose={onClose}
      error={create.error}
      action={{ label: start ? "Create and start" : "Create", onSubmit, busy: isSubmitted || create.isPending }}
      footer={
        canStart && (
          <Checkbox
            label="Start an agent now"
            checked={start}
            onChange={(event) => setDraft({ ...draft, wantsStart: event.target.checked })}
          />
        )
      }
    >
      <TaskFields draft={draft} checkouts={checkouts} onChange={setDraft} />
    </Dialog>
  );
}

const labels = {
  title: "Title",
  description: "Description",
  agent_id: "Agent",
  model: "Model",
  repositories: "Checkouts",
};

export function EditTaskDialog({ task: opened, onClose }: { task: Task; onClose: () => void }) {
  const live = useTask(opened.id).data;
  const task = live && live.updated_at >= opened.updated_at ? live : opened;
  const { title, description, agent_id, model } = task;
  const edit = useEdit(`task ${task.id}`, { title, description, agent_id, model, repositories: checkoutsOf(task) });
  const { values, changes } = edit;
  const checkedOut = task.session_count > 0;
  const save = useMutation({
    mutationFn() {
      const { repositories: _, ...replaces } = edit.replaces;
      return client.tasks.update(task.id, { ...changes, replaces });
    },
    onSuccess({ warnings }) {
      edit.discard();
      if (warnings) toast(warnings.join("\n"));
      onClose();
    },
    meta: { inline: true },
  });
  const isOvertaken = edit.overtaken.length > 0;
  const show = (key: keyof typeof labels) =>
    key === "repositories"
      ? task.repositories.map((each) => `${each.name} (${each.base_branch})`).join(", ")
      : (task[key] ?? "");
  return (
    <Dialog
      wide
      title={`Edit #${task.number}`}
      onClose={onClose}
      onDiscard={edit.discard}
      error={!isOvertaken && save.error}
      action={{ label: "Save", onSubmit: save.mutate, busy: save.isPending, disabled: isOvertaken }}
    >
      {!save.isPending && <Overtaken edit={edit} labels={labels} show={show} />}
      <TaskFields
        draft={{ ...values, agentId: values.agent_id ?? undefined, model: values.model ?? undefined }}
        checkouts={values.repositories}
        checkedOut={checkedOut && !changes.repositories}
        onChange={(draft) => edit.set({ ...fieldsOf(draft), repositories: draft.checkouts ?? values.repositories })}
      />
    </Dialog>
  );
}

function fieldsOf({ title, description, agentId, model }: Draft) {
  return { title, description, agent_id: agentId ?? null, model: model ?? null };
}

interface TaskFieldsProps {
  draft: Draft;
  checkouts: Checkout[];
  /** The task's checkouts exist, and can no longer be changed. */
  checkedOut?: boolean;
  onChange: (draft: Draft) => void;
}

function TaskFields({ draft, checkouts, checkedOut, onChange }: TaskFieldsProps) {
  const set = (fields: Partial<Draft>) => onChange({ ...draft, ...fields });
  const workspace = useRepositories().data?.find(({ id }) => id === checkouts[0]?.repository_id)?.path;
  return (
    <>
      <Field label="Title">
        <Input required value={draft.title} onChange={(event) => set({ title: event.target.value })} />
      </Field>
      <Field label="Description">
        <Textarea
          placeholder="What should be done? This is the agent's first prompt."
          value={draft.description}
          onChange={(event) => set({ description: event.target.value })}
        />
      </Field>
      {!checkedOut && <CheckoutFields value={checkouts} onChange={(next) => set({ checkouts: next })} />}
      <AgentFields value={draft} onChange={set} workspace={workspace} />
    </>
  );
}
