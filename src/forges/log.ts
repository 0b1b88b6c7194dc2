import { printable } from "../core/text/text.ts";

/** How much of a log's end is kept. A job's clean-up prints several kilobytes after the step that failed. */
export const logTailBytes = 32 * 1024;

/** A job's log without its colours, the time on each line, or a first line that was cut. */
export function plainLog(tail: string): string {
  const whole = Buffer.byteLength(tail) < logTailBytes ? tail : tail.replace(/^.*\r?\n(?=.)/, "");
  return printable(whole.replace(/^\d{4}-\d\d-\d\dT[\d:.]+Z ?/gm, "")).trimEnd();
}
