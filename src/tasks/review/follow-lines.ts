// Where some lines of one version of a text are in a later one.
import type { Alignment } from "../../sessions/authorship/line-diff.ts";

/** Indexes of lines, from `start` up to but not including `end`. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Followed extends Span {
  /** False if the span holds what has taken the lines' place, which may be nothing. */
  readonly isIntact: boolean;
}

/** Undefined if the lines cannot be told from others that look like them. */
export function followLines(
  before: readonly string[],
  after: readonly string[],
  alignment: Alignment,
  { start, end }: Span,
): Followed | undefined {
  const at = alignment.indexOf(start);
  const offset = at - start;
  const isKept = (index: number) => index >= 0 && alignment[index + offset] === index;
  let [first, last] = [start, start];
  while (at >= 0 && isKept(first - 1)) first--;
  while (at >= 0 && isKept(last)) last++;
  if (last < end) {
    const above = alignment.findLastIndex((origin) => origin >= 0 && origin < start);
    const below = alignment.findIndex((origin) => origin >= end);
    return { start: above + 1, end: below < 0 ? after.length : below, isIntact: false };
  }
  // A diff pairs any two equal lines, such as the `}` of a deleted function and that of a new one. So the unchanged
  // stretch around the lines must be one that each version has only once.
  const stretch = before.slice(first, last);
  if (!occursOnce(stretch, before) || !occursOnce(stretch, after)) return undefined;
  return { start: at, end: end + offset, isIntact: true };
}

function occursOnce(stretch: readonly string[], lines: readonly string[]): boolean {
  const [part, whole] = [`\n${stretch.join("\n")}\n`, `\n${lines.join("\n")}\n`];
  return !whole.includes(part, whole.indexOf(part) + 1);
}
