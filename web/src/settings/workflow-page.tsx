import { useMutation } from "@tanstack/react-query";
import { Trash2, Workflow as WorkflowIcon } from "lucide-react";
import type { Workflow } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { useWorkflows } from "../api/board.ts";
import { client } from "../api/client.ts";
import { refreshLive } from "../api/queries.ts";
import {
  Button,
  Dialog,
  EmptyState,
  ErrorNotice,
  Field,
  IconButton,
  PageTitle,
  Pending,
  Sheet,
  Tabs,
  Textarea,
  Toolbar,
  toast,
  useDraft,
  useParam,
} from "../ui/index.ts";
import { fieldsOf, type StepsDraft, StepsForm } from "./steps-form.tsx";
import css from "./workflow.module.css";

/** With no `id`, it makes a new workflow, starting from the default one. */
export function WorkflowPage({ id }: { id?: string }) {
  const workflows = useWorkflows();
  if (!workflows.data) return <Pending query={workflows} />;
  const workflow = id ? workflows.data.find((each) => each.id === id) : workflows.data[0];
  if (!workflow) return <EmptyState icon={WorkflowIcon} title="There is no such workflow" />;
  return <Editor key={id} workflow={workflow} isNew={!id} isDefault={workflow === workflows.data[0]} />;
}

type Draft = StepsDraft | { yaml: string };

const views = [
  { id: "steps", label: "Steps" },
  { id: "yaml", label: "YAML" },
];

function Editor({ workflow, isNew, isDefault }: { workflow: Workflow; isNew: boolean; isDefault: boolean }) {
  const [, navigate] = useLocation();
  const [draft, setDraft] = useDraft<Draft>(`workflow ${isNew ? "" : workflow.id}`);
  const [view, setView] = useParam("view");
  const [deleting, setDeleting] = useState(false);
  const { yaml, steps } = workflow;
  const shown = draft ?? (view === "yaml" ? { yaml } : { name: isNew ? "" : workflow.name, steps });

  const save = useMutation({
    async mutationFn() {
      const fields = "yaml" in shown ? shown : fieldsOf(shown);
      const saved = await (isNew ? client.workflows.create(fields) : client.workflows.update(workflow.id, fields));
      await refreshLive();
      setDraft(undefined);
      toast(`Saved ${saved.name}`);
      if (isNew) navigate(`/settings/workflows/${saved.id}`, { replace: true });
    },
    meta: { inline: true },
  });

  function discard() {
    setDraft(undefined);
    save.reset();
  }

  const title = isNew ? "New workflow" : workflow.name;
  return (
    <form
      className={css.editor}
      onSubmit={(event) => {
        event.preventDefault();
        save.mutate();
      }}
    >
      <PageTitle>{title}</PageTitle>
      <Toolbar parent={{ href: "/settings", label: "Settings" }} heading={<h1 className="truncate">{title}</h1>}>
        <fieldset disabled={Boolean(draft)} title={draft && "Save or discard your changes first"}>
          <Tabs
            label="Edit as"
            variant="segmented"
            tabs={views}
            value={"yaml" in shown ? "yaml" : "steps"}
            onChange={setView}
          />
        </fieldset>
        {draft && <Button onClick={discard}>Discard</Button>}
        {!draft && !isDefault && (
          <IconButton icon={Trash2} label="Delete this workflow" onClick={() => setDeleting(true)} />
        )}
        <Button type="submit" variant="primary" disabled={!draft} busy={save.isPending}>
          Save
        </Button>
      </Toolbar>
      <hr />
      {save.error && <ErrorNotice error={save.error} className={css.error} />}
      <Sheet>
        {"yaml" in shown ? (
          <Field label="YAML" hint="Keep a step's id when you rename it, and its cards stay.">
            <Textarea
              className={css.yaml}
              spellCheck={false}
              value={shown.yaml}
              onChange={(event) => setDraft({ yaml: event.target.value })}
            />
          </Field>
        ) : (
          <StepsForm value={shown} onChange={setDraft} />
        )}
      </Sheet>
      {deleting && <DeleteDialog workflow={workflow} onClose={() => setDeleting(false)} />}
    </form>
  );
}

function DeleteDialog({ workflow, onClose }: { workflow: Workflow; onClose: () => void }) {
  const [, navigate] = useLocation();
  const remove = useMutation({
    mutationFn: () => client.workflows.remove(workflow.id),
    onSuccess: () => navigate("/settings", { replace: true }),
    meta: { inline: true },
  });
  return (
    <Dialog
      title={`Delete ${workflow.name}?`}
      description="Only a workflow with no tasks can be deleted."
      onClose={onClose}
      error={remove.error}
      action={{ label: "Delete", danger: true, onSubmit: remove.mutate, busy: remove.isPending }}
    />
  );
}
