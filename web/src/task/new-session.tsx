import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import type { Task } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { useRepositories } from "../api/board.ts";
import { client } from "../api/client.ts";
import { refreshLive } from "../api/queries.ts";
import { Actions, Button, ErrorNotice, Field, Section, Sheet, Textarea } from "../ui/index.ts";
import { onModEnter } from "../ui/keys.ts";

export function NewSession({ task }: { task: Task }) {
  const [, navigate] = useLocation();
  const first = task.session_count === 0;
  const [typed, setTyped] = useState<string>();
  const prompt = typed ?? (first ? task.description || task.title : "");
  const [choice, setChoice] = useState<AgentChoice>({});
  const workspace = useRepositories().data?.find(({ id }) => id === task.repositories[0]?.repository_id)?.path;

  const start = useMutation({
    async mutationFn() {
      const { id } = await client.tasks.startSession(task.id, {
        prompt,
        agent_id: choice.agentId,
        model: choice.model,
      });
      await refreshLive();
      navigate(`/t/${task.id}/s/${id}`, { replace: true });
    },
    meta: { inline: true },
  });
  const ready = prompt.trim() !== "" && !task.archived && !task.blocked;
  const submit = () => ready && !start.isPending && start.mutate();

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
          <Textarea value={prompt} onChange={(event) => setTyped(event.target.value)} onKeyDown={onModEnter(submit)} />
        </Field>
        <AgentFields
          value={choice}
          onChange={setChoice}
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
