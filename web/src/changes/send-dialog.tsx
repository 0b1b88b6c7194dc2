import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { Dialog, Field, plural, Textarea, toast } from "../ui/index.ts";
import { CommentCard } from "./comments.tsx";
import type { Review } from "./review.ts";

interface SendDialogProps {
  /** The review of a task's diff. */
  review: Review;
  sessionId?: string;
  onClose: () => void;
}

/** Lists every unsent comment, those on files that are no longer in the diff too. */
export function SendDialog({ review, sessionId, onClose }: SendDialogProps) {
  const [, navigate] = useLocation();
  const [message, setMessage] = useState("");
  const unsent = review.comments.filter(({ sent_at }) => !sent_at);
  const send = useMutation({
    mutationFn: () =>
      client.tasks.sendComments(review.id, { session_id: sessionId, message: message.trim() || undefined }),
    onSuccess({ sent, session_id }) {
      onClose();
      const onSelect = () => navigate(`/t/${review.id}/s/${session_id}`);
      toast(`Sent ${plural(sent, "comment")} to the agent.`, { label: "Open the chat", onSelect });
    },
    meta: { inline: true },
  });
  return (
    <Dialog
      wide
      title="Send your review"
      description="The agent gets the comments as one message, each with the lines that it is about."
      onClose={onClose}
      error={send.error}
      action={{ label: "Send", onSubmit: send.mutate, busy: send.isPending, disabled: unsent.length === 0 }}
    >
      <Field label="Anything to say first?">
        <Textarea value={message} onChange={(event) => setMessage(event.target.value)} />
      </Field>
      {unsent.map((comment) => (
        <CommentCard key={comment.id} review={review} comment={comment} alone />
      ))}
    </Dialog>
  );
}
