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
