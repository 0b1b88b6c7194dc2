import { formatBytes } from "../../core/text/text.ts";
import { MarkdownFile } from "../front-matter.ts";
import { fileProblem } from "../sources/source.ts";
import type { Skill } from "./skill.ts";

export const maxSkillBytes = 128 * 1024;
const maxSkillNameChars = 64;

export function checkSkillSize(bytes: number, file: string): void {
  if (bytes <= maxSkillBytes) return;
  const hint = "Move the details to other files in its folder, and name them in the instructions.";
  throw fileProblem(file, `the file is over ${formatBytes(maxSkillBytes)}`, hint);
}

/** Reads a `SKILL.md`, or throws `bad_input` with the file, line and cause. Undefined for a skill that models may not use. */
export function parseSkill(bytes: Uint8Array, file: string, folderName: string): Skill | undefined {
  checkSkillSize(bytes.length, file);
  const markdown = new MarkdownFile(bytes, file);
  if (!markdown.hasFrontMatter) {
    const hint = "Start the file with three lines: '---', 'description: when to use this skill' and '---'.";
    throw markdown.problem("", "there is no front matter", hint);
  }
  if (markdown.flag("disable-model-invocation")) return undefined;
  const [name, description] = [markdown.text("name"), markdown.text("description")];
  if (name.length > maxSkillNameChars)
    throw markdown.problem("name", `the name is over ${maxSkillNameChars} characters long`, "Shorten it.");
  if (!description) {
    const hint = "Add 'description: …' to the front matter: a model chooses the skill by it.";
    throw markdown.problem("description", "there is no description", hint);
  }
  return { name: name || folderName, description, instructions: markdown.body };
}
