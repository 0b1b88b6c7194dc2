import { basename, relative } from "node:path";
import { z } from "zod";
import type { Secrets } from "../core/secrets/masking.ts";
import { clip, linesWithin, literalPattern, plural, printable, wellFormed } from "../core/text/text.ts";
import { listFiles } from "./files/list.ts";
import { locateToRead, requireFile } from "./files/paths.ts";
import { compileRegex, filterByGlob } from "./files/patterns.ts";
import { type Match, searchFiles } from "./files/search.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";

export const maxGrepMatches = 200;
const maxGrepChars = 30_000;
const maxGrepLineChars = 300;

export const grep = defineSandboxTool({
  name: "grep",
  description: [
    `Searches the contents of files, line by line, and gives up to ${maxGrepMatches} matches as path:line:text.`,
    "It passes over binary files and those that git ignores; to search an ignored folder, give it as path.",
    "It also searches a command's log, given as $OFFSHOOT_OUTPUT/ID.log.",
  ].join(" "),
  schema: z.object({
    pattern: z
      .string()
      .min(1)
      .describe("A regular expression, such as \\bload\\w+\\( or a|b. Start with (?i) to ignore case."),
    path: z.string().optional().describe("A file or folder to search, instead of the whole sandbox."),
    glob: z
      .string()
      .optional()
      .describe("Only files that match, such as *.{ts,tsx} or src/**/*.py, or !*.md for all others."),
  }),
  replay: "safe",
  files: "reads",
  async handler({ pattern, path, glob }, { sandbox, secrets, signal }) {
    const { real, name, stats } = await locateToRead(sandbox, path || ".");
    const isFolder = stats.isDirectory();
    if (!isFolder) requireFile(name, stats);
    let files = isFolder ? await listFiles(sandbox, real) : [{ name, path: Buffer.from(real) }];
    if (glob && isFolder) {
      const folder = relative(sandbox.folder, real);
      const start = folder ? folder.length + 1 : 0;
      files = filterByGlob(files, glob, ({ name }) => [basename(name), name, name.slice(start)]);
    }

    const regex = compileRegex(pattern);
    const options = { most: maxGrepMatches + 1, binaryToo: !isFolder, signal };
    const { matches, gaveUpIn } = await searchFiles(files, regex ?? new RegExp(literalPattern(pattern)), options);

    const formatted = matches.slice(0, maxGrepMatches).map((match) => format(match, secrets));
    const lines = linesWithin(formatted, maxGrepChars);
    if (lines.length < matches.length) {
      lines.push(`[These are the first ${lines.length} matches. Narrow the search with pattern, path or glob.]`);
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

/** A long line is shown from a little before its match. */
function format({ name, number, ...raw }: Match, secrets: Secrets): string {
  const [line, column] = [secrets.mask(raw.line), secrets.mask(raw.line.slice(0, raw.column)).length];
  const start = line.length > maxGrepLineChars ? Math.max(0, column - maxGrepLineChars / 3) : 0;
  const text = clip(line.slice(start), maxGrepLineChars);
  return `${name}:${number}:${start > 0 ? "…" : ""}${printable(wellFormed(text))}`;
}

function hintFor(pattern: string): string {
  if (pattern.includes("\\|")) return " Write alternatives as a|b: \\| matches a bar.";
  return /\n|\\n/.test(pattern) ? " A match cannot span lines." : "";
}
