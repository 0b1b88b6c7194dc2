import type { Command } from "commander";
import { clip, printable } from "../../core/text/text.ts";
import type { Cli } from "../cli.ts";
import { replacementFor, splitLine } from "../completion/bash-line.ts";
import { type Candidate, expectedAfter, type Named } from "../completion/expected.ts";
import { type Shell, scripts } from "../completion/scripts.ts";
import { oneLine } from "../print/layout.ts";

export async function script(cli: Cli, shell: Shell): Promise<void> {
  cli.result({ script: scripts[shell] }, (out) => out.write(scripts[shell]));
}

/** Bash gives the line up to the cursor, and the end of it that it replaces. The others give the words. */
export async function complete(cli: Cli, shell: Shell, given: string[], _: unknown, { parent }: Command) {
  const [line = "", tail = ""] = given;
  const words = shell === "bash" ? splitLine(line).words.slice(1) : given;
  const current = words.at(-1) ?? "";
  const { what, lead = "", session } = expectedAfter(parent as Command, words.slice(0, -1), current);
  if (what === "files" || what === "folders") return cli.out.line(what);

  const candidates = (typeof what === "string" ? await namesOrNone(cli, what, session) : what)
    .map(({ word, about = "" }) => ({ word: lead + word, about: clip(oneLine(about), 80) }))
    .filter(({ word }) => word === printable(word) && !/[\t\n]/.test(word))
    // Zsh and fish match by the user's own rules, which may ignore case.
    .filter(({ word }) => shell !== "bash" || word.startsWith(current));
  const lines = candidates.map(({ word, about }) => {
    if (shell === "bash") return replacementFor(word, line, tail);
    return shell === "zsh" ? word.replace(/[\\:]/g, "\\$&") + (about && `:${about}`) : `${word}\t${about}`;
  });
  cli.out.line(["words", ...new Set(lines)].join("\n"));
}

/** An error would land in the middle of the user's line. The command itself reports it, once it is run. */
async function namesOrNone({ options }: Cli, what: Named, session?: string): Promise<Candidate[]> {
  const { namesOf } = await import("../completion/names.ts");
  return namesOf(what, options, session).catch(() => []);
}
