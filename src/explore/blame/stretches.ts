import { clip, linesWithin, plural } from "../../core/text/text.ts";
import type { Blame } from "./result.ts";
import type { Step } from "./steps.ts";

/** Lines that follow each other and have one step, or none. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
  readonly step?: Step;
}

export function stretchesOf({ lines }: Blame): Stretch[] {
  const stretches: { from: number; to: number; step?: Step }[] = [];
  for (const { line, step } of lines) {
    const last = stretches.at(-1);
    if (last && last.step === step) last.to = line;
    else stretches.push({ from: line, to: line, step });
  }
  return stretches;
}

const [maxReportChars, maxPromptChars] = [30_000, 600];

/** A blame for a model, which has the file's text from `read`. Each prompt is quoted once, as data. */
export function reportOf(blame: Blame): string {
  const stretches = stretchesOf(blame);
  const quoted = new Set<string>();
  const rows = stretches.map(({ from, to, step }) => {
    const lines = from === to ? `Line ${from}` : `Lines ${from}-${to}`;
    if (!step) return `${lines}: no step is known.`;
    const { sessionName, seq, model, prompt, isRewound } = step;
    const facts = [`session ${sessionName}`, `entry ${seq}${isRewound ? " (since rewound)" : ""}`, model];
    const key = `${sessionName} ${prompt}`;
    const asked = prompt === null || quoted.has(key) ? "" : ` Prompt: ${JSON.stringify(clip(prompt, maxPromptChars))}`;
    quoted.add(key);
    return `${lines}: ${facts.filter(Boolean).join(", ")}.${asked}`;
  });
  const shown = linesWithin(rows, maxReportChars);
  const next = stretches[shown.length]?.from;
  if (next) shown.push(`[And ${plural(rows.length - shown.length, "more range")}. Call again with from: ${next}.]`);
  return shown.join("\n") || `${blame.path} is empty.`;
}
