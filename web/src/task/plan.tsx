import { useMutation, useQuery } from "@tanstack/react-query";
import { NotebookText, Pencil } from "lucide-react";
import type { Task } from "offshoot/client";
import { client } from "../api/client.ts";
import { Markdown } from "../session/markdown.tsx";
import {
  Actions,
  Button,
  EmptyState,
  ErrorNotice,
  Notice,
  Pending,
  Section,
  Sheet,
  Textarea,
  useDraft,
} from "../ui/index.ts";
import { onModEnter } from "../ui/keys.ts";
import css from "./plan.module.css";

/** `base` is the plan as it was when the edit started. */
type Edit = { text: string; base: string };

export function Plan({ task }: { task: Task }) {
  const [edit, setEdit] = useDraft<Edit>(`plan ${task.id}`);
  const plan = useQuery({
    queryKey: ["task", task.id, "plan"],
    queryFn: () => client.tasks.plan(task.id),
    meta: { live: true },
  });
  const save = useMutation({
    async mutationFn({ text, base }: Edit) {
      await client.tasks.setPlan(task.id, text, base);
      await plan.refetch();
      setEdit(undefined);
    },
    meta: { inline: true },
  });
  if (!plan.data) return <Pending query={plan} />;

  const { content } = plan.data;
  const startEditing = () => {
    save.reset();
    setEdit({ text: content, base: content });
  };

  if (edit) {
    const overtaken = edit.base !== content && !save.isPending;
    const submit = () => save.mutate({ ...edit, base: content });
    return (
      <Sheet>
        <Section title="Plan" description="Markdown. Each new session is given it, and agents can change it.">
          <Textarea
            aria-label="Plan"
            autoFocus
            readOnly={save.isPending}
            className={css.editor}
            value={edit.text}
            onChange={(event) => setEdit({ ...edit, text: event.target.value })}
            onKeyDown={onModEnter(() => overtaken || submit())}
          />
          {save.error && !overtaken && <ErrorNotice error={save.error} />}
          {overtaken && (
            <Notice tone="warning">The plan was changed while you were editing. It now reads as below.</Notice>
          )}
          <Actions>
            <Button onClick={() => setEdit(undefined)}>Cancel</Button>
            <Button variant="primary" busy={save.isPending} onClick={submit}>
              {overtaken ? "Replace it with mine" : "Save"}
            </Button>
          </Actions>
          {overtaken && <Markdown text={content} />}
        </Section>
      </Sheet>
    );
  }

  if (!content)
    return (
      <EmptyState icon={NotebookText} title="No plan yet" action={<Button onClick={startEditing}>Write a plan</Button>}>
        Write one, or ask the agent to. Each new session of this task is given it.
      </EmptyState>
    );

  const editButton = (
    <Button icon={Pencil} onClick={startEditing}>
      Edit
    </Button>
  );
  return (
    <Sheet>
      <Section title="Plan" description="Each new session of this task is given it." actions={editButton}>
        <Markdown text={content} />
      </Section>
    </Sheet>
  );
}
