import { OffshootError } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import type { Page, PageQuery } from "./wire.ts";

export const unknownCursor = (id: string): OffshootError =>
  new OffshootError(
    "bad_input",
    `The cursor '${clip(id, 80)}' is not in this list.`,
    "Pass the last_id or first_id of an earlier page, or start again without it.",
  );

/** One page of a list that is given oldest first. `keep` filters it; a cursor may be one that it leaves out. */
export function paginate<Each extends { readonly id: string }>(
  oldestFirst: readonly Each[],
  { limit, after, before, order }: PageQuery,
  keep: (each: Each) => boolean = () => true,
): Page<Each> {
  const all = order === "asc" ? oldestFirst : oldestFirst.toReversed();
  const indexOf = (id: string) => {
    const index = all.findIndex((each) => each.id === id);
    if (index < 0) throw unknownCursor(id);
    return index;
  };
  const range = all.slice(after ? indexOf(after) + 1 : 0, before ? indexOf(before) : undefined).filter(keep);
  return pageWith(before && !after ? range.slice(-limit) : range.slice(0, limit), range.length > limit);
}

const pageWith = <Each extends { readonly id: string }>(data: Each[], hasMore = false): Page<Each> => ({
  object: "list",
  data,
  first_id: data[0]?.id ?? null,
  last_id: data.at(-1)?.id ?? null,
  has_more: hasMore,
});
