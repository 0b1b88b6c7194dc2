import { readdir, readFile } from "node:fs/promises";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { z } from "zod";
import { clip, formatBytes, plural, printable, wellFormed } from "../core/text/text.ts";
import { FileReader } from "./files/lines.ts";
import { locateToRead, type ResolvedPath, requireFile } from "./files/paths.ts";
import { maxAttachmentBytes, mediaTypeOf } from "./media/media-type.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";
import type { ToolContext } from "./tool.ts";

const maxReadLines = 2000;
export const maxReadChars = 50_000;
const maxReadLineChars = 2000;

export const read = defineSandboxTool({
  name: "read",
  description: [
    `Reads a file. Text comes with a number and a tab before each line, up to ${maxReadLines} lines at a time.`,
    "An image or a PDF is shown to you as it is, and a folder is listed.",
    "It also reads a command's log, given as $OFFSHOOT_OUTPUT/ID.log. To read several files, call it for all at once.",
  ].join(" "),
  schema: z.object({
    path: z.string().describe("Relative to the sandbox's folder. One outside it, such as a log in /tmp, is absolute."),
    offset: z.int().min(0).optional().describe("The line to start at, counted from 1."),
    limit: z.int().min(0).optional().describe("The most lines to give."),
  }),
  replay: "safe",
  files: "reads",
  async handler({ path, offset, limit }, { sandbox, secrets, signal, attach }) {
    const target = await locateToRead(sandbox, path);
    const { real, name, stats } = target;
    const range = { first: offset || 1, most: Math.min(limit || maxReadLines, maxReadLines) };
    if (stats.isDirectory()) return page(target, [await entriesOf(real)], range, { secrets, signal }, (entry) => entry);

    requireFile(name, stats);
    using file = new FileReader(real);
    const mediaType = target.isLog ? undefined : mediaTypeOf(file.head);
    const size = formatBytes(stats.size);
    if (mediaType) {
      if (stats.size > maxAttachmentBytes) throw new Error(`${name} is ${size}, too large to show.`);
      const attachment = await attach(name, await readFile(real));
      return { text: `${name} (${mediaType}, ${size}) is attached.`, attachments: [attachment] };
    }
    if (file.isBinary && !target.isLog) {
      throw new Error(`${name} is a binary file of ${size}. Look into it with a command, such as file or od.`);
    }
    return await page(target, file.lines(), range, { secrets, signal }, (line, number) => `${number}\t${line}`);
  },
});

async function entriesOf(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  return entries.map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name)).sort();
}

/** Reads no further than it shows, so the start of a huge file costs no more than a small one. */
async function page(
  { name, isLog }: ResolvedPath,
  pieces: Iterable<readonly string[]>,
  { first, most }: { first: number; most: number },
  { secrets, signal }: Pick<ToolContext, "secrets" | "signal">,
  format: (line: string, number: number) => string,
): Promise<string> {
  const shown: string[] = [];
  const notes = new Set<string>();
  const text = () => wellFormed([...shown, ...notes].join("\n"));
  let [number, chars] = [0, 0];
  for (const lines of pieces) {
    for (const raw of lines) {
      if (++number < first) continue;
      const line = secrets.mask(isLog ? printable(wellFormed(raw)) : raw);
      const formatted = format(clip(line, maxReadLineChars), number);
      chars += formatted.length + 1;
      if (shown.length === most || chars > maxReadChars) {
        notes.add(`[There is more. Continue with offset ${number}.]`);
        return text();
      }
      shown.push(formatted);
      if (line.length > maxReadLineChars) {
        notes.add(`[Lines that end in … are cut at ${maxReadLineChars} characters. See the rest with grep or cut -c.]`);
      }
    }
    await yieldToEventLoop(undefined, { signal });
  }
  if (number === 0) return `[${name} is empty.]`;
  if (number < first)
    throw new Error(`${name} has only ${plural(number, "line")}, so offset ${first} is past its end.`);
  return text();
}
