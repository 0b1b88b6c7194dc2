import { useMutation } from "@tanstack/react-query";
import { FileDiff, GitMerge, RefreshCw } from "lucide-react";
import { ApiError, type Session } from "offshoot/client";
import { useState } from "react";
import { client } from "../api/client.ts";
import { PullRequestButton } from "../pull-requests/button.tsx";
import { workOfSession } from "../pull-requests/work.ts";
import { Button, Checkbox, Dialog, EmptyState, Pending, toast } from "../ui/index.ts";
import { DiffNotices } from "./diff-notices.tsx";
import { DiffView } from "./diff-view.tsx";
import { useDiff } from "./use-diff.ts";
import { useGate } from "./use-gate.tsx";
import { useMergeMessage } from "./use-merge-message.tsx";

/** A session's unmerged work. A task's is merged from the task, since its sessions share it. */
export function SessionChanges({ session }: { session: Session }) {
  const { id, status, checkpoint, merged, pull_request } = session;
  const version = [status, checkpoint, merged, pull_request?.state];
  const diff = useDiff(id, version, () => client.sessions.diff(id));
  const [isMerging, setMerging] = useState(false);
  const sync = useMutation({
    mutationFn: () => client.sessions.sync(id),
    async onSuccess({ from, files, conflicts }) {
      await diff.refetch();
      if (conflicts.length > 0) return;
      toast(files.length ? `Brought in what is new on ${from}.` : `Up to date with ${from}.`);
    },
  });
  if (!diff.data) return <Pending query={diff} />;

  const actions = session.git_branch && !session.task_id && (
    <>
      <Button
        icon={RefreshCw}
        title="Bring in what is new on the branch that it started from"
        busy={sync.isPending}
        onClick={() => sync.mutate()}
      >
        Sync
      </Button>
      <PullRequestButton work={workOfSession(session)} disabled={!diff.data.patch && !pull_request} />
      <Button icon={GitMerge} variant="primary" disabled={!diff.data.patch} onClick={() => setMerging(true)}>
        Merge
      </Button>
    </>
  );
  const empty = (
    <EmptyState icon={FileDiff} title="No changes">
      What the agent changes shows here until it is merged.
    </EmptyState>
  );
  return (
    <>
      <DiffNotices diff={diff.data} error={diff.error} sessionId={id} refetch={diff.refetch} />
      <DiffView
        patch={diff.data.patch}
        read={(path) => client.sessions.file(id, { path })}
        blameIn={id}
        actions={actions}
        empty={empty}
      />
      {isMerging && (
        <MergeDialog session={session} onMerged={diff.refetch} onSync={sync.mutate} onClose={() => setMerging(false)} />
      )}
    </>
  );
}

interface MergeDialogProps {
  session: Session;
  onMerged: () => unknown;
  onSync: () => void;
  onClose: () => void;
}

function MergeDialog({ session, onMerged, onSync, onClose }: MergeDialogProps) {
  const [squash, setSquash] = useState(true);
  const message = useMergeMessage(session.id, client.sessions, squash);
  const gate = useGate(session.id, message.checkpoint);
  const merge = useMutation({
    mutationFn: (text: string | undefined) =>
      client.sessions.merge(session.id, { ...gate.options, squash, message: text }),
    async onSuccess({ files, into, warnings }) {
      message.discard();
      await onMerged();
      onClose();
      const done = files.length ? `Merged into ${into}.` : `There was nothing to merge into ${into}.`;
      toast([done, ...warnings].join("\n"));
    },
    meta: { inline: true },
  });
  return (
    <Dialog
      title="Merge"
      description="Lands this work on the branch that the session started from. With a conflict, nothing is changed."
      onClose={onClose}
      error={merge.error}
      footer={
        merge.error instanceof ApiError &&
        merge.error.reason === "conflict" && (
          <Button
            icon={RefreshCw}
            onClick={() => {
              onClose();
              onSync();
            }}
          >
            Sync
          </Button>
        )
      }
      action={{
        label: "Merge",
        onSubmit: () => merge.mutate(message.accept()),
        busy: merge.isPending,
        disabled: !message.isReady,
      }}
    >
      {message.field}
      <Checkbox label="Squash into one commit" checked={squash} onChange={(event) => setSquash(event.target.checked)} />
      {gate.overridesFor(merge.error)}
    </Dialog>
  );
}
