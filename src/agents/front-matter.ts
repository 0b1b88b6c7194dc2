// Much front matter in the wild is not valid YAML, so each key that matters is read alone, and the rest not at all.
// Import this lazily: the YAML parser is slow to load.
import { stripVTControlCharacters } from "node:util";
import { parseDocument } from "yaml";
import { type OffshootError, orUndefined } from "../core/errors.ts";
import { getPath } from "../core/text/json.ts";
import { clip } from "../core/text/text.ts";
import { fileProblem, isGarbled, textIn } from "./sources/source.ts";

/** A key of the front matter, and the lines of its value, of which the first is what follows the colon. */
interface Field {
  readonly key: string;
  readonly line: number;
  readonly lines: string[];
}

const maxFrontMatterChars = 64_000;
/** The YAML parser recurses, and V8 can abort the process when the stack runs out inside a regular expression. */
const maxNestingMarks = 400;

/** People write `allowed-tools`, `allowed_tools` and `allowedTools` alike. */
export const plainKey = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

/** A Markdown file and its front matter. What cannot be read is a `bad_input` with the file, the line and the cause. */
export class MarkdownFile {
  readonly hasFrontMatter: boolean;
  readonly body: string;
  readonly #file: string;
  readonly #firstLine: number;
  readonly #fields: readonly Field[] = [];

  constructor(bytes: Uint8Array, file: string) {
    const lines = textIn(bytes).split("\n");
    const mark = isGarbled(bytes) ? "\ufffd" : "\0";
    const unreadable = lines.findIndex((line) => line.includes(mark));
    if (unreadable >= 0)
      throw fileProblem(`${file}, line ${unreadable + 1}`, "this is not UTF-8 text", "Save the file as UTF-8.");
    const start = Math.max(
      0,
      lines.findIndex((line) => line.trim()),
    );
    this.#file = file;
    this.#firstLine = start + 1;
    this.hasFrontMatter = lines[start]?.trim() === "---";
    const margin = lines[start]?.indexOf("-") ?? 0;
    const closes = (line: string) => /^(-{3,}|\.{3})$/.test(line.trim()) && line.search(/\S/) <= margin;
    const end = this.hasFrontMatter ? lines.findIndex((line, index) => index > start && closes(line)) : -1;
    if (this.hasFrontMatter && end < 0)
      throw this.problem("", "the front matter is never closed", "End it with a line of '---'.");
    const frontMatter = end < 0 ? [] : lines.slice(start + 1, end);
    if (frontMatter.join("\n").length > maxFrontMatterChars) {
      const cause = `the front matter is over ${maxFrontMatterChars.toLocaleString("en-US")} characters`;
      throw this.problem("", cause, "Shorten it.");
    }
    this.#fields = fieldsOf(frontMatter.map(stripVTControlCharacters), start + 2);
    this.body = lines
      .slice(end + 1)
      .join("\n")
      .replace(/^\s*\n/, "")
      .trimEnd();
  }

  /** The keys, as they are written. */
  get keys(): string[] {
    return this.#fields.map(({ key }) => key);
  }

  has(key: string): boolean {
    return this.#field(key) !== undefined;
  }

  /** An error at the line of `key`, or else at the start of the file. */
  problem(key: string, cause: string, hint: string): OffshootError {
    const line = this.#fields.findLast((field) => plainKey(field.key) === plainKey(key))?.line ?? this.#firstLine;
    return fileProblem(`${this.#file}, line ${line}`, cause, hint);
  }

  /** Makes errors at the first line that matches `pattern` although it is part of another key's value. */
  strayLine(pattern: RegExp): ((cause: string, hint: string) => OffshootError) | undefined {
    for (const { line, lines } of this.#fields) {
      const index = lines.findIndex((text, at) => at > 0 && pattern.test(text));
      if (index > 0) return (cause, hint) => fileProblem(`${this.#file}, line ${line + index}`, cause, hint);
    }
    return undefined;
  }

  /** A value as one line. Empty if the key is missing. */
  text(key: string): string {
    return this.#lines(key).replace(/\s+/g, " ").trim();
  }

  flag(key: string): boolean | undefined {
    const text = this.text(key);
    if (/^(true|yes|on|1)$/i.test(text)) return true;
    if (/^(false|no|off|0)$/i.test(text)) return false;
    if (text) throw this.problem(key, `'${key}' cannot be '${clip(text, 60)}'`, "Write true or false.");
    return undefined;
  }

  /** A list in any of YAML's forms, or words between commas or spaces. Brackets, as in `Bash(git add)`, keep theirs. */
  list(key: string): string[] {
    const parsed = this.yaml(key);
    if (Array.isArray(parsed) && parsed.every((item) => typeof item === "string")) return parsed.flatMap(wordsIn);
    const items = this.#lines(key).replace(/^\[(.*)\]$/s, "$1");
    return wordsIn(items.replace(/^- /gm, "")).map((word) => word.replace(/^["']+|["']+$/g, ""));
  }

  /** A value as YAML reads it. Undefined if it is missing or not valid. */
  yaml(key: string): unknown {
    const field = this.#field(key);
    return field && getPath(tryParseYaml(`value:${field.lines.join("\n").replace(/^(?=\S)/, " ")}`), "value");
  }

  #lines(key: string): string {
    const field = this.#field(key);
    const text = field ? textOf(field) : "";
    if (text !== undefined) return text;
    throw this.problem(key, `the quotes around '${key}' are never closed`, "Close them, or remove them.");
  }

  #field(key: string): Field | undefined {
    const [field, again] = this.#fields.filter((each) => plainKey(each.key) === plainKey(key));
    if (again) throw this.problem(key, `the key '${key}' is given twice`, "Remove one of them.");
    return field;
  }
}

function tryParseYaml(text: string): unknown {
  if ((text.match(/[[{]|[-?:]\s/g)?.length ?? 0) > maxNestingMarks) return undefined;
  const document = parseDocument(text, { logLevel: "silent" });
  // A value that starts with `*` is an alias to YAML, and `toJS` throws for one that names nothing.
  return document.errors.length === 0 ? orUndefined(() => document.toJS()) : undefined;
}

/** Braces keep their commas too, as in the pattern `*.{ts,tsx}`. */
const wordsIn = (text: string): string[] => text.match(/(?:[^\s,;({]|\s?\([^)]{0,500}\)?|\{[^}]{0,500}\}?)+/g) ?? [];

function fieldsOf(lines: readonly string[], firstLine: number): Field[] {
  const fields: Field[] = [];
  let margin: number | undefined;
  for (const [index, line] of lines.entries()) {
    if (line.startsWith("#")) continue;
    const [, indent = "", key, rest = ""] = /^(\s*)["']?(\w[\w-]*)["']?\s*:(?!\/\/)(.*)$/s.exec(line) ?? [];
    if (key) margin ??= indent.length;
    if (key && indent.length <= (margin ?? 0)) fields.push({ key, line: firstLine + index, lines: [rest] });
    else fields.at(-1)?.lines.push(line);
  }
  return fields;
}

/** Indentation is not kept, since no value that we read as text needs it. Undefined for a quote that is left open. */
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
  const parsed = tryParseYaml(value);
  if (typeof parsed === "string") return parsed;
  // An apostrophe in single quotes, a backslash in double ones, or a sentence that only starts with a quotation.
  if (!value.includes(quote, 1)) return undefined;
  return value.endsWith(quote) ? value.slice(1, -1) : value;
}
