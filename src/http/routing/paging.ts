import { badInput, type OffshootError } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import type { Page, PageQuery } from "./wire.ts";

export const unknownCursor = (id: string): OffshootError =>
  badInput(
    `The cursor '${clip(id, 80)}' is not in this list.`,
    "Pass the last_id or first_id of an earlier page, or start again without it.",
  );

/** One page of a list that is given oldest first. `keep` filters the list; a cursor may name an item that it drops. */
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
  const data = before && !after ? range.slice(-limit) : range.slice(0, limit);
  const [first_id, last_id] = [data[0]?.id ?? null, data.at(-1)?.id ?? null];
  return { object: "list", data, first_id, last_id, has_more: range.length > limit };
}
