import { clip } from "../../core/text/text.ts";

const mostQuotedLines = 30;
const mostQuotedLineChars = 300;

/** Why `oldText` is not in `text`, as far as can be told, and what to do about it. */
export function explainMiss(text: string, oldText: string, newText: string): string {
  if (oldText.includes("\ufffd")) {
    return "The \ufffd in it stands for bytes that are not UTF-8. Match the text on one side of them.";
  }
  const unnumbered = oldText.replace(/^ *\d+\t/gm, "");
  if (unnumbered !== oldText && text.includes(unnumbered)) {
    return "Leave out the line numbers and the tab after them: read adds those.";
  }

  const lines = text.split("\n");
  const wanted = oldText.trim().split("\n").map(loosely);
  const { start, same } = bestFit(lines.map(loosely), wanted);
  const quoted = lines
    .slice(start, start + Math.min(wanted.length, mostQuotedLines))
    .map((line, index) => `${start + index + 1}\t${clip(line, mostQuotedLineChars)}`)
    .join("\n");
  if (same === wanted.filter(Boolean).length && same > 0) {
    return `These lines differ from it only in spacing or in the kind of quotes. Copy them exactly:\n${quoted}`;
  }
  if (newText.trim() && !oldText.includes(newText) && text.includes(newText)) {
    return "The file does have new_text, so this edit may have been made already. Read the file to see.";
  }
  return same > 0 ? `The nearest lines are these:\n${quoted}` : "Read the file again, and copy the text exactly.";
}

const loosely = (line: string): string => line.replace(/\s+/g, "").replace(/["‘’“”]/g, "'");

/** The line from which most of `wanted` lines up with `lines`, and how many do. Blank lines say nothing. */
function bestFit(lines: readonly string[], wanted: readonly string[]): { start: number; same: number } {
  if (wanted.length === 1 && wanted[0]) {
    const start = lines.findIndex((line) => line.includes(wanted.join("")));
    return start < 0 ? { start: 0, same: 0 } : { start, same: 1 };
  }
  const offsetsOf = new Map<string, number[]>();
  for (const [offset, line] of wanted.entries()) {
    if (line) offsetsOf.set(line, [...(offsetsOf.get(line) ?? []), offset].slice(0, mostQuotedLines));
  }
  const votes = new Uint32Array(lines.length);
  let best = { start: 0, same: 0 };
  for (const [index, line] of lines.entries()) {
    for (const offset of offsetsOf.get(line) ?? []) {
      const start = index - offset;
      if (start < 0) continue;
      const same = (votes[start] ?? 0) + 1;
      votes[start] = same;
      if (same > best.same) best = { start, same };
    }
  }
  return best;
}
