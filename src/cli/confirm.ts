import { createInterface } from "node:readline/promises";
import type { Screen } from "./print/screen.ts";

/** Asks a question of the person at the terminal. Enter gives `byDefault`. Ctrl-C and Ctrl-D mean no. */
export async function confirm(screen: Screen, question: string, byDefault = false): Promise<boolean> {
  const reader = createInterface({ input: process.stdin, output: screen.stream, prompt: question });
  reader.prompt();
  for await (const answer of reader) {
    reader.close();
    return answer.trim() ? /^y(es)?$/i.test(answer.trim()) : byDefault;
  }
  screen.line();
  return false;
}

/** A no is the end of the command, which then fails. */
export async function agreesToContinue(screen: Screen): Promise<boolean> {
  if (await confirm(screen, screen.paint("yellow", "Continue? [y/N] "))) return true;
  screen.line("Nothing was changed.");
  process.exitCode = 1;
  return false;
}
