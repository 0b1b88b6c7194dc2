import { parseDocument } from "yaml";
import { badInput } from "../../core/errors.ts";
import { clip, decodeText, formatBytes, printable } from "../../core/text/text.ts";
import type { Skill } from "./skill.ts";

export const maxSkillBytes = 128 * 1024;
const maxSkillNameChars = 64;

/** A key of the front matter, and the lines of its value, of which the first is what follows the colon. */
interface Field {
  readonly key: string;
  readonly line: number;
  readonly lines: string[];
}

const refuse = (where: string, cause: string, hint: string) => badInput(printable(`${where}: ${cause}.`), hint);

export function checkSkillSize(bytes: number, file: string): void {
  if (bytes <= maxSkillBytes) return;
  const hint = "Move the details to other files in its folder, and name them in the instructions.";
  throw refuse(file, `the file is over ${formatBytes(maxSkillBytes)}`, hint);
}

/**
 * Reads a `SKILL.md`, or throws `bad_input` with the file, line and cause. Undefined for a skill that models may not
 * use. Much front matter in the wild is not valid YAML, so each key that matters is read alone, and the rest not at all.
 */
export function parseSkill(bytes: Uint8Array, file: string, folderName: string): Skill | undefined {
  checkSkillSize(bytes.length, file);
  const at = (line: number) => `${file}, line ${line}`;
  const lines = decodeText(bytes)
    .replace(/^\ufeff+/, "")
    .split(/\r\n?|\n/);

  const unreadable = lines.findIndex((line) => /[\0\ufffd]/.test(line));
  if (unreadable >= 0) throw refuse(at(unreadable + 1), "this is not UTF-8 text", "Save the file as UTF-8.");
  const start = Math.max(
    0,
    lines.findIndex((line) => line.trim()),
  );
  if (lines[start]?.trim() !== "---") {
    const hint = "Start the file with three lines: '---', 'description: when to use this skill' and '---'.";
    throw refuse(at(start + 1), "there is no front matter", hint);
  }
  const margin = lines[start].indexOf("-");
  const closes = (line: string) => /^(-{3,}|\.{3})$/.test(line.trim()) && line.search(/\S/) <= margin;
  const end = lines.findIndex((line, index) => index > start && closes(line));
  if (end < 0) throw refuse(at(start + 1), "the front matter is never closed", "End it with a line of '---'.");

  const fields = fieldsOf(lines.slice(start + 1, end), start + 2);
  const read = (key: string) => {
    const [field, again] = fields.filter((each) => each.key === key);
    if (again) throw refuse(at(again.line), `the key '${key}' is given twice`, "Remove one of them.");
    const where = at(field?.line ?? start + 1);
    const text = field ? textOf(field) : "";
    if (text === undefined)
      throw refuse(where, `the quotes around '${key}' are never closed`, "Close them, or remove them.");
    return { text: text.replace(/\s+/g, " ").trim(), where };
  };

  const disabled = read("disable-model-invocation");
  if (/^(true|yes|on|1)$/i.test(disabled.text)) return undefined;
  if (!/^(false|no|off|0|)$/i.test(disabled.text)) {
    throw refuse(
      disabled.where,
      `'disable-model-invocation' cannot be '${clip(disabled.text, 60)}'`,
      "Write true or false.",
    );
  }
  const [name, description] = [read("name"), read("description")];
  if (name.text.length > maxSkillNameChars) {
    throw refuse(name.where, `the name is over ${maxSkillNameChars} characters long`, "Shorten it.");
  }
  if (!description.text) {
    const hint = "Add 'description: …' to the front matter: a model chooses the skill by it.";
    throw refuse(description.where, "there is no description", hint);
  }
  const instructions = lines
    .slice(end + 1)
    .join("\n")
    .replace(/^\s*\n/, "")
    .trimEnd();
  return { name: name.text || folderName, description: description.text, instructions };
}

function fieldsOf(lines: readonly string[], firstLine: number): Field[] {
  const fields: Field[] = [];
  let margin: number | undefined;
  for (const [index, line] of lines.entries()) {
    if (line.startsWith("#")) continue;
    const [, indent = "", key, rest = ""] = /^(\s*)["']?([\w-]+)["']?\s*:(?!\/\/)(.*)$/s.exec(line) ?? [];
    if (key) margin ??= indent.length;
    if (key && indent.length <= (margin ?? 0)) {
      fields.push({ key: key.toLowerCase().replaceAll("_", "-"), line: firstLine + index, lines: [rest] });
    } else fields.at(-1)?.lines.push(line);
  }
  return fields;
}

/** Line breaks are not kept, since no value that we read needs them. Undefined for a quote that is left open. */
function textOf({ lines }: Field): string | undefined {
  const value = lines
    .map((line) => line.trim())
    .join("\n")
    .trim();
  const block = /^[|>][-+\d]{0,2}[^\S\n]*(#.*)?(\n|$)/.exec(value);
  if (block) return value.slice(block[0].length);
  const quote = /^["']/.exec(value)?.[0];
  // YAML would also cut `posts to #general` short, which nobody means.
  if (!quote) return value.replace(/(^|\s)#(\s.*)?$/gm, "").replace(/^(~|null)$/, "");
  const document = parseDocument(value, { logLevel: "silent" });
  if (document.errors.length === 0 && typeof document.toJS() === "string") return document.toJS();
  // An apostrophe in single quotes, a backslash in double ones, or a sentence that only starts with a quotation.
  if (!value.includes(quote, 1)) return undefined;
  return value.endsWith(quote) ? value.slice(1, -1) : value;
}
