import { formatBytes, printable, wellFormed } from "../../core/text/text.ts";
import { namesForModel } from "./files.ts";
import type { CommandResult } from "./options.ts";

export const maxLogBytes = 16 * 1024 * 1024;

/** How much of each end of long output a model gets. Failures and summaries come last, so the end has more. */
export const shownHeadChars = 8000;
export const shownTailChars = 22_000;

/** How much of each end is read. It is well over what is shown, because tidying can shrink it a lot. */
export const rawEndBytes = 256 * 1024;

/** The two ends of a command's output. They meet unless their lengths add up to less than `totalBytes`. */
export interface RawOutput {
  readonly head: Buffer;
  readonly tail: Buffer;
  readonly totalBytes: number;
  readonly loggedBytes: number;
}

export type ShownOutput = Pick<CommandResult, "output" | "cut">;

export function showOutput(id: string, { head, tail, totalBytes, loggedBytes }: RawOutput): ShownOutput {
  const whole = head.length + tail.length === totalBytes ? tidy(Buffer.concat([head, tail])) : undefined;
  if (whole !== undefined && whole.length <= shownHeadChars + shownTailChars) return { output: whole, cut: false };

  const kept = loggedBytes < totalBytes ? `Only the first ${formatBytes(loggedBytes)} is kept, in` : "All of it is in";
  const where = `${kept} ${namesForModel(id).log}: use read or grep on that path.`;
  const notice = `[The middle of ${formatBytes(totalBytes)} of output is left out. ${where}]`;
  return { output: `${startOf(whole ?? tidy(head))}\n${notice}\n${endOf(whole ?? tidy(tail))}`, cut: true };
}

/** The end of output, for a person who watches it. */
export const showEnd = (bytes: Buffer): string => {
  const text = tidy(bytes);
  return text.length > shownTailChars ? endOf(text) : text;
};

/** Both ends are cut at a line's edge if one is near, and otherwise between characters. */
function startOf(text: string): string {
  const start = text.slice(0, shownHeadChars);
  const edge = start.lastIndexOf("\n");
  return edge > start.length / 2 ? start.slice(0, edge) : start.replace(/[\ud800-\udbff]$/, "");
}

function endOf(text: string): string {
  const end = text.slice(-shownTailChars);
  const edge = end.indexOf("\n");
  return edge >= 0 && edge < end.length / 2 ? end.slice(edge + 1) : end.replace(/^[\udc00-\udfff]/, "");
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what is being removed
const toFirstColumn = /\r|\x1b\[[01]?G/;
const characterSet = /\x1b[()][0-9A-B]/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: end of the escapes

/** Roughly what a terminal would be left showing: no escapes, and only the last drawing of a progress bar. */
function tidy(bytes: Buffer): string {
  const lines = wellFormed(bytes.toString()).replace(characterSet, "").split("\n");
  return lines.map((line) => line.split(toFirstColumn).map(printable).findLast(Boolean) ?? "").join("\n");
}
