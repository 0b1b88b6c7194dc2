import { posix } from "node:path";
import type { TemplatePart } from "../../core/inbox.ts";
import { mentionOf, proseOf } from "../../core/text/markdown-mentions.ts";
import { CommandArguments } from "./arguments.ts";
import type { LoadedCommand } from "./list.ts";

/** A shell command, on one line or as a block. */
const script = /(?<=^|[\s(])!`([^`\n]+)`|^```![ \t]*\n((?:(?!\n```!)[\s\S])*?)\n```[ \t]*$/gm;
const mention = /(?<=^|[\s([])@((?:\\ |[^\s`])+)/g;

/** The shell commands in a command's body, as they are written. */
export const scriptsIn = ({ body }: LoadedCommand): string[] =>
  Array.from(body.matchAll(script), ([, line, block]) => line ?? block ?? "");

/**
 * A command's prompt with its arguments filled in. Shell commands and files are looked for in the body alone, so that
 * nothing which the user typed can become one.
 */
export function templateOf(command: LoadedCommand, typed: string): TemplatePart[] {
  const { body, format, source, path } = command;
  const folder = posix.dirname(path);
  const variables = new Map([
    ["CLAUDE_PROJECT_DIR", "."],
    ["CLAUDE_SKILL_DIR", folder],
  ]);
  const given = new CommandArguments(command, typed, variables);
  if (format === "codex") return withRest([{ text: given.fillText(body) }], given, typed);

  const parts: TemplatePart[] = [];
  let end = 0;
  for (const { 0: written, 1: line, 2: block, index } of body.matchAll(script)) {
    parts.push({ text: given.fillText(body.slice(end, index)) }, { run: given.fillScript(line ?? block ?? "") });
    end = index + written.length;
  }
  parts.push({ text: given.fillText(body.slice(end)) });
  if (format === "skill") parts.push({ text: `\n\nThis skill's other files are in ${source.display(folder)}.` });
  const files = Array.from(proseOf(body).matchAll(mention), ([, word = ""]) => mentionOf(given.fillText(word)));
  return [...withRest(parts, given, typed), ...files.map((file) => ({ file }))];
}

/** What the user typed is never dropped, even if the prompt has no place for it. */
const withRest = (parts: TemplatePart[], { wasUsed }: CommandArguments, typed: string): TemplatePart[] =>
  typed && !wasUsed ? [...parts, { text: `\n\nARGUMENTS: ${typed}` }] : parts;
