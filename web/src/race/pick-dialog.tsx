import { useMutation } from "@tanstack/react-query";
import type { Entrant, Race } from "offshoot/client";
import { useState } from "react";
import { client } from "../api/client.ts";
import { queryClient } from "../api/queries.ts";
import { useGate } from "../changes/use-gate.tsx";
import { useMergeMessage } from "../changes/use-merge-message.tsx";
import { Checkbox, Dialog, Notice } from "../ui/index.ts";
import { diffIdOf } from "./entrant-column.tsx";

export function PickDialog({ race, entrant, onClose }: { race: Race; entrant: Entrant; onClose: () => void }) {
  const { id, name, forked_from } = entrant.session;
  const [squash, setSquash] = useState(true);
  const message = useMergeMessage(id, client.sessions, squash);
  const gate = useGate(diffIdOf(entrant));
  // Unless the dialog has said that the entrant changed, the server takes only the files that it checked.
  const reviewed = entrant.changed_since_check ? gate.options.reviewed : undefined;
  const merge = useMutation({
    mutationFn: () =>
      client.races.merge(race.id, { ...gate.options, reviewed, session_id: id, squash, message: message.accept() }),
    onSuccess() {
      message.discard();
      onClose();
    },
    onError: () => void queryClient.invalidateQueries({ queryKey: ["diff", diffIdOf(entrant)] }),
    meta: { inline: true },
  });
  const inherited = forked_from ? ", and any unmerged work that it was forked with," : "";
  return (
    <Dialog
      title={`Merge ${name}`}
      description={`Lands its changes${inherited} on the branch that it started from. With a conflict, nothing is changed.`}
      onClose={onClose}
      error={merge.error}
      action={{ label: "Merge", onSubmit: merge.mutate, busy: merge.isPending, disabled: !message.isReady }}
    >
      {!entrant.passed && <Notice tone="warning">This entrant did not pass the check.</Notice>}
      {entrant.passed && entrant.changed_since_check && (
        <Notice tone="warning">This entrant has changed since its check, so what lands has not been checked.</Notice>
      )}
      {message.field}
      <Checkbox label="Squash into one commit" checked={squash} onChange={(event) => setSquash(event.target.checked)} />
      {gate.overridesFor(merge.error)}
    </Dialog>
  );
}
