import { basename } from "node:path";
import { z } from "zod";
import type { Secrets } from "../core/secrets/masking.ts";
import { clip, linesWithin, literalPattern, plural, printable, wellFormed } from "../core/text/text.ts";
import { filesIn } from "./files/folder-files.ts";
import { locateToRead, requireFile } from "./files/paths.ts";
import { compileRegex, filterByGlob } from "./files/patterns.ts";
import { type Match, searchFiles } from "./files/search.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";

export const maxGrepMatches = 200;
const maxGrepChars = 30_000;
const maxGrepLineChars = 300;
const maxContextLines = 100;

export const grep = defineSandboxTool({
  name: "grep",
  description: [
    `Searches the contents of files, line by line, and gives up to ${maxGrepMatches} matches as path:line:text.`,
    "It passes over binary files and those that git ignores; to search an ignored folder, give it as path.",
    "It also searches a command's log, given as $OFFSHOOT_OUTPUT/ID.log.",
  ].join(" "),
  schema: z.object({
    pattern: z.string().min(1).describe("A regular expression, such as \\bload\\w+\\( or a|b."),
    path: z.string().optional().describe("A file or folder to search, instead of the whole sandbox."),
    glob: z
      .string()
      .optional()
      .describe("Only files that match, such as *.{ts,tsx} or src/**/*.py, or !*.md for all others."),
    ignore_case: z.boolean().optional(),
    context: z.int().min(0).optional().describe("Lines to show around each match, as path-line-text."),
    before: z.int().min(0).optional().describe("Lines to show before each match, in place of context."),
    after: z.int().min(0).optional().describe("Lines to show after each match, in place of context."),
    names_only: z.boolean().optional().describe("Give only the paths of the files that match."),
    limit: z.int().min(0).optional().describe("The most matches or paths to give."),
  }),
  replay: "safe",
  files: "reads",
  async handler({ pattern, path, glob, ignore_case, names_only, limit, ...around }, { sandbox, secrets, signal }) {
    const target = await locateToRead(sandbox, path || ".");
    const { real, name, stats } = target;
    const isFolder = stats.isDirectory();
    if (!isFolder) requireFile(name, stats);
    let files = isFolder ? await filesIn(sandbox, target, signal) : [{ name, inner: name, path: Buffer.from(real) }];
    if (glob && isFolder) files = filterByGlob(files, glob, ({ name, inner }) => [basename(name), name, inner]);

    const regex = compileRegex(ignore_case ? `(?i)${pattern}` : pattern);
    const count = (lines?: number) => (names_only ? 0 : Math.min(lines || around.context || 0, maxContextLines));
    const [before, after] = [count(around.before), count(around.after)];
    const most = Math.min(limit || maxGrepMatches, maxGrepMatches);
    const options = { most: most + 1, before, after, firstOnly: names_only ?? false, binaryToo: !isFolder, signal };
    const literal = new RegExp(literalPattern(pattern), ignore_case ? "i" : "");
    const { matches: found, gaveUpIn } = await searchFiles(files, regex ?? literal, options);

    const matches = found.filter(({ column }) => column >= 0);
    const last = matches[most] && matches[most - 1];
    const isWanted = (line: Match) => line.column < 0 && line.name === last?.name && line.number <= last.number + after;
    const end = last ? found.indexOf(last) + 1 : found.length;
    const wanted = [...found.slice(0, end), ...found.slice(end).filter(isWanted)];
    const formatted = names_only ? wanted.map(({ name }) => name) : formatAll(wanted, secrets, before + after > 0);
    const lines = linesWithin(formatted, maxGrepChars);
    const shown = wanted.slice(0, lines.length).filter(({ column }) => column >= 0).length;
    if (shown < matches.length || lines.length < wanted.length) {
      const what = names_only ? "files" : "matches";
      lines.push(`[These are the first ${shown} ${what}. Narrow the search with pattern, path or glob.]`);
    }
    if (gaveUpIn !== undefined) {
      lines.push(
        `[The search took too long, and stopped in ${gaveUpIn}. Simplify the pattern, or narrow path or glob.]`,
      );
    } else if (matches.length === 0) {
      lines.push(`[No matches in ${plural(files.length, "file")}.${regex ? hintFor(pattern) : ""}]`);
    }
    if (!regex) lines.push("[The pattern is not a valid regular expression, so it was taken as plain text.]");
    return { text: wellFormed(lines.join("\n")), isError: gaveUpIn !== undefined };
  },
});

/** Like grep, it puts `--` between groups of lines that do not follow each other. */
function formatAll(lines: readonly Match[], secrets: Secrets, hasContext: boolean): string[] {
  return lines.map((line, index) => {
    const previous = lines[index - 1];
    const isApart = previous && (previous.name !== line.name || previous.number + 1 !== line.number);
    return `${hasContext && isApart ? "--\n" : ""}${format(line, secrets)}`;
  });
}

/** A long line is shown from a little before its match. */
function format({ name, number, ...raw }: Match, secrets: Secrets): string {
  const [line, column] = [secrets.mask(raw.line), secrets.mask(raw.line.slice(0, Math.max(0, raw.column))).length];
  const start = line.length > maxGrepLineChars ? Math.max(0, column - maxGrepLineChars / 3) : 0;
  const text = clip(line.slice(start), maxGrepLineChars);
  const mark = raw.column < 0 ? "-" : ":";
  return `${name}${mark}${number}${mark}${start > 0 ? "…" : ""}${printable(wellFormed(text))}`;
}

function hintFor(pattern: string): string {
  if (pattern.includes("\\|")) return " Write alternatives as a|b: \\| matches a bar.";
  return /\n|\\n/.test(pattern) ? " A match cannot span lines." : "";
}
