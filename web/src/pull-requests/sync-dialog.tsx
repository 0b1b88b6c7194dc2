import { useMutation } from "@tanstack/react-query";
import { useGate } from "../changes/use-gate.tsx";
import { Dialog, Field, Input, plural, toast, useDraft } from "../ui/index.ts";
import type { Work } from "./work.ts";

export function SyncDialog({ work, onClose }: { work: Work; onClose: () => void }) {
  const [branch = "", setBranch] = useDraft<string>(`sync ${work.id}`);
  const gate = useGate(work.id);
  const sync = useMutation({
    mutationFn: () => work.sync({ ...gate.options, reviewed: undefined, from: branch.trim() }),
    onSuccess({ from, files, conflicts }) {
      if (conflicts.length > 0) toast(`Synced, with conflicts in ${plural(conflicts.length, "file")}. See “Changes”.`);
      else toast(files.length ? `Brought in what is new on ${from}.` : `Up to date with ${from}.`);
      setBranch(undefined);
      onClose();
    },
    meta: { inline: true },
  });
  const action = { label: "Sync", onSubmit: sync.mutate, busy: sync.isPending, disabled: !branch.trim() };
  return (
    <Dialog title="Sync with a branch" onClose={onClose} error={sync.error} action={action}>
      <Field label="Branch" hint="One on a remote is fetched first.">
        <Input placeholder="origin/main" value={branch} onChange={(event) => setBranch(event.target.value)} />
      </Field>
      {gate.overridesFor(sync.error)}
    </Dialog>
  );
}
