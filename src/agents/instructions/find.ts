// Which instruction files hold from the start, and which once the agent touches a path.
import { posix } from "node:path";
import { ancestorsOf } from "../../core/files.ts";
import { filterByGlob } from "../../tools/files/patterns.ts";
import { inEach, type PersonalFiles } from "../sources/personal.ts";
import type { FileSource, Report } from "../sources/source.ts";
import { InstructionSet, type Instructions } from "./load.ts";
import { type Rule, rulesIn } from "./rules.ts";

export interface InstructionSources {
  readonly personal: PersonalFiles | undefined;
  readonly checkouts: readonly FileSource[];
  /** Where in the first checkout the user was. */
  readonly subfolder: string | undefined;
}

export interface StartingInstructions {
  /** From the most general to the most particular. */
  readonly instructions: readonly Instructions[];
  /** The rules that wait for a path. */
  readonly pathRules: readonly Rule[];
}

export async function startingInstructions(
  { personal, checkouts, subfolder }: InstructionSources,
  report: Report,
): Promise<StartingInstructions> {
  const set = new InstructionSet(report);
  const pathRules: Rule[] = [];
  async function addRules(source: FileSource, folder: string): Promise<void> {
    for (const rule of await rulesIn(source, folder, report)) {
      if (rule.paths.length > 0) pathRules.push(rule);
      else await set.addFile(source, rule.file, rule.body);
    }
  }

  if (personal) {
    const { source, offshoot, claude, codex } = personal;
    if (codex) await addAgentsFile(set, source, codex);
    for (const path of inEach([claude], "CLAUDE.md")) await set.add(source, path);
    for (const folder of inEach([claude], "rules")) await addRules(source, folder);
    await addAgentsFile(set, source, offshoot);
    await set.add(source, posix.join(offshoot, "CLAUDE.md"));
  }
  for (const source of checkouts) {
    await addFolder(set, source, "");
    await addRules(source, ".claude/rules");
    if (source !== checkouts[0] || !subfolder) continue;
    for (const folder of [...ancestorsOf(subfolder), subfolder]) await addFolder(set, source, folder);
  }
  return { instructions: set.all, pathRules };
}

/** The instructions that a folder has for the files in it and below it. */
export async function folderInstructions(source: FileSource, folder: string, report: Report): Promise<Instructions[]> {
  const set = new InstructionSet(report);
  await addFolder(set, source, folder);
  return set.all;
}

export async function ruleInstructions({ source, file, body }: Rule, report: Report): Promise<Instructions[]> {
  const set = new InstructionSet(report);
  await set.addFile(source, file, body);
  return set.all;
}

/** As in `.gitignore`, a glob with no slash matches at any depth, and a folder's matches all below it. */
export function appliesTo({ paths: globs }: Rule, paths: readonly string[]): boolean {
  const namesOf = (path: string) => [path, posix.basename(path), ...ancestorsOf(path)];
  const wanted = globs.map((glob) => glob.replace(/^\.?\/|\/$/g, "")).filter((glob) => /^[^!]/.test(glob));
  try {
    return wanted.some((glob) => filterByGlob(paths, glob, namesOf).length > 0);
  } catch {
    return true; // A glob that cannot be matched in time must cost neither the run nor the rule.
  }
}

async function addFolder(set: InstructionSet, source: FileSource, folder: string): Promise<void> {
  await addAgentsFile(set, source, folder);
  for (const name of ["CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"])
    await set.add(source, posix.join(folder, name));
}

/** As in Codex, an override takes the place of `AGENTS.md`. */
async function addAgentsFile(set: InstructionSet, source: FileSource, folder: string): Promise<void> {
  if (!(await set.add(source, posix.join(folder, "AGENTS.override.md"))))
    await set.add(source, posix.join(folder, "AGENTS.md"));
}
