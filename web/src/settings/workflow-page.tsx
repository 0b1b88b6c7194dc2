import { useMutation } from "@tanstack/react-query";
import { Trash2, Workflow as WorkflowIcon } from "lucide-react";
import type { Step, Workflow, WorkflowFields } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { useWorkflows } from "../api/board.ts";
import { client } from "../api/client.ts";
import { refreshLive } from "../api/queries.ts";
import { useSend } from "../api/send.ts";
import {
  Button,
  Dialog,
  EmptyState,
  ErrorNotice,
  Field,
  IconButton,
  Overtaken,
  PageTitle,
  Pending,
  Sheet,
  Tabs,
  Textarea,
  Toolbar,
  toast,
  useEdit,
  useParam,
} from "../ui/index.ts";
import { StepsForm, stepsToSave } from "./steps-form.tsx";
import css from "./workflow.module.css";

/** With no `id`, it makes a new workflow, starting from the default one. */
export function WorkflowPage({ id }: { id?: string }) {
  const workflows = useWorkflows();
  if (!workflows.data) return <Pending query={workflows} />;
  const workflow = id ? workflows.data.find((each) => each.id === id) : workflows.data[0];
  if (!workflow) return <EmptyState icon={WorkflowIcon} title="There is no such workflow" />;
  return <Editor key={id} workflow={workflow} isNew={!id} isDefault={workflow === workflows.data[0]} />;
}

const labels = { name: "Workflow name", steps: "Steps", yaml: "YAML" };

/** The steps' names, with a mark on those that are not as they were `before`. */
function summarize(steps: readonly Step[], before: readonly Step[] = []): string {
  const unchanged = new Set(before.map((step) => JSON.stringify(step)));
  return steps.map((step) => (unchanged.has(JSON.stringify(step)) ? step.name : `${step.name} (changed)`)).join(" → ");
}

const views = [
  { id: "steps", label: "Steps" },
  { id: "yaml", label: "YAML" },
];

function Editor({ workflow, isNew, isDefault }: { workflow: Workflow; isNew: boolean; isDefault: boolean }) {
  const [, navigate] = useLocation();
  const name = `workflow ${isNew ? "" : workflow.id}`;
  const { yaml, steps } = workflow;
  // A new workflow is a copy, which later changes to the default one do not concern.
  const [copied] = useState({ name: "", steps, yaml });
  const edit = useEdit(name, isNew ? copied : { name: workflow.name, steps, yaml });
  const { values, changes, isChanged } = edit;
  const [view, setView] = useParam("view");
  const [deleting, setDeleting] = useState(false);
  const isYaml = isChanged ? "yaml" in changes : view === "yaml";

  const save = useSend(
    name,
    ({ workflows }, fields: WorkflowFields) =>
      isNew ? workflows.create(fields) : workflows.update(workflow.id, { ...fields, replaces: yaml }),
    {
      async onSuccess(saved) {
        await refreshLive();
        edit.discard();
        toast(`Saved ${saved.name}`);
        if (isNew) navigate(`/settings/workflows/${saved.id}`, { replace: true });
      },
      meta: { inline: true },
    },
  );
  const isOvertaken = !isNew && edit.overtaken.length > 0 && !save.isPending;

  /** A save ends by dropping the draft, so the form takes no change until then. */
  function change(fields: Partial<typeof values>) {
    if (!save.isPending) edit.set(fields);
  }
  function submit() {
    if (isOvertaken) return;
    const fields = isNew && !isYaml ? { name: values.name, steps: values.steps } : changes;
    save.mutate({ ...fields, steps: fields.steps && stepsToSave(fields.steps) });
  }
  function discard() {
    edit.discard();
    save.reset();
  }

  const title = isNew ? "New workflow" : workflow.name;
  return (
    <form
      className={css.editor}
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      <PageTitle>{title}</PageTitle>
      <Toolbar parent={{ href: "/settings", label: "Settings" }} heading={<h1 className="truncate">{title}</h1>}>
        <fieldset disabled={isChanged} title={isChanged ? "Save or discard your changes first" : undefined}>
          <Tabs label="Edit as" variant="segmented" tabs={views} value={isYaml ? "yaml" : "steps"} onChange={setView} />
        </fieldset>
        {isChanged && <Button onClick={discard}>Discard</Button>}
        {!isChanged && !isDefault && (
          <IconButton icon={Trash2} label="Delete this workflow" onClick={() => setDeleting(true)} />
        )}
        <Button type="submit" variant="primary" disabled={!isChanged || isOvertaken} busy={save.isPending}>
          Save
        </Button>
      </Toolbar>
      <hr />
      {isOvertaken ? (
        <Overtaken
          edit={edit}
          labels={labels}
          show={(key) => (key === "steps" ? summarize(steps, edit.replaces.steps) : workflow[key])}
          className={css.error}
        />
      ) : (
        save.error && <ErrorNotice error={save.error} className={css.error} />
      )}
      <Sheet>
        {isYaml ? (
          <Field label="YAML" hint="Keep a step's id when you rename it, and its cards stay.">
            <Textarea
              className={css.yaml}
              spellCheck={false}
              value={values.yaml}
              onChange={(event) => change({ yaml: event.target.value })}
            />
          </Field>
        ) : (
          <StepsForm value={{ name: values.name, steps: values.steps }} onChange={change} />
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
