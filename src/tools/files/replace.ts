/** Finding and replacing text in a file whose line endings the model cannot see. */

export const withLf = (text: string): string => text.replaceAll("\r\n", "\n");

/** Every offset where `part` starts, overlapping ones too. */
export function offsetsOf(text: string, part: string): number[] {
  const offsets: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) offsets.push(at);
  return offsets;
}

/** The line of each of `offsets`, counted from 1. */
export const linesAt = (text: string, offsets: readonly number[]): number[] =>
  offsets.map((offset) => offsetsOf(text.slice(0, offset), "\n").length + 1);

/** Replaces `oldText` at `offsets`, but for those that overlap an earlier one. All three are as in `withLf(file)`. */
export function replaceAt(
  file: string,
  offsets: readonly number[],
  oldText: string,
  newText: string,
): { text: string; count: number } {
  const inFile = positionsIn(file);
  const [oldLines, newLines] = [oldText.split("\n"), newText.split("\n")];
  let [text, count, copied, free] = ["", 0, 0, 0];
  const lastNewline = file.lastIndexOf("\n");
  let newline = -1; // The newline that ends the current line, or else the file's last.
  for (const offset of offsets) {
    if (offset < free) continue;
    free = offset + oldText.length;
    const [start, end] = [inFile(offset), inFile(free)];
    if (newline < end) newline = end > lastNewline ? lastNewline : file.indexOf("\n", end);
    const endings = file.slice(start, end).match(/\r?\n/g) ?? [file[newline - 1] === "\r" ? "\r\n" : "\n"];
    text += file.slice(copied, start) + joinLike(oldLines, newLines, endings);
    copied = end;
    count++;
  }
  return { text: text + file.slice(copied), count };
}

/** Maps rising positions in `withLf(file)` to positions in `file`. */
function positionsIn(file: string): (position: number) => number {
  const crlfs = offsetsOf(file, "\r\n");
  let passed = 0;
  return (position) => {
    while ((crlfs[passed] ?? Number.POSITIVE_INFINITY) < position + passed) passed++;
    return position + passed;
  };
}

/** Lines that stay as they were, at either end, keep their own endings, so a file of mixed endings shows no more change. */
function joinLike(oldLines: readonly string[], newLines: readonly string[], endings: readonly string[]): string {
  let sameAtEnd = 0;
  while (sameAtEnd < oldLines.length && oldLines.at(-1 - sameAtEnd) === newLines.at(-1 - sameAtEnd)) sameAtEnd++;
  return newLines
    .map((line, index) => {
      const fromEnd = newLines.length - index;
      if (fromEnd === 1) return line;
      return line + (endings[fromEnd <= sameAtEnd ? oldLines.length - fromEnd : index] ?? endings.at(-1));
    })
    .join("");
}
