// The unchanged lines that a diff leaves out. Gap N is above hunk N, and the last is below the last hunk.
import type { ChangedFile, Hunk, Line } from "./patch.ts";

export function linesOf(text: string): string[] {
  const lines = text.split("\n");
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

// Git may have converted line endings for the diff, and reading text drops a byte order mark.
const plain = (line: string | undefined) => line?.replace(/^\ufeff|\r$/g, "");

/** Whether `whole` is the file that the diff was made from, which an agent may have changed since. */
export const fits = ({ hunks }: ChangedFile, whole: readonly string[]): boolean =>
  hunks.every(({ lines }) => lines.every((line) => !line.new || plain(whole[line.new - 1]) === plain(line.text)));

const context = 3;

/** The number of lines in a gap. Until the file has been read, the last gap may have any number. */
export function sizeOfGap({ hunks }: ChangedFile, gap: number, whole?: readonly string[]): number | undefined {
  const above = hunks[gap - 1]?.lines ?? [];
  const after = above.at(-1)?.new ?? 0;
  if (gap < hunks.length) return Math.max(0, (hunks[gap]?.lines[0]?.new ?? 0) - after - 1);
  if (above.length < context || above.slice(-context).some(({ kind }) => kind !== "same")) return 0;
  return whole && whole.length - after;
}

export function fillGap(file: ChangedFile, gap: number, whole: readonly string[]): Hunk {
  const { old = 0, new: after = 0 } = file.hunks[gap - 1]?.lines.at(-1) ?? {};
  const lines = whole
    .slice(after, after + (sizeOfGap(file, gap, whole) ?? 0))
    .map((text, at): Line => ({ kind: "same", text, old: old + at + 1, new: after + at + 1 }));
  return { heading: "", lines };
}
