import type { Bisection, Entry, StartBisection } from "offshoot/client";
import { useState } from "react";
import { useSend } from "../api/send.ts";
import { Dialog, Field, FieldRow, Input, Select, useFormDraft } from "../ui/index.ts";

interface BisectDialogProps {
  sessionId: string;
  /** The chosen step, or the two ends of a comparison. */
  ends: readonly [Entry] | readonly [Entry, Entry];
  onStarted: (bisection: Bisection) => void;
  onClose: () => void;
}

function scopesOf([first, second]: BisectDialogProps["ends"]): { label: string; since?: string; at?: string }[] {
  const all = { label: "All steps" };
  if (second) return [{ label: `From #${first.seq} to #${second.seq}`, since: first.id, at: second.id }, all];
  return [all, { label: `Up to #${first.seq}`, at: first.id }, { label: `From #${first.seq} on`, since: first.id }];
}

export function BisectDialog({ sessionId, ends, onStarted, onClose }: BisectDialogProps) {
  // The draft outlasts the search, since the next one is likely to use the same check.
  const [draft, set] = useFormDraft(`bisect ${sessionId}`, { check: "", minutes: "30" });
  const scopes = scopesOf(ends);
  const [scope, setScope] = useState(0);
  const start = useSend(
    `bisect ${sessionId}`,
    (client, body: StartBisection) => client.sessions.bisect(sessionId, body),
    {
      onSuccess(bisection) {
        onClose();
        onStarted(bisection);
      },
      meta: { inline: true },
    },
  );
  function submit() {
    const { since, at } = scopes[scope] ?? {};
    start.mutate({ check: draft.check.trim() || undefined, timeout_seconds: Number(draft.minutes) * 60, since, at });
  }
  return (
    <Dialog
      title="Bisect"
      description="Finds the step at which a check began to fail. It runs in a copy, with each step's own files and packages, so the session is left as it is."
      onClose={onClose}
      error={start.error}
      action={{ label: "Start", onSubmit: submit, busy: start.isPending }}
    >
      <Field label="Check" hint="A command that succeeds while all is well. Empty uses the config's check.">
        <Input
          placeholder="Such as npm test"
          spellCheck={false}
          autoCapitalize="none"
          value={draft.check}
          onChange={(event) => set({ check: event.target.value })}
        />
      </Field>
      <FieldRow>
        <Field label="Search" hint="It should pass at the first.">
          <Select value={scope} onChange={(event) => setScope(Number(event.target.value))}>
            {scopes.map(({ label }, index) => (
              <option key={label} value={index}>
                {label}
              </option>
            ))}
          </Select>
        </Field>
        <Field label="Time limit" hint="Minutes for each check.">
          <Input
            type="number"
            required
            min={1}
            max={1440}
            value={draft.minutes}
            onChange={(event) => set({ minutes: event.target.value })}
          />
        </Field>
      </FieldRow>
    </Dialog>
  );
}
