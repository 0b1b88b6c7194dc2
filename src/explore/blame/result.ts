// The answer of a blame, and the range of lines that it was asked for.
import { badInput } from "../../core/errors.ts";
import type { Secrets } from "../../core/secrets/masking.ts";
import { plural } from "../../core/text/text.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { linesOf, type Text } from "../../sessions/authorship/texts.ts";
import { describeSteps, type Step } from "./steps.ts";
import type { EntryIds } from "./tracer.ts";

/** The first and the last line, counted from 1. By default, those of the file. */
export interface LineRange {
  readonly from?: number;
  readonly to?: number;
}

export interface Blame {
  /** From the top of the repository, or of the session's folder, which may hold several. */
  readonly path: string;
  readonly pathInRepository: string;
  /** The commit that has the file just as it is, if one is checked out. */
  readonly revision?: string;
  readonly lines: readonly { readonly line: number; readonly text: string; readonly step?: Step }[];
}

/** A line as `--json` and the library give it. All but the first two fields are null if no step wrote it. */
export interface BlameLine {
  readonly line: number;
  readonly text: string;
  readonly sessionId: string | null;
  readonly sessionName: string | null;
  readonly seq: number | null;
  readonly prompt: string | null;
  readonly model: string | null;
}

export const viewBlame = ({ lines }: Blame): BlameLine[] =>
  lines.map(({ line, text, step }) => ({
    line,
    text,
    sessionId: step?.sessionId ?? null,
    sessionName: step?.sessionName ?? null,
    seq: step?.seq ?? null,
    prompt: step?.prompt ?? null,
    model: step?.model ?? null,
  }));

/** As with git, a range may end after the file does, but not start there. */
export function checkRange({ from, to }: LineRange, path: string, { lineCount }: Text): void {
  if (![from, to].every((line) => line === undefined || (Number.isSafeInteger(line) && line >= 1)))
    throw badInput("A line's number is a whole number above 0.", "The first line of a file is 1.");
  if (from !== undefined && to !== undefined && to < from)
    throw badInput(`The range ends at line ${to}, before it starts at ${from}.`, "Give the first line, then the last.");
  if (from !== undefined && from > lineCount)
    throw badInput(`${path} has only ${plural(lineCount, "line")}.`, "Start the range inside it.");
}

export async function describeLines(
  runtime: SandboxRuntime,
  { text, entryIds, secrets }: { text: Text; entryIds: EntryIds; secrets: Secrets },
  { from = 1, to }: LineRange,
): Promise<Blame["lines"]> {
  const wanted = entryIds.slice(from - 1, to);
  const steps = await describeSteps(runtime, [...new Set(wanted.filter((id) => id !== undefined))], secrets);
  const decoded = new TextDecoder().decode(Buffer.from(text.content, "latin1"));
  return linesOf({ ...text, content: decoded })
    .slice(from - 1, to)
    .map((line, index) => ({ line: from + index, text: line, step: steps.get(wanted[index] ?? "") }));
}
