import { readdir, readFile, stat } from "node:fs/promises";
import { basename, join, posix, resolve } from "node:path";
import { badInput, messageOf, OffshootError } from "../../core/errors.ts";
import { isMissing } from "../../core/paths.ts";
import type { PersonalFiles } from "../sources/personal.ts";
import { type FileSource, namesUnder, orReport, type Report, readIn, resolveIn } from "../sources/source.ts";
import { personalSkillFolders, repositorySkillFolders, skillFile } from "./folders.ts";
import type { Skill } from "./skill.ts";

/** Sorts by code unit, so that the order is the same in every locale. */
const sorted = (skills: Iterable<Skill>): Skill[] => [...skills].sort((a, b) => (a.name < b.name ? -1 : 1));

export const repositorySkills = (source: FileSource, report: Report): Promise<Skill[]> =>
  skillsIn(source, repositorySkillFolders, report);

export const personalSkills = (personal: PersonalFiles, report: Report): Promise<Skill[]> =>
  skillsIn(personal.source, personalSkillFolders(personal), report);

/** The skills in `folders`, by name. Each is read once, however many links lead to it. */
async function skillsIn(source: FileSource, folders: readonly string[], report: Report): Promise<Skill[]> {
  const [skills, seen] = [new Map<string, Skill>(), new Set<string>()];
  const isNew = (real: string) => !seen.has(real) && seen.add(real);
  for (const given of folders) {
    const root = (await orReport(report, () => resolveIn(source, given)))?.real;
    if (root === undefined || !isNew(root)) continue;
    const names = await namesUnder(source, root, report);
    const located = await Promise.all(names.map((name) => orReport(report, () => locate(source, root, name))));
    for (const { file, folder, name } of located.filter((each) => each !== undefined)) {
      if (!isNew(file.real)) continue;
      const { parseSkill } = await import("./parse.ts"); // This loads the YAML parser, which most runs do not need.
      const skill = await orReport(report, async () => parseSkill(file.bytes, file.name, name));
      if (skill && !skills.has(skill.name)) skills.set(skill.name, { ...skill, folder: source.display(folder) || "." });
    }
  }
  return sorted(skills.values());
}

async function locate(source: FileSource, root: string, name: string) {
  const folder = (await resolveIn(source, posix.join(root, name)))?.real;
  const file = folder === undefined ? undefined : await readIn(source, posix.join(folder, skillFile));
  return folder === undefined || !file ? undefined : { file, folder, name };
}

/**
 * The skills in a folder on disk, which is one skill's folder or a folder of them. They have no `folder`, since their
 * other files are not in the sandbox. Throws `bad_input` if there is none, or if any cannot be used.
 */
export async function loadSkills(folder: string): Promise<Skill[]> {
  const { checkSkillSize, parseSkill } = await import("./parse.ts");
  const hint = `Give a folder that holds a ${skillFile}, or whose subfolders do.`;
  try {
    const isOne = (await sizeOf(join(folder, skillFile))) !== undefined;
    const folders = isOne ? [folder] : (await readdir(folder)).sort().map((name) => join(folder, name));
    const skills = new Map<string, Skill>();
    let seen = false;
    for (const each of folders) {
      const file = join(each, skillFile);
      const size = await sizeOf(file);
      if (size === undefined) continue;
      seen = true;
      checkSkillSize(size, file);
      const skill = parseSkill(await readFile(file), file, basename(resolve(each)));
      if (skill && skills.has(skill.name)) {
        throw badInput(`${file}: another skill is named '${skill.name}' too.`, "Rename one of them.");
      }
      if (skill) skills.set(skill.name, skill);
    }
    if (!seen) throw badInput(`There is no skill in ${folder}.`, hint);
    return sorted(skills.values());
  } catch (cause) {
    if (cause instanceof OffshootError) throw cause;
    throw badInput(`Cannot read skills from ${folder}: ${messageOf(cause)}.`, hint, { cause });
  }
}

/** Undefined where there is no regular file. */
async function sizeOf(path: string): Promise<number | undefined> {
  try {
    const stats = await stat(path);
    return stats.isFile() ? stats.size : undefined;
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}
