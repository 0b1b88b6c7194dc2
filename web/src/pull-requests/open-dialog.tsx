import { useMutation } from "@tanstack/react-query";
import { Upload } from "lucide-react";
import type { OpenedPullRequest } from "offshoot/client";
import { useGate } from "../changes/use-gate.tsx";
import { useMessage } from "../changes/use-message.tsx";
import { Button, Checkbox, Dialog, Field, FieldRow, Input, toast, useFormDraft } from "../ui/index.ts";
import type { Work } from "./work.ts";

const places = [
  { key: "remote", label: "Remote", placeholder: "As before, or origin" },
  { key: "branch", label: "Branch", placeholder: "As before, or its own" },
  { key: "base", label: "Into", placeholder: "Where it started" },
] as const;

type Fields = { draft: boolean; remote?: string; branch?: string; base?: string };

export function OpenDialog({ work, onClose }: { work: Work; onClose: () => void }) {
  const message = useMessage(work.id, work.draft, "pull_request");
  const gate = useGate(work.id, message.checkpoint);
  const [{ draft, ...place }, set, discard] = useFormDraft<Fields>(`pull request ${work.id}`, { draft: false });
  const open = useMutation({
    mutationFn() {
      const [title, ...rest] = message.accept().trim().split("\n");
      return work.open({ ...gate.options, ...place, title, body: rest.join("\n").trim(), draft });
    },
    onSuccess(opened) {
      message.discard();
      discard();
      const show = { label: "Show it", onSelect: () => void window.open(opened.url, "_blank", "noreferrer") };
      toast([describeOpened(opened), ...opened.warnings].join("\n"), show);
      onClose();
    },
    meta: { inline: true },
  });
  const push = useMutation({
    mutationFn: () => work.push({ ...gate.options, remote: place.remote, branch: place.branch }),
    onSuccess({ remote, branch, warnings }) {
      toast([`${branch} on ${remote} has all the work.`, ...warnings].join("\n"));
      onClose();
    },
    meta: { inline: true },
  });

  const { error } = push.submittedAt > open.submittedAt ? push : open;
  return (
    <Dialog
      wide
      title="Open a pull request"
      description="Commits the work and pushes it first."
      onClose={onClose}
      error={error}
      action={{ label: "Open", onSubmit: open.mutate, busy: open.isPending, disabled: !message.isReady }}
      footer={
        <Button icon={Upload} busy={push.isPending} onClick={() => push.mutate()}>
          Only push
        </Button>
      }
    >
      {message.field}
      <FieldRow>
        {places.map(({ key, label, placeholder }) => (
          <Field key={key} label={label}>
            <Input
              placeholder={placeholder}
              value={place[key] ?? ""}
              onChange={({ target }) => set({ [key]: target.value.trim() || undefined })}
            />
          </Field>
        ))}
      </FieldRow>
      <Checkbox label="Open it as a draft" checked={draft} onChange={(event) => set({ draft: event.target.checked })} />
      {gate.overridesFor(error)}
    </Dialog>
  );
}

function describeOpened({ number, state, branch, checkouts = [] }: OpenedPullRequest): string {
  if (checkouts.length > 1) return `The work is in ${checkouts.length} pull requests.`;
  return state ? `Pull request #${number} is ${state}.` : `Pushed ${branch}. Open its pull request on the host's page.`;
}
