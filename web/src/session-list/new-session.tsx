import { useMutation } from "@tanstack/react-query";
import type { Repository } from "offshoot/client";
import { useState } from "react";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { useRepositories } from "../api/board.ts";
import { client } from "../api/client.ts";
import { RepositorySelect } from "../settings/repositories.tsx";
import { Dialog, Field, Input, Textarea } from "../ui/index.ts";

const startingPoint = (text: string) => (/^#\d+$/.test(text) ? { pr: Number(text.slice(1)) } : { base: text || null });

/** A session that belongs to no task. */
export function NewSessionDialog({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const [prompt, setPrompt] = useState("");
  const [chosen, setChosen] = useState<{ repository: Repository | undefined }>();
  const { data: repositories } = useRepositories();
  const repository = chosen ? chosen.repository : repositories?.at(-1);
  const [origin, setOrigin] = useState("");
  const [choice, setChoice] = useState<AgentChoice>({});

  const start = useMutation({
    async mutationFn() {
      const fields = { agent_id: choice.agentId, model_override: choice.model, workspace: repository?.path };
      const { id } = await client.sessions.create({ ...fields, ...(repository && startingPoint(origin.trim())) });
      await client.sessions.prompt(id, prompt).catch(async (error: unknown) => {
        // The next try may choose another agent, and makes a session of its own.
        await client.sessions.remove(id);
        throw error;
      });
      navigate(`/s/${id}`);
    },
    meta: { inline: true },
  });

  return (
    <Dialog
      title="New session"
      description="It gets a checkout and a branch of its own, and no card on the board."
      onClose={onClose}
      error={start.error}
      action={{ label: "Start", onSubmit: start.mutate, busy: start.isPending, disabled: !prompt.trim() }}
    >
      <Field label="Prompt">
        <Textarea value={prompt} onChange={(event) => setPrompt(event.target.value)} />
      </Field>
      <RepositorySelect value={repository} onChange={(next) => setChosen({ repository: next })} />
      {repository && (
        <Field label="Start from" hint="A branch, such as origin/main, or a pull request, such as #12.">
          <Input placeholder="The current branch" value={origin} onChange={(event) => setOrigin(event.target.value)} />
        </Field>
      )}
      <AgentFields value={choice} onChange={setChoice} workspace={repository?.path} />
    </Dialog>
  );
}
