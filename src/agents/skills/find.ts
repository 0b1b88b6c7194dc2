import { readdir, readFile, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { badInput, messageOf, OffshootError } from "../../core/errors.ts";
import { type BytePath, childOf, type Leaf, nameOf, parentOf, toText } from "../../core/files.ts";
import { isMissing } from "../../core/paths.ts";
import { printable } from "../../core/text/text.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import { contentsOf } from "../../sandbox/checkpoints/contents.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { realPaths } from "./links.ts";
import type { Skill } from "./skill.ts";

/** Of two skills with one name, that in the earlier folder wins. */
const skillFolders = [".agents/skills", ".claude/skills"];
const skillFile = "SKILL.md";

/** Sorts by code unit, so that the order is the same in every locale. */
const sorted = (skills: Iterable<Skill>): Skill[] => [...skills].sort((a, b) => (a.name < b.name ? -1 : 1));

/** The skills in a checkpoint, by name, and a line for each that cannot be used. It needs no folder. */
export async function skillsIn(checkout: Checkout, files: Files): Promise<{ skills: Skill[]; problems: string[] }> {
  const { found, problems } = await locate(checkout, files);
  if (found.size === 0) return { skills: [], problems };

  const { parseSkill } = await import("./parse.ts"); // This loads the YAML parser, which most runs do not need.
  const contents = new Map<BytePath, Buffer>();
  const leaves = [...found].map(([path, { leaf }]) => [path, leaf] as const);
  for await (const [path, , bytes] of contentsOf(checkout, files, leaves)) contents.set(path, bytes);

  const skills = new Map<string, Skill>();
  for (const [path, { name, folder }] of found) {
    const [bytes, file] = [contents.get(path), checkout.display(path)];
    if (!bytes) {
      problems.push(printable(`${file}: the file is too large to be kept in a checkpoint.`));
      continue;
    }
    try {
      const skill = parseSkill(bytes, file, name);
      if (skill && !skills.has(skill.name))
        skills.set(skill.name, { ...skill, folder: checkout.display(folder) || "." });
    } catch (error) {
      if (!(error instanceof OffshootError)) throw error;
      problems.push(`${error.message} ${error.hint}`);
    }
  }
  return { skills: sorted(skills.values()), problems };
}

/** Each skill's file by its real path, so once however many links lead to it, in order of precedence. */
async function locate(checkout: Checkout, files: Files) {
  const found = new Map<BytePath, { leaf: Leaf; name: string; folder: BytePath }>();
  const problems: string[] = [];
  const reportBrokenLink = (path: BytePath) =>
    problems.push(printable(`${checkout.display(path)}: this link leads to nothing in the repository's own files.`));
  const leadsNowhere = (real: BytePath | undefined) => real === undefined || (real !== "" && !files.tree.get(real));

  const present = skillFolders.filter((folder) => files.tree.get(parentOf(folder)));
  const roots = new Set<BytePath>();
  for (const [index, root] of (await realPaths(checkout, files, present)).entries()) {
    const given = present[index] ?? "";
    if (root !== undefined && !leadsNowhere(root)) roots.add(root);
    else if (files.tree.get(given)) reportBrokenLink(given);
  }
  if (roots.size === 0) return { found, problems };

  const paths = Array.from(files.tree.entries(), ([path]) => path);
  const entries = [...roots].flatMap((root) => paths.filter((path) => parentOf(path) === root).sort());
  const reached = await realPaths(
    checkout,
    files,
    entries.flatMap((entry) => [entry, childOf(entry, skillFile)]),
  );
  for (const [index, entry] of entries.entries()) {
    const [folder, file] = [reached[2 * index], reached[2 * index + 1]];
    const leaf = file === undefined ? undefined : files.tree.get(file);
    if (folder === undefined || leadsNowhere(folder)) reportBrokenLink(entry);
    else if (file !== undefined && leaf?.kind === "file") {
      if (!found.has(file)) found.set(file, { leaf, folder, name: toText(nameOf(entry)) });
    } else if (files.tree.get(childOf(folder, skillFile))?.kind === "link")
      reportBrokenLink(childOf(folder, skillFile));
  }
  return { found, problems };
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
