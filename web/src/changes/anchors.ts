// The lines that a comment is about. The server follows a stored comment's lines; only one that is being written is
// followed here, and only to keep its form beside them.
import type { ChangedFile, Line, Side } from "./patch.ts";

export interface Place {
  readonly path: string;
  readonly side: Side;
  readonly line: number;
  readonly start_line?: number | null;
}

/** The lines chosen for a new comment, in the diff of `checkpoint`. */
export interface Chosen extends Place {
  readonly checkpoint: string | undefined;
  /** The text of the last line. */
  readonly text: string;
  /** The end that was chosen first, which stays when the range is changed. */
  readonly from: number;
}

const linesOn = (file: ChangedFile, side: Side): Line[] =>
  file.hunks.flatMap(({ lines }) => lines.filter((line) => line[side] !== undefined));

/** The last line of a place, if the diff shows it. */
export const lineAt = (file: ChangedFile, { side, line }: Place): Line | undefined =>
  linesOn(file, side).find((each) => each[side] === line);

export function choose(file: ChangedFile, side: Side, from: number, to: number, checkpoint?: string): Chosen {
  const place = {
    path: file.path,
    side,
    line: Math.max(from, to),
    start_line: from === to ? null : Math.min(from, to),
  };
  return { ...place, from, checkpoint, text: lineAt(file, place)?.text ?? "" };
}

/** The chosen lines in the diff of `checkpoint`. None once their last is gone, or has a look-alike. */
export function chosenIn(file: ChangedFile, chosen: Chosen, checkpoint: string | undefined): Chosen | undefined {
  const { side, line, start_line, from, text } = chosen;
  if (checkpoint === chosen.checkpoint) return chosen;
  const alike = linesOn(file, side).filter((each) => each.text === text);
  const number = (alike.length === 1 ? alike[0] : alike.find((each) => each[side] === line))?.[side];
  if (number === undefined) return undefined;
  const shift = number - line;
  return { ...chosen, line: number, start_line: start_line && start_line + shift, from: from + shift };
}

export function describePlace({ side, line, start_line }: Place): string {
  const lines = start_line ? `lines ${start_line}–${line}` : `line ${line}`;
  return side === "old" ? `old ${lines}` : lines;
}
