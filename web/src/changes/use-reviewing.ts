import { useMemo, useState } from "react";
import { anchorOf, type Place, placeOf } from "./anchors.ts";
import type { ChangedFile } from "./patch.ts";
import type { Anchor, Comment, Review, Reviewing } from "./review.ts";

/** Pins a review's comments to these files' lines, and keeps which lines are chosen for the next. */
export function useReviewing(review: Review | undefined, files: readonly ChangedFile[]): Reviewing | undefined {
  const [chosen, setChosen] = useState<{ place: Place; from: number }>();

  return useMemo(() => {
    if (!review) return undefined;
    const byPath = new Map(files.map((file) => [file.path, file]));
    const find = (place: Place): Anchor | undefined => {
      const file = byPath.get(place.path);
      return file && (anchorOf(file, place) ?? file);
    };
    const anchored = new Map<Anchor, Comment[]>();
    for (const comment of review.comments) {
      const anchor = find(comment);
      if (anchor) anchored.set(anchor, [...(anchored.get(anchor) ?? []), comment]);
    }
    const anchor = chosen && find(chosen.place);
    return {
      ...review,
      anchored,
      draft: anchor && { place: chosen.place, anchor },
      choose(file, side, line, extend) {
        const from = extend && chosen?.place.path === file.path && chosen.place.side === side ? chosen.from : line;
        setChosen({ place: placeOf(file, side, from, line), from });
      },
      closeDraft: () => setChosen(undefined),
    };
  }, [review, files, chosen]);
}
