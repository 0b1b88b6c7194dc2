import { z } from "zod";
import { closest } from "../../core/text/suggest.ts";
import { clip, linesWithin, listSome, plural, wellFormed } from "../../core/text/text.ts";
import { defineTool } from "../../tools/tool.ts";
import type { Skill } from "./skill.ts";

const maxSkillDescriptionChars = 1024;
export const maxSkillListChars = 20_000;
/** Descriptions are shortened to make the list fit, but no further than this. */
const minDescriptionChars = 80;
const maxNamesInError = 500;

export const skillTool = (skills: readonly Skill[]) =>
  defineTool({
    name: "skill",
    description: "Loads the instructions of one of the skills that the system prompt lists.",
    schema: z.object({ name: z.string().describe("The skill's name, as it is listed.") }),
    replay: "safe",
    files: "none",
    async handler({ name }) {
      const skill = skills.find((each) => each.name === name.trim());
      if (!skill) return { isError: true, text: wellFormed(unknown(clip(name, 80), skills)) };
      const where =
        skill.folder && `Its other files are in ${skill.folder}, and the paths that it gives are relative to that.`;
      const body = skill.instructions.replace(/\$\{CLAUDE_SKILL_DIR\}/g, (written) => skill.folder ?? written);
      const parts = [`# Skill: ${skill.name}`, where, body || skill.description];
      return { text: wellFormed(parts.filter(Boolean).join("\n\n")) };
    },
  });

function unknown(name: string, skills: readonly Skill[]): string {
  const names = skills.map((skill) => skill.name);
  const likely = closest(name, names);
  const known = names.length > 0 ? `The skills are: ${listSome(names, maxNamesInError)}.` : "There are no skills.";
  return `There is no skill '${name}'. ${likely ? `Did you mean '${likely}'? ` : ""}${known}`;
}

/** The system prompt's section on skills: names and descriptions only. Empty if there are none. */
export function describeSkills(skills: readonly Skill[]): string {
  if (skills.length === 0) return "";
  const linesAt = (chars: number) =>
    skills.map(({ name, description }) => `- ${name}: ${clip(description.replace(/\s+/g, " ").trim(), chars)}`);
  let chars = maxSkillDescriptionChars;
  while (chars > minDescriptionChars && linesAt(chars).join("\n").length >= maxSkillListChars) {
    chars = Math.max(minDescriptionChars, Math.floor(chars * 0.8));
  }
  const lines = linesWithin(linesAt(chars), maxSkillListChars);
  const left = skills.length - lines.length;
  if (left > 0)
    lines.push(`[${plural(left, "more skill")} did not fit. Call the tool with an empty name for a list of names.]`);
  const use =
    "When a task matches one of these, load its instructions with the `skill` tool before you start, and follow them.";
  return wellFormed(`# Skills\n\n${use}\n\n${lines.join("\n")}`);
}
