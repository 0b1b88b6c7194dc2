import type { Client, CreateSession } from "offshoot/client";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { useRepositories } from "../api/board.ts";
import { isUndecided, useSend } from "../api/send.ts";
import { RepositorySelect } from "../settings/repositories.tsx";
import { Dialog, Field, Input, Textarea, useFormDraft } from "../ui/index.ts";

const startingPoint = (text: string) => (/^#\d+$/.test(text) ? { pr: Number(text.slice(1)) } : { base: text || null });

interface Draft {
  prompt: string;
  origin: string;
  choice: AgentChoice;
  /** Null is for no repository. */
  repositoryId?: string | null;
}

async function startSession({ sessions }: Client, { prompt, ...fields }: CreateSession & { prompt: string }) {
  const { id } = await sessions.create(fields);
  await sessions.prompt(id, prompt).catch(async (error: unknown) => {
    // After a refusal, the next try may choose another agent, and makes a session of its own.
    if (!isUndecided(error)) await sessions.remove(id);
    throw error;
  });
  return id;
}

/** A session that belongs to no task. */
export function NewSessionDialog({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const [draft, set, discard] = useFormDraft<Draft>("new session", { prompt: "", origin: "", choice: {} });
  const { prompt, origin, choice, repositoryId } = draft;
  const { data: repositories } = useRepositories();
  const repository =
    repositoryId === undefined ? repositories?.at(-1) : repositories?.find(({ id }) => id === repositoryId);

  const start = useSend("new session", startSession, {
    onSuccess(id) {
      discard();
      navigate(`/s/${id}`);
    },
    meta: { inline: true },
  });
  const onSubmit = () =>
    start.mutate({
      prompt,
      agent_id: choice.agentId,
      model_override: choice.model,
      ...(repository && { workspace: repository.path, ...startingPoint(origin.trim()) }),
    });

  return (
    <Dialog
      title="New session"
      description="It gets a checkout and a branch of its own, and no card on the board."
      onClose={onClose}
      error={start.error}
      action={{ label: "Start", onSubmit, busy: start.isPending, disabled: !prompt.trim() || !repositories }}
    >
      <Field label="Prompt">
        <Textarea value={prompt} onChange={(event) => set({ prompt: event.target.value })} />
      </Field>
      <RepositorySelect value={repository} onChange={(next) => set({ repositoryId: next?.id ?? null })} />
      {repository && (
        <Field label="Start from" hint="A branch, such as origin/main, or a pull request, such as #12.">
          <Input
            placeholder="The current branch"
            value={origin}
            onChange={(event) => set({ origin: event.target.value })}
          />
        </Field>
      )}
      <AgentFields value={choice} onChange={(choice) => set({ choice })} workspace={repository?.path} />
    </Dialog>
  );
}
