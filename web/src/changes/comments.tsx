import { useMutation } from "@tanstack/react-query";
import { Pencil, Trash2 } from "lucide-react";
import { type KeyboardEvent, use, useEffect, useRef, useState } from "react";
import { Badge, Button, cx, IconButton, Textarea } from "../ui/index.ts";
import { useStored } from "../ui/stored.ts";
import { describePlace } from "./anchors.ts";
import css from "./comments.module.css";
import type { Side } from "./patch.ts";
import { type Anchor, type Comment, type Review, ReviewContext } from "./review.ts";

/** The comments on a line or a file, and the form for a new one if it is open there. A split diff has them `under` one side. */
export function CommentsOn({ anchor, under }: { anchor: Anchor | undefined; under?: Side }) {
  const review = use(ReviewContext);
  if (!review || !anchor) return null;
  const comments = review.anchored.get(anchor) ?? [];
  const place = review.draft?.anchor === anchor ? review.draft.place : undefined;
  if (comments.length === 0 && !place) return null;
  return (
    <div className={cx(css.comments, under && css[under])}>
      {comments.map((comment) => (
        <CommentCard key={comment.id} review={review} comment={comment} outdated={"hunks" in anchor} />
      ))}
      {place && (
        <CommentForm
          label={`Comment on ${describePlace(place)}`}
          draftName={review.id}
          action="Add comment"
          save={(body) => review.add(place, body)}
          onClose={review.closeDraft}
        />
      )}
    </div>
  );
}

interface CommentCardProps {
  review: Review;
  comment: Comment;
  outdated?: boolean;
  /** The comment is shown away from the diff, so it names its file and quotes its lines. */
  alone?: boolean;
}

export function CommentCard({ review, comment, outdated, alone }: CommentCardProps) {
  const [editing, setEditing] = useState(false);
  const remove = useMutation({ mutationFn: () => review.remove(comment) });
  const where = alone ? `${comment.path}, ${describePlace(comment)}` : `On ${describePlace(comment)}`;
  if (editing) {
    return (
      <CommentForm
        label={`Comment on ${describePlace(comment)}`}
        draftName={comment.id}
        initial={comment.body}
        action="Save"
        save={(body) => review.edit(comment, body)}
        onClose={() => setEditing(false)}
      />
    );
  }
  return (
    <article className={css.card} aria-label={`Comment on ${comment.path}, ${describePlace(comment)}`}>
      <header>
        <span className="truncate">{where}</span>
        {!alone && (comment.sent_at ? <Badge>Sent</Badge> : <Badge tone="warning">Not sent yet</Badge>)}
        {outdated && <Badge>Outdated</Badge>}
        <span className={css.actions}>
          {!comment.sent_at && (
            <IconButton icon={Pencil} label="Edit comment" size="sm" onClick={() => setEditing(true)} />
          )}
          <IconButton
            icon={Trash2}
            label="Delete comment"
            size="sm"
            busy={remove.isPending}
            onClick={() => remove.mutate()}
          />
        </span>
      </header>
      {(outdated || alone) && comment.quote && <pre>{comment.quote}</pre>}
      <p>{comment.body}</p>
    </article>
  );
}

interface CommentFormProps {
  label: string;
  draftName: string;
  initial?: string;
  action: string;
  save: (body: string) => Promise<unknown>;
  onClose: () => void;
}

function CommentForm({ label, draftName, initial = "", action, save, onClose }: CommentFormProps) {
  const [body, setBody] = useStored(sessionStorage, `comment.${draftName}`, initial);
  const field = useRef<HTMLTextAreaElement>(null);
  const opener = useRef(document.activeElement);
  // The form is mounted again whenever it scrolls into view, and must then neither scroll nor take the focus.
  useEffect(() => {
    const isNew = document.activeElement?.matches("button[data-new]");
    if (isNew || document.activeElement === document.body) field.current?.focus({ preventScroll: true });
    // By the next frame the list has made room for it.
    if (isNew) requestAnimationFrame(() => field.current?.parentElement?.scrollIntoView({ block: "nearest" }));
  }, []);

  function close() {
    if (opener.current instanceof HTMLElement) opener.current.focus({ preventScroll: true });
    onClose();
  }
  function discard() {
    setBody(initial);
    close();
  }
  const saving = useMutation({ mutationFn: () => save(body), onSuccess: discard });
  const submit = () => body.trim() && !saving.isPending && saving.mutate();

  function onKeyDown(event: KeyboardEvent) {
    event.stopPropagation();
    // Escape keeps the text, for when the form is next opened.
    if (event.key === "Escape") close();
    else if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) submit();
    else return;
    event.preventDefault();
  }

  return (
    <div className={css.form}>
      <Textarea
        ref={field}
        rows={3}
        aria-label={label}
        placeholder="What should the agent change here?"
        value={body}
        onChange={(event) => setBody(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <footer>
        <span className="truncate">{label}</span>
        <Button size="sm" onClick={discard}>
          Cancel
        </Button>
        <Button size="sm" variant="primary" disabled={!body.trim()} busy={saving.isPending} onClick={submit}>
          {action}
        </Button>
      </footer>
    </div>
  );
}
