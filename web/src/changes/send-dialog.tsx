import { useLocation } from "wouter";
import { useSend } from "../api/send.ts";
import { Dialog, drafts, Field, plural, Textarea, toast, useDraft } from "../ui/index.ts";
import { type Chosen, describePlace } from "./anchors.ts";
import { CommentCard } from "./comments.tsx";
import { addComment, draftOf, dropNewComment, type NewComment, type Review } from "./review.ts";

interface SendDialogProps {
  review: Review;
  sessionId?: string;
  onClose: () => void;
}

/** All that is sent. What stands in an open form is saved first. */
interface Sending {
  readonly message: string | undefined;
  readonly edits: readonly { readonly id: string; readonly body: string }[];
  readonly added: NewComment | undefined;
}

const editOf = ({ id }: { id: string }) => drafts.get<string>(draftOf.edit(id))?.trim();

/** Lists every unsent comment, those on files that are no longer in the diff too. */
export function SendDialog({ review, sessionId, onClose }: SendDialogProps) {
  const { taskId, comments } = review;
  const [, navigate] = useLocation();
  const [message, setMessage] = useDraft<string>(`review ${taskId}`);
  const [lines] = useDraft<Chosen>(draftOf.lines(taskId));
  const [body, setBody] = useDraft<string>(draftOf.text(taskId));
  const unsent = comments.filter((comment) => !comment.sent_at || (editOf(comment) ?? comment.body) !== comment.body);
  const send = useSend(
    `review ${taskId}`,
    async (client, { message, edits, added }: Sending) => {
      for (const { id, body } of edits) await client.tasks.updateComment(taskId, id, body);
      if (added) await addComment(client, taskId, added).then(() => dropNewComment(taskId));
      return client.tasks.sendComments(taskId, { session_id: sessionId, message });
    },
    {
      onSuccess({ sent, session_id }, { edits }) {
        for (const { id } of edits) drafts.set(draftOf.edit(id), undefined);
        setMessage(undefined);
        onClose();
        const onSelect = () => navigate(`/t/${taskId}/s/${session_id}`);
        toast(`Sent ${plural(sent, "comment")} to the agent.`, { label: "Open the chat", onSelect });
      },
      meta: { inline: true },
    },
  );
  const onSubmit = () =>
    send.mutate({
      message: message?.trim() || undefined,
      edits: comments.map((comment) => ({ id: comment.id, body: editOf(comment) ?? "" })).filter(({ body }) => body),
      added: lines && body?.trim() ? { lines, body } : undefined,
    });
  return (
    <Dialog
      wide
      title="Send your review"
      description="The agent gets the comments as one message, each with the lines that it is about."
      onClose={onClose}
      error={send.error}
      action={{ label: "Send", onSubmit, busy: send.isPending, disabled: unsent.length === 0 }}
    >
      <Field label="Anything to say first?">
        <Textarea value={message ?? ""} onChange={(event) => setMessage(event.target.value || undefined)} />
      </Field>
      {unsent.map((comment) => (
        <CommentCard key={comment.id} review={review} comment={comment} alone />
      ))}
      {lines && body !== undefined && (
        <Field label={`New comment on ${lines.path}, ${describePlace(lines)}`}>
          <Textarea rows={3} value={body} onChange={(event) => setBody(event.target.value)} />
        </Field>
      )}
    </Dialog>
  );
}
