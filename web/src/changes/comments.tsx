import { useMutation } from "@tanstack/react-query";
import { Pencil, Trash2, UnfoldVertical } from "lucide-react";
import { use, useRef } from "react";
import { client } from "../api/client.ts";
import { useSend } from "../api/send.ts";
import { Badge, Button, cx, IconButton, useDraft } from "../ui/index.ts";
import { type Chosen, describePlace } from "./anchors.ts";
import { CommentForm, focusLineOf } from "./comment-form.tsx";
import css from "./comments.module.css";
import { Excerpt } from "./excerpt.tsx";
import type { Side } from "./patch.ts";
import {
  type Anchor,
  addComment,
  type Comment,
  draftOf,
  dropNewComment,
  type NewComment,
  type Review,
  ReviewContext,
  type Reviewing,
} from "./review.ts";

/** The comments on a line or a file, and the form for a new one if it is open there. A split diff has them `under` one side. */
export function CommentsOn({ anchor, under }: { anchor: Anchor | undefined; under?: Side }) {
  const review = use(ReviewContext);
  if (!review || !anchor) return null;
  const comments = review.anchored.get(anchor) ?? [];
  const place = review.draft?.anchor === anchor ? review.draft.place : undefined;
  if (comments.length === 0 && !place) return null;
  return (
    <div data-comments className={cx(css.comments, under && css[under])}>
      {comments.map((comment) => (
        <CommentCard key={comment.id} review={review} comment={comment} quoted={"hunks" in anchor} />
      ))}
      {place && <NewCommentForm review={review} label={`Comment on ${describePlace(place)}`} />}
    </div>
  );
}

function NewCommentForm({ review, label }: { review: Reviewing; label: string }) {
  const { taskId, isExtending, setExtending } = review;
  const [lines, setLines] = useDraft<Chosen>(draftOf.lines(taskId));
  const [body = "", setBody] = useDraft<string>(draftOf.text(taskId));
  const add = useSend(`comment ${taskId}`, (client, comment: NewComment) => addComment(client, taskId, comment), {
    // The form closes once the comment is there to take its place.
    onSuccess: () => review.refresh().then(() => dropNewComment(taskId)),
  });
  return (
    <CommentForm
      {...{ label, body }}
      hint={isExtending ? "Choose the line at the other end." : undefined}
      onChange={(text) => setBody(text || undefined)}
      action="Add comment"
      busy={add.isPending}
      onSubmit={() => lines && add.mutate({ lines, body })}
      onCancel={() => dropNewComment(taskId)}
      onEscape={() => setLines(undefined)}
    >
      <Button
        size="sm"
        variant="ghost"
        icon={UnfoldVertical}
        title="Comment on several lines"
        aria-pressed={isExtending}
        onClick={({ currentTarget }) => {
          setExtending(!isExtending);
          if (!isExtending) focusLineOf(currentTarget);
        }}
      >
        Range
      </Button>
    </CommentForm>
  );
}

interface CommentCardProps {
  review: Review;
  comment: Comment;
  /** The comment is not beside its lines, so it quotes them. */
  quoted?: boolean;
  /** The comment is shown away from the diff, so it names its file. */
  alone?: boolean;
}

export function CommentCard({ review, comment, quoted, alone }: CommentCardProps) {
  const [edited, setEdited] = useDraft<string>(draftOf.edit(comment.id));
  const card = useRef<HTMLElement>(null);
  const save = useMutation({
    mutationFn: (body: string) => client.tasks.updateComment(review.taskId, comment.id, body).then(review.refresh),
    onSuccess: () => setEdited(undefined),
  });
  const remove = useMutation({
    mutationFn: () => client.tasks.removeComment(review.taskId, comment.id).then(review.refresh),
    onMutate: () => focusLineOf(card.current),
  });
  const lines = describePlace(comment);
  const where = alone ? `${comment.path}, ${lines}` : `On ${lines}`;
  if (edited !== undefined) {
    return (
      <CommentForm
        label={`Comment on ${alone ? where : lines}`}
        body={edited}
        onChange={setEdited}
        action="Save"
        busy={save.isPending}
        onSubmit={() => save.mutate(edited)}
        onCancel={() => setEdited(undefined)}
        // A changed text stays in sight, since Send takes it.
        onEscape={edited === comment.body ? () => setEdited(undefined) : undefined}
      />
    );
  }
  return (
    <article ref={card} className={css.card} aria-label={`Comment on ${comment.path}, ${lines}`}>
      <header>
        <span className="truncate">{where}</span>
        {!alone && (comment.sent_at ? <Badge>Sent</Badge> : <Badge tone="warning">Not sent yet</Badge>)}
        {comment.outdated && <Badge>Outdated</Badge>}
        <span className={css.actions}>
          {!comment.sent_at && (
            <IconButton icon={Pencil} label="Edit comment" size="sm" onClick={() => setEdited(comment.body)} />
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
      {(quoted || alone) && comment.quote && <Excerpt label="Its lines" text={comment.quote} />}
      <p>{comment.body}</p>
    </article>
  );
}
