import { useMutation, useQuery } from "@tanstack/react-query";
import { ApiError } from "offshoot/client";
import { useState } from "react";
import { client } from "../api/client.ts";
import { LocalPaths, listed } from "../session/changes-dialog.tsx";
import css from "../session/session.module.css";
import { Button, Dialog, Loading, Notice } from "../ui/index.ts";

/** An entry by its id, or by its number if that is all that is known. */
export interface RestorePoint {
  readonly seq: number;
  readonly id?: string;
}

interface RestoreDialogProps {
  sessionId: string;
  point: RestorePoint;
  /** Is given the point that has the files which were replaced. */
  onRestored: (previous: RestorePoint) => void;
  onClose: () => void;
}

export function RestoreDialog({ sessionId, point, onRestored, onClose }: RestoreDialogProps) {
  const at = point.id ?? point.seq;
  const [force, setForce] = useState(false);
  const plan = useQuery({
    queryKey: ["restore", sessionId, at, force],
    queryFn: () => client.sessions.restore(sessionId, { at, force, dry_run: true }),
    gcTime: 0,
    // A list that the user is about to agree to must not change as they come back to the window and click.
    refetchOnWindowFocus: false,
  });
  const preview = plan.isError ? undefined : plan.data;
  const { changed = [], changed_local: local = [], overwrites = [], warnings = [] } = preview ?? {};
  const restore = useMutation({
    mutationFn: () => client.sessions.restore(sessionId, { at, force, confirmed: overwrites }),
    onSuccess({ previous_seq }) {
      onClose();
      onRestored({ seq: previous_seq });
    },
    onError: () => plan.refetch(),
    meta: { inline: true },
  });

  // Both the session and somebody else have changed a path in the user's own folder.
  const contested = plan.error instanceof ApiError && plan.error.reason === "conflict" ? plan.error : undefined;
  function replaceBoth() {
    restore.reset();
    setForce(true);
  }
  return (
    <Dialog
      title="Restore these files"
      description={`The files go back to how they were at #${point.seq}. The conversation stays, and the agent is told. This can be undone.`}
      onClose={onClose}
      error={contested ? undefined : (restore.error ?? plan.error)}
      action={{
        label: "Restore",
        onSubmit: restore.mutate,
        busy: restore.isPending,
        disabled: !preview,
        danger: force || overwrites.length > 0,
      }}
    >
      {plan.isPending && <Loading />}
      {contested && (
        <Notice
          tone="danger"
          action={
            <Button size="sm" onClick={replaceBoth}>
              Take those back too
            </Button>
          }
        >
          {contested.message}
        </Notice>
      )}
      {overwrites.length > 0 && (
        <Notice tone="warning">
          <p>These ignored paths in your own folder will be overwritten or deleted:</p>
          <ul aria-label="Overwritten or deleted" className={css.overwrites}>
            {overwrites.map((path) => (
              <li key={path}>{path}</li>
            ))}
          </ul>
        </Notice>
      )}
      {warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
      {preview && changed.length + local.length === 0 && <p>The files are the same as they were then.</p>}
      {changed.length > 0 && (
        <p className={css.paths}>
          These change: <code>{listed(changed)}</code>
        </p>
      )}
      <LocalPaths paths={local} />
    </Dialog>
  );
}
