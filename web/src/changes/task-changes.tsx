import { useQuery } from "@tanstack/react-query";
import { FileDiff, Send } from "lucide-react";
import type { Task } from "offshoot/client";
import { useEffect, useMemo, useState } from "react";
import { client } from "../api/client.ts";
import { Button, EmptyState, Pending, plural } from "../ui/index.ts";
import { DiffNotices } from "./diff-notices.tsx";
import { DiffView } from "./diff-view.tsx";
import type { Review } from "./review.ts";
import { SendDialog } from "./send-dialog.tsx";
import { useDiff } from "./use-diff.ts";

/** A task's unmerged work, open to review. The comments go to `sessionId`, or else to its latest session. */
export function TaskChanges({ task, sessionId }: { task: Task; sessionId?: string }) {
  const { id } = task;
  const { diff, review } = useReview(task);
  const [isSending, setSending] = useState(false);
  if (!diff.data) return <Pending query={diff} />;

  const unsent = review.comments.filter(({ sent_at }) => !sent_at).length;
  const actions = unsent > 0 && (
    <Button variant="primary" icon={Send} onClick={() => setSending(true)}>
      Send {plural(unsent, "comment")}
    </Button>
  );
  // A task's sessions share one sandbox, so any of them has the task's files.
  const read = (path: string) => client.sessions.file(task.session_id ?? "", { path });
  const empty = (
    <EmptyState icon={FileDiff} title="No changes">
      What agents change for this task shows here until it is merged. Click a line's number to comment on it.
    </EmptyState>
  );
  return (
    <>
      <DiffNotices
        diff={diff.data}
        error={diff.error}
        sessionId={sessionId ?? task.session_id ?? ""}
        refetch={diff.refetch}
      />
      <DiffView
        key={id}
        patch={diff.data.patch}
        review={review}
        read={read}
        blameIn={task.session_id ?? undefined}
        actions={actions}
        empty={empty}
      />
      {isSending && <SendDialog review={review} sessionId={sessionId} onClose={() => setSending(false)} />}
    </>
  );
}

/** The diff says where each comment is in it, so the two can never disagree. */
function useReview({ id, state, changes, checkpoint }: Task) {
  const { data: stored, refetch } = useQuery({
    queryKey: ["comments", id],
    // One page holds as many as a task can have.
    queryFn: async () => (await client.tasks.comments(id, { limit: 1000, order: "asc" })).data,
    meta: { live: true },
  });
  const diff = useDiff(id, [state, changes, checkpoint], () => client.tasks.diff(id));
  const { data, refetch: refetchDiff } = diff;

  const review = useMemo((): Review => {
    const places = new Map(data?.comments.map((place) => [place.id, place]));
    const comments = (stored ?? []).flatMap((comment) => {
      const place = places.get(comment.id);
      return place ? { ...comment, ...place } : [];
    });
    return {
      taskId: id,
      checkpoint: data?.checkpoint,
      comments,
      refresh: () => Promise.all([refetch(), refetchDiff()]),
    };
  }, [id, stored, data, refetch, refetchDiff]);

  // A comment from another tab has no place in this diff yet.
  const unplaced = data && stored?.findLast((comment) => !data.comments.some((place) => place.id === comment.id))?.id;
  useEffect(() => {
    if (unplaced) void refetchDiff();
  }, [unplaced, refetchDiff]);
  return { diff, review };
}
