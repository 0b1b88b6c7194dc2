import { useMutation, useQuery } from "@tanstack/react-query";
import { GitFork } from "lucide-react";
import type { Entry, Rewound, Session } from "offshoot/client";
import { client } from "../api/client.ts";
import { Button, Dialog, Loading, Notice } from "../ui/index.ts";
import { isBefore, momentOf, useActions } from "./actions.ts";
import { DiffPreview, LocalPaths, listed } from "./changes-dialog.tsx";
import css from "./session.module.css";

interface RewindDialogProps {
  session: Session;
  entry: Entry | "undo";
  onRewound: (result: Rewound) => void;
  onClose: () => void;
}

export function RewindDialog({ session, entry, onRewound, onClose }: RewindDialogProps) {
  const { open } = useActions();
  const isUndo = entry === "undo";
  const to = isUndo ? { undo: true as const } : isBefore(entry) ? { before: entry.id } : { to: entry.id };
  const isRunning = session.status === "running";
  const plan = useQuery({
    queryKey: ["rewind", session.id, to, isRunning],
    queryFn: () => client.sessions.rewind(session.id, { ...to, dry_run: true }),
    gcTime: 0,
  });
  const rewind = useMutation({
    async mutationFn() {
      const { cancelled = [] } = isRunning ? await client.sessions.stop(session.id) : {};
      const result = await client.sessions.rewind(session.id, to);
      return { ...result, selected_text: [result.selected_text, ...cancelled].filter(Boolean).join("\n\n") };
    },
    onSuccess(result) {
      onClose();
      onRewound(result);
    },
    meta: { inline: true },
  });

  const error = rewind.error ?? plan.error;
  const { changed = [], changed_local: local = [] } = plan.data ?? {};
  const changesFiles = changed.length > 0 || local.length > 0;
  const what = session.workspace ? "The conversation and the files go" : "The conversation goes";
  const when = isUndo ? "before the last rewind" : momentOf(entry);
  return (
    <Dialog
      wide={!isUndo && changed.length > 0 && "full"}
      title={isUndo ? "Undo the rewind" : "Rewind to here"}
      description={`${what} back to ${when}. What is left behind is kept, so this can be undone.`}
      onClose={onClose}
      error={error}
      footer={
        error &&
        !isUndo && (
          <Button icon={GitFork} onClick={() => open({ kind: "fork", entry })}>
            Fork instead
          </Button>
        )
      }
      action={{
        label: isRunning ? "Stop and rewind" : isUndo ? "Undo" : "Rewind",
        onSubmit: rewind.mutate,
        busy: rewind.isPending,
        disabled: plan.isError,
      }}
    >
      {plan.isPending && <Loading />}
      {plan.data && session.workspace && !changesFiles && <p>The files are the same as they were then.</p>}
      {changesFiles && <strong>{isUndo ? "These are put back:" : "These changes are taken back:"}</strong>}
      {changed.length > 0 &&
        (isUndo ? (
          <p className={css.paths}>{listed(changed)}</p>
        ) : (
          <DiffPreview sessionId={session.id} range={{ since: entry.id }} changed={changed} />
        ))}
      <LocalPaths paths={local} />
      {plan.data?.warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
    </Dialog>
  );
}
