import { basename, join } from "node:path";
import { z } from "zod";
import { linesWithin, plural } from "../core/text/text.ts";
import { filesIn } from "./files/folder-files.ts";
import { locateToRead } from "./files/paths.ts";
import { filterByGlob } from "./files/patterns.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";

export const maxGlobPaths = 500;
const maxGlobChars = 30_000;

export const glob = defineSandboxTool({
  name: "glob",
  description: [
    `Finds files by name, and gives up to ${maxGlobPaths} paths, sorted.`,
    "It passes over files that git ignores; to look in an ignored folder, give it as path.",
  ].join(" "),
  schema: z.object({
    pattern: z.string().min(1).describe("Such as **/*.test.ts or src/*.{js,css}. Only ** crosses folders."),
    path: z.string().optional().describe("The folder that the pattern starts from, instead of the sandbox's."),
  }),
  replay: "safe",
  files: "reads",
  async handler({ pattern: given, path }, { sandbox, signal }) {
    // A pattern such as /tmp/logs/*.txt or ../other/**/*.ts names the folder that it starts from.
    const [, start = "", rest = given] = /^((?=[/~]|\.\.\/)[^*?[{(]*\/)(.+)$/.exec(given) ?? [];
    const folder = await locateToRead(
      sandbox,
      start.startsWith("..") ? join(path || ".", start) : start || path || ".",
    );
    const { name, stats } = folder;
    if (!stats.isDirectory()) throw new Error(`${name} is not a folder.`);
    const pattern = rest.replace(/^\.\//, "");
    if (/^\/|(^|\/)\.\.(\/|$)/.test(pattern)) {
      throw new Error("A pattern cannot hold '..' after its start. Give the folder to start from as path.");
    }

    const files = await filesIn(sandbox, folder, signal);
    const names = files.map((file) => file.name);
    const found = filterByGlob(files, pattern, ({ inner }) => [inner]).map((file) => file.name);
    if (found.length > 0) return list(found);
    // `*.ts` is often meant as `**/*.ts`, and saying so saves a turn.
    const deeper = filterByGlob(names, pattern, (name) => [basename(name), name]);
    if (deeper.length > 0) return `[Nothing matches directly in ${name}, but these are further down.]\n${list(deeper)}`;
    return `[None of ${plural(names.length, "file")} matches. Ignored files are left out, unless their folder is the path.]`;
  },
});

function list(names: readonly string[]): string {
  const shown = linesWithin(names.slice(0, maxGlobPaths), maxGlobChars);
  const rest = names.length - shown.length;
  if (rest > 0) shown.push(`[And ${plural(rest, "more file")}. Narrow the pattern or the path.]`);
  return shown.join("\n");
}
