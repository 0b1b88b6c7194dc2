import { useMutation, useQuery } from "@tanstack/react-query";
import { GitFork } from "lucide-react";
import { ApiError, type Entry, type Rewound, type Session } from "offshoot/client";
import { useRef, useState } from "react";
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

/** Both the session and somebody else have changed a path in the user's own folder. */
const isContested = (error: unknown): error is ApiError => error instanceof ApiError && error.reason === "conflict";

export function RewindDialog({ session, entry, onRewound, onClose }: RewindDialogProps) {
  const { open } = useActions();
  const isUndo = entry === "undo";
  const to = isUndo ? { undo: true as const } : isBefore(entry) ? { before: entry.id } : { to: entry.id };
  const isRunning = session.status === "running";
  const [force, setForce] = useState(false);
  /** The `overwrites` of the last two previews. */
  const listsShown = useRef<(readonly string[])[]>([]);
  const plan = useQuery({
    queryKey: ["rewind", session.id, to, isRunning, force],
    async queryFn() {
      const planned = await client.sessions.rewind(session.id, { ...to, force, dry_run: true });
      listsShown.current = [...listsShown.current.slice(-1), planned.overwrites];
      return planned;
    },
    gcTime: 0,
    // A list that the user is about to agree to must not change as they come back to the window and click.
    refetchOnWindowFocus: false,
    // A command changes files without a sign in the store.
    refetchInterval: isRunning && 1000,
  });
  // After a failed refetch, the data is that of a folder which has changed since.
  const preview = plan.isError ? undefined : plan.data;
  const { changed = [], changed_local: local = [], overwrites = [] } = preview ?? {};
  const rewind = useMutation({
    async mutationFn() {
      // A path that the last refresh added may have come just as the user clicked, so it is asked about again.
      const earlier = new Set(isRunning ? listsShown.current[0] : overwrites);
      const confirmed = overwrites.filter((path) => earlier.has(path));
      if (isRunning) await client.sessions.stop(session.id);
      return client.sessions.rewind(session.id, { ...to, force, confirmed });
    },
    onSuccess(result) {
      onClose();
      onRewound(result);
    },
    // The folder may have changed since the preview.
    onError: () => plan.refetch(),
    meta: { inline: true },
  });

  function takeBackBoth() {
    rewind.reset();
    setForce(true);
  }

  const contested = isContested(plan.error) ? plan.error : undefined;
  const error = rewind.error ?? plan.error;
  const changesFiles = changed.length > 0 || local.length > 0;
  const what = session.has_files ? "The conversation and the files go" : "The conversation goes";
  const when = isUndo ? "before the last rewind" : momentOf(entry);
  return (
    <Dialog
      wide={!isUndo && changed.length > 0 && "full"}
      title={isUndo ? "Undo the rewind" : "Rewind to here"}
      description={`${what} back to ${when}. What is left behind is kept, so this can be undone.`}
      onClose={onClose}
      error={contested ? undefined : error}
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
        danger: force || overwrites.length > 0,
      }}
    >
      {plan.isPending && <Loading />}
      {contested && (
        <Notice
          tone="danger"
          action={
            <Button size="sm" onClick={takeBackBoth}>
              Take those back too
            </Button>
          }
        >
          {contested.message}
        </Notice>
      )}
      {force && preview && (
        <Notice tone="warning">Your own changes to files that the session also changed are taken back too.</Notice>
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
      {preview?.warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
      {preview && session.has_files && !changesFiles && <p>The files are the same as they were then.</p>}
      {changesFiles && <strong>{isUndo ? "These are put back:" : "These changes are taken back:"}</strong>}
      {changed.length > 0 &&
        (isUndo ? (
          <p className={css.paths}>{listed(changed)}</p>
        ) : (
          <DiffPreview
            sessionId={session.id}
            range={{ since: entry.id, live: isRunning || undefined }}
            version={plan.dataUpdatedAt}
            changed={changed}
            onlyChanged
          />
        ))}
      <LocalPaths paths={local} />
    </Dialog>
  );
}
