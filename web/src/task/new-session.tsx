import { Play } from "lucide-react";
import type { StartSession, Task } from "offshoot/client";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { useRepositories } from "../api/board.ts";
import { refreshLive } from "../api/queries.ts";
import { useSend } from "../api/send.ts";
import { Actions, Button, ErrorNotice, Field, Section, Sheet, Textarea, useFormDraft } from "../ui/index.ts";
import { onModEnter } from "../ui/keys.ts";

export function NewSession({ task }: { task: Task }) {
  const [, navigate] = useLocation();
  const first = task.session_count === 0;
  const name = `new session ${task.id}`;
  const blank = { prompt: first ? task.description || task.title : "", choice: {} as AgentChoice };
  const [{ prompt, choice }, set, discard] = useFormDraft(name, blank);
  const workspace = useRepositories().data?.find(({ id }) => id === task.repositories[0]?.repository_id)?.path;

  const start = useSend(name, ({ tasks }, fields: StartSession) => tasks.startSession(task.id, fields), {
    async onSuccess({ id }) {
      await refreshLive();
      discard();
      navigate(`/t/${task.id}/s/${id}`, { replace: true });
    },
    meta: { inline: true },
  });
  const ready = prompt.trim() !== "" && !task.archived && !task.blocked;
  const submit = () => ready && start.mutate({ prompt, agent_id: choice.agentId, model: choice.model });

  return (
    <Sheet>
      <Section
        title={first ? "Start the first session" : "Start another session"}
        description={
          first
            ? "The agent works in a folder of this task's own. Your files change only when you merge."
            : "It works on the same files. It is told the task, the plan, what each earlier session was asked and answered, and which files have changed."
        }
      >
        <Field label="Prompt">
          <Textarea
            value={prompt}
            onChange={(event) => set({ prompt: event.target.value })}
            onKeyDown={onModEnter(submit)}
          />
        </Field>
        <AgentFields
          value={choice}
          onChange={(choice) => set({ choice })}
          defaults={{ agent: task.agent_id, model: task.model }}
          workspace={workspace}
        />
        {start.error && <ErrorNotice error={start.error} />}
        <Actions>
          <Button variant="primary" icon={Play} disabled={!ready} busy={start.isPending} onClick={submit}>
            Start session
          </Button>
        </Actions>
      </Section>
    </Sheet>
  );
}
