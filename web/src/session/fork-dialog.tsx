import type { Entry, ForkSession, Session } from "offshoot/client";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { useSend } from "../api/send.ts";
import { Dialog, Field, Notice, Textarea, toast, useFormDraft } from "../ui/index.ts";
import { isBefore, momentOf } from "./actions.ts";

interface ForkDialogProps {
  session: Session;
  /** Where the fork is cut. By default, at the present. */
  entry?: Entry;
  onClose: () => void;
}

export function ForkDialog({ session, entry, onClose }: ForkDialogProps) {
  const [, navigate] = useLocation();
  const before = entry && isBefore(entry) ? entry : undefined;
  const name = `fork ${session.id} ${entry?.id ?? ""}`;
  const [{ prompt, choice }, set, discard] = useFormDraft(name, {
    prompt: before?.text ?? "",
    choice: {} as AgentChoice,
  });

  const fork = useSend(name, ({ sessions }, options: ForkSession) => sessions.fork(session.id, options), {
    onSuccess({ id, warnings }) {
      discard();
      for (const warning of warnings) toast(warning);
      onClose();
      navigate(`/s/${id}`);
    },
    meta: { inline: true },
  });
  const onSubmit = () =>
    fork.mutate({
      ...(before ? { before: before.id } : { at: entry?.id }),
      agent_id: choice.agentId,
      model_override: choice.model,
      prompt: prompt.trim() ? prompt : undefined,
    });

  const what = session.has_files ? "the conversation and the files as they were" : "the conversation as it was";
  return (
    <Dialog
      title={entry ? "Fork from here" : "Fork"}
      description={`A new session, with ${what} ${entry ? momentOf(entry) : "last saved"}. This one is left as it is.`}
      onClose={onClose}
      error={fork.error}
      action={{ label: prompt.trim() ? "Fork and run" : "Fork", onSubmit, busy: fork.isPending }}
    >
      <Field label="Prompt" hint="Leave it empty to write one later.">
        <Textarea
          placeholder="What should it try?"
          value={prompt}
          onChange={(event) => set({ prompt: event.target.value })}
        />
      </Field>
      <AgentFields
        value={choice}
        onChange={(choice) => set({ choice })}
        defaults={{ agent: `Same (${session.agent_name})`, model: session.llm_model }}
        workspace={session.workspace}
      />
      {before?.attachments?.length ? <Notice>This prompt's attachments are not sent again.</Notice> : null}
      {entry?.approximate && (
        <Notice>
          An outside agent had already gone on when these files were saved, so they may hold a little of its next step.
        </Notice>
      )}
    </Dialog>
  );
}
