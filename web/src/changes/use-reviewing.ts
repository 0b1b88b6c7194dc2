import { useMemo, useState } from "react";
import { drafts, useDraft } from "../ui/index.ts";
import { type Chosen, choose, chosenIn, lineAt } from "./anchors.ts";
import type { ChangedFile } from "./patch.ts";
import { type Anchor, type Comment, draftOf, type Review, type Reviewing } from "./review.ts";

/** Pins a review's comments to these files' lines, and keeps which lines are chosen for the next. */
export function useReviewing(review: Review | undefined, files: readonly ChangedFile[]): Reviewing | undefined {
  const name = draftOf.lines(review?.taskId ?? "");
  const [chosen] = useDraft<Chosen>(name);
  const [isExtending, setExtending] = useState(false);

  return useMemo(() => {
    if (!review) return undefined;
    const byPath = new Map(files.map((file) => [file.path, file]));
    const anchored = new Map<Anchor, Comment[]>();
    for (const comment of review.comments) {
      const file = byPath.get(comment.path);
      const anchor = file && ((!comment.outdated && lineAt(file, comment)) || file);
      if (anchor) anchored.set(anchor, [...(anchored.get(anchor) ?? []), comment]);
    }
    const chosenFile = chosen && byPath.get(chosen.path);
    const shown = chosenFile && chosenIn(chosenFile, chosen, review.checkpoint);
    return {
      ...review,
      anchored,
      draft: chosenFile && { place: shown ?? chosen, anchor: (shown && lineAt(chosenFile, shown)) ?? chosenFile },
      isExtending: isExtending && shown !== undefined,
      setExtending,
      choose(file, line, clicked, extend) {
        // An unchanged line is on both sides, and so can end a range on either.
        const range = (extend || isExtending) && file === chosenFile && shown && line[shown.side] ? shown : undefined;
        const side = range?.side ?? clicked;
        const to = line[side] ?? 0;
        drafts.set(name, choose(file, side, range?.from ?? to, to, review.checkpoint));
        setExtending(false);
      },
    };
  }, [review, files, name, chosen, isExtending]);
}
