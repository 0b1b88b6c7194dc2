import { useMutation } from "@tanstack/react-query";
import type { Session } from "offshoot/client";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { client } from "../api/client.ts";
import { Dialog, useDraft } from "../ui/index.ts";

export function AgentDialog({ session, onClose }: { session: Session; onClose: () => void }) {
  const [choice = {}, setChoice] = useDraft<AgentChoice>(`agent ${session.id}`);
  const discard = () => setChoice(undefined);
  const agentId = choice.agentId === session.agent_id ? undefined : choice.agentId;
  const change = useMutation({
    async mutationFn() {
      if (agentId) await client.sessions.switchAgent(session.id, agentId);
      if (choice.model) await client.sessions.update(session.id, { model_override: choice.model });
    },
    onSuccess() {
      discard();
      onClose();
    },
    meta: { inline: true },
  });
  return (
    <Dialog
      title="Change agent or model"
      description="The conversation and the files stay as they are."
      onClose={onClose}
      onDiscard={discard}
      error={change.error}
      action={{ label: "Change", onSubmit: change.mutate, busy: change.isPending, disabled: !agentId && !choice.model }}
    >
      <AgentFields
        value={choice}
        onChange={setChoice}
        defaults={{ agent: `Same (${session.agent_name})`, model: session.llm_model }}
        workspace={session.workspace}
      />
    </Dialog>
  );
}
