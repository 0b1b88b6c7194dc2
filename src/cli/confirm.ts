import { createInterface } from "node:readline/promises";
import type { Screen } from "./print/screen.ts";

/** Whether the person at the terminal agrees. Enter, Ctrl-C and Ctrl-D mean no. */
export async function agreesToContinue(screen: Screen): Promise<boolean> {
  const reader = createInterface({ input: process.stdin, output: process.stderr });
  reader.setPrompt(screen.paint("yellow", "Continue? [y/N] "));
  reader.prompt();
  for await (const answer of reader) {
    reader.close();
    return /^y(es)?$/i.test(answer.trim());
  }
  screen.line();
  return false;
}
