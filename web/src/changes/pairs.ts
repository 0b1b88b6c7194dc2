// Which added line took the place of which deleted one, and where the two differ.
import type { Line } from "./patch.ts";

/** A row of the split view. An unchanged line is on both sides. */
export interface Pair {
  readonly old?: Line;
  readonly new?: Line;
}

export function pairsOf(lines: readonly Line[]): Pair[] {
  const pairs: { old?: Line; new?: Line }[] = [];
  let unmatched = 0;
  for (const line of lines) {
    const waiting = pairs[unmatched];
    if (line.kind === "deleted") pairs.push({ old: line });
    else if (line.kind === "same") unmatched = pairs.push({ old: line, new: line });
    else if (waiting) {
      waiting.new = line;
      unmatched++;
    } else unmatched = pairs.push({ new: line });
  }
  return pairs;
}

/** Offsets in a line: from `start` up to `end`. */
export type Range = readonly [start: number, end: number];

const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];

/** The words between what two lines start and end with alike. Nothing if they have too little in common to help. */
export function editedRanges(before: string, after: string): [Range, Range] | undefined {
  const [a, b] = [wordsOf(before), wordsOf(after)];
  const most = Math.min(a.length, b.length);
  let [first, last] = [0, 0];
  while (first < most && a[first] === b[first]) first++;
  while (first + last < most && a.at(-1 - last) === b.at(-1 - last)) last++;
  const [head, tail] = [a.slice(0, first).join(""), a.slice(a.length - last).join("")];
  if ((head + tail).trim().length < Math.min(before.trim().length, after.trim().length) / 4) return undefined;
  return [
    [head.length, before.length - tail.length],
    [head.length, after.length - tail.length],
  ];
}
