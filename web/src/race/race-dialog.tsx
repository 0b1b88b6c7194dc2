import { Plus, X } from "lucide-react";
import type { CreateRace, Entry, Session } from "offshoot/client";
import { useLocation } from "wouter";
import { type AgentChoice, AgentFields } from "../api/agents.tsx";
import { useSend } from "../api/send.ts";
import { isBefore, momentOf } from "../session/actions.ts";
import {
  Button,
  Dialog,
  Field,
  FieldRow,
  IconButton,
  Input,
  Notice,
  Textarea,
  toast,
  useFormDraft,
} from "../ui/index.ts";
import css from "./race.module.css";

interface RaceDialogProps {
  session: Session;
  /** Where the entrants start. By default, at the present. */
  entry?: Entry;
  onClose: () => void;
}

type Row = AgentChoice & { key: number };

export function RaceDialog({ session, entry, onClose }: RaceDialogProps) {
  const [, navigate] = useLocation();
  const before = entry && isBefore(entry) ? entry : undefined;
  const name = `race ${session.id} ${entry?.id ?? ""}`;
  const blank = { prompt: before?.text ?? "", rows: [{ key: 0 }, { key: 1 }] as Row[], check: "", minutes: "30" };
  const [{ prompt, rows, check, minutes }, set, discard] = useFormDraft(name, blank);
  const setRows = (rows: Row[]) => set({ rows });

  const race = useSend(name, ({ races }, fields: CreateRace) => races.create(fields), {
    onSuccess({ id, warnings }) {
      discard();
      for (const warning of warnings) toast(warning);
      onClose();
      navigate(`/r/${id}`);
    },
    meta: { inline: true },
  });
  const onSubmit = () =>
    race.mutate({
      prompt,
      session_id: session.id,
      ...(before ? { before: before.id } : { at: entry?.id }),
      entrants: rows.map(({ agentId, model }) => ({ agent_id: agentId, model })),
      check: check.trim() || undefined,
      timeout_seconds: Number(minutes) * 60,
    });

  return (
    <Dialog
      wide
      title={entry ? "Race from here" : "Race"}
      description={`Each entrant gets a fork, with the conversation and the files as they were ${entry ? momentOf(entry) : "last saved"}. They work side by side, and you pick one to merge.`}
      onClose={onClose}
      error={race.error}
      action={{ label: "Start race", onSubmit, busy: race.isPending, disabled: !prompt.trim() }}
    >
      <Field label="Prompt">
        <Textarea
          placeholder="What should they try?"
          value={prompt}
          onChange={(event) => set({ prompt: event.target.value })}
        />
      </Field>
      {rows.map((row, index) => (
        <fieldset key={row.key} className={css.choice} aria-label={`Entrant ${index + 1}`}>
          <span aria-hidden>{index + 1}</span>
          <AgentFields
            value={row}
            onChange={(choice) => setRows(rows.with(index, { ...choice, key: row.key }))}
            defaults={{ agent: `Same (${session.agent_name})`, model: session.llm_model }}
            workspace={session.workspace}
          />
          <IconButton
            icon={X}
            label={`Remove entrant ${index + 1}`}
            disabled={rows.length === 1}
            onClick={() => setRows(rows.toSpliced(index, 1))}
          />
        </fieldset>
      ))}
      <div>
        <Button icon={Plus} size="sm" onClick={() => setRows([...rows, { key: (rows.at(-1)?.key ?? 0) + 1 }])}>
          Add an entrant
        </Button>
      </div>
      <FieldRow>
        <Field label="Check" hint="Empty uses the config's check. To only compare, write true.">
          <Input
            placeholder="Such as npm test"
            spellCheck={false}
            value={check}
            onChange={(event) => set({ check: event.target.value })}
          />
        </Field>
        <Field label="Time limit" hint="Minutes for each entrant, its check included.">
          <Input
            type="number"
            required
            min={1}
            max={1440}
            value={minutes}
            onChange={(event) => set({ minutes: event.target.value })}
          />
        </Field>
      </FieldRow>
      {before?.attachments?.length ? <Notice>This prompt's attachments are not sent again.</Notice> : null}
    </Dialog>
  );
}
