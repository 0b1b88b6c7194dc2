import { useQuery } from "@tanstack/react-query";
import { FileDiff, Send } from "lucide-react";
import type { Task } from "offshoot/client";
import { useMemo, useState } from "react";
import { client } from "../api/client.ts";
import { Button, EmptyState, Pending, plural } from "../ui/index.ts";
import { DiffNotices } from "./diff-notices.tsx";
import { DiffView } from "./diff-view.tsx";
import type { Comment, Review } from "./review.ts";
import { SendDialog } from "./send-dialog.tsx";
import { useDiff } from "./use-diff.ts";

/** A task's unmerged work, open to review. The comments go to `sessionId`, or else to its latest session. */
export function TaskChanges({ task, sessionId }: { task: Task; sessionId?: string }) {
  const { id, state, changes, cost_usd, updated_at } = task;
  const diff = useDiff(id, [state, changes, cost_usd, updated_at], () => client.tasks.diff(id));
  const review = useReview(id);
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
      <DiffNotices diff={diff.data} sessionId={sessionId ?? task.session_id ?? ""} onResolved={diff.refetch} />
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

function useReview(id: string): Review {
  const { data: comments, refetch } = useQuery({
    queryKey: ["comments", id],
    async queryFn() {
      const all: Comment[] = [];
      for (let more = true; more; ) {
        const page = await client.tasks.comments(id, { limit: 1000, order: "asc", after: all.at(-1)?.id });
        all.push(...page.data);
        more = page.has_more;
      }
      return all;
    },
    meta: { live: true },
  });
  return useMemo(() => {
    // A form closes when its promise settles, by which time the comment must be there to take its place.
    const shown = () => refetch();
    return {
      id,
      comments: comments ?? [],
      add: (place, body) => client.tasks.addComment(id, { ...place, quote: place.quote ?? "", body }).then(shown),
      edit: (comment, body) => client.tasks.updateComment(id, comment.id, body).then(shown),
      remove: (comment) => client.tasks.removeComment(id, comment.id).then(shown),
    };
  }, [id, comments, refetch]);
}
