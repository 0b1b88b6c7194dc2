// Where comments sit in a diff that keeps changing under them.
import type { ChangedFile, Line, Side } from "./patch.ts";

/** The lines that a comment is about, with their text as it was then. */
export interface Place {
  readonly path: string;
  readonly side: Side;
  readonly line: number;
  readonly start_line?: number | null;
  readonly quote?: string | null;
}

const linesOn = (file: ChangedFile, side: Side): Line[] =>
  file.hunks.flatMap(({ lines }) => lines.filter((line) => line[side] !== undefined));

export function placeOf(file: ChangedFile, side: Side, one: number, other: number): Place {
  const [first, last] = [Math.min(one, other), Math.max(one, other)];
  const lines = linesOn(file, side).filter((line) => first <= (line[side] ?? 0) && (line[side] ?? 0) <= last);
  const quote = lines.map(({ text }) => text).join("\n");
  return { path: file.path, side, line: last, start_line: first < last ? first : undefined, quote };
}

/** The last of the quoted lines, at the nearest place where they still stand together. None once they are rewritten. */
export function anchorOf(file: ChangedFile, { side, line, quote }: Place): Line | undefined {
  const lines = linesOn(file, side);
  if (!quote) return lines.find((each) => each[side] === line);
  const quoted = quote.split("\n").reverse();
  const distance = (each: Line) => Math.abs((each[side] ?? 0) - line);
  return lines
    .filter((_, end) => quoted.every((text, back) => lines[end - back]?.text === text))
    .sort((a, b) => distance(a) - distance(b))[0];
}

export function describePlace({ side, line, start_line }: Place): string {
  const lines = start_line ? `lines ${start_line}–${line}` : `line ${line}`;
  return side === "old" ? `old ${lines}` : lines;
}
