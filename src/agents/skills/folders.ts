import { inEach, type PersonalFiles } from "../sources/personal.ts";

export const skillFile = "SKILL.md";

/** Of two skills with one name, that in the earlier folder wins. */
export const repositorySkillFolders = [".agents/skills", ".claude/skills", ".codex/skills", ".offshoot/skills"];

export const personalSkillFolders = ({ offshoot, shared, claude, codex }: PersonalFiles): string[] =>
  inEach([offshoot, shared, claude, codex], "skills");
