import { useMutation } from "@tanstack/react-query";
import type { CreateTask, Task } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields, useModels } from "../api/agents.tsx";
import { useRepositories } from "../api/board.ts";
import { client } from "../api/client.ts";
import { Checkbox, Dialog, Field, Input, Textarea, toast, useDraft } from "../ui/index.ts";
import { useStored } from "../ui/stored.ts";
import { type Checkout, CheckoutFields } from "./checkout-fields.tsx";

interface Draft extends AgentChoice {
  title: string;
  description: string;
  /** Undefined until the person changes them. */
  checkouts?: Checkout[];
}

/** Where the new task goes. */
export type NewTask = Pick<CreateTask, "workflow_id" | "workflow_step_id">;

const blank: Draft = { title: "", description: "" };

const checkoutsOf = (task: Task): Checkout[] => task.repositories.map(({ name: _, ...checkout }) => checkout);

export function NewTaskDialog({ fields, parent, onClose }: { fields: NewTask; parent?: Task; onClose: () => void }) {
  const [, navigate] = useLocation();
  const { data: repositories = [] } = useRepositories();
  const { data: models } = useModels();
  // The draft outlives the dialog, so that a stray Escape does not lose a long description.
  const [draft = blank, setDraft] = useDraft<Draft>(`new task ${parent?.id ?? ""}`);
  const [wantsStart, setWantsStart] = useState<boolean>();
  // For a task that is added in a column, that step's automation decides whether an agent starts.
  const start = !fields.workflow_step_id && (wantsStart ?? (!parent && Boolean(models?.default)));
  const [lastUsed, setLastUsed] = useStored(localStorage, "repository");
  const usual = repositories.find(({ id }) => id === lastUsed) ?? repositories.at(-1);
  const inherited = parent?.repositories.map(({ repository_id, base_branch }) => ({ repository_id, base_branch }));
  const checkouts = draft.checkouts ?? inherited ?? (usual ? [{ repository_id: usual.id }] : []);

  const create = useMutation({
    mutationFn: () =>
      client.tasks.create({
        ...fields,
        ...fieldsOf(draft),
        // A subtask whose checkouts were left alone takes its parent's.
        repositories: parent ? draft.checkouts : checkouts,
        parent_id: parent?.id,
        start_agent: start,
      }),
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

  return (
    <Dialog
      wide
      title={parent ? `New subtask of #${parent.number}` : "New task"}
      onClose={onClose}
      error={create.error}
      action={{ label: start ? "Create and start" : "Create", onSubmit: create.mutate, busy: create.isPending }}
      footer={
        !fields.workflow_step_id && (
          <Checkbox
            label="Start an agent now"
            checked={start}
            onChange={(event) => setWantsStart(event.target.checked)}
          />
        )
      }
    >
      <TaskFields draft={draft} checkouts={checkouts} onChange={setDraft} />
    </Dialog>
  );
}

export function EditTaskDialog({ task, onClose }: { task: Task; onClose: () => void }) {
  const { title, description, agent_id, model } = task;
  const [draft, setDraft] = useState<Draft>({
    title,
    description,
    agentId: agent_id ?? undefined,
    model: model ?? undefined,
  });
  const save = useMutation({
    mutationFn: () => client.tasks.update(task.id, { ...fieldsOf(draft), repositories: draft.checkouts }),
    onSuccess({ warnings }) {
      if (warnings) toast(warnings.join("\n"));
      onClose();
    },
    meta: { inline: true },
  });
  return (
    <Dialog
      wide
      title={`Edit #${task.number}`}
      onClose={onClose}
      error={save.error}
      action={{ label: "Save", onSubmit: save.mutate, busy: save.isPending }}
    >
      <TaskFields
        draft={draft}
        checkouts={draft.checkouts ?? checkoutsOf(task)}
        checkedOut={task.session_count > 0}
        onChange={setDraft}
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
