import type { Mention } from "../../core/text/markdown-mentions.ts";
import { clip, listSome, printable } from "../../core/text/text.ts";
import { type FileSource, fromHome, orReport, type Report, readIn, resolveIn, textIn } from "../sources/source.ts";

const maxFileChars = 100_000;
const maxNames = 200;

/** The file or folder that a command names with `@`, as text to follow its prompt. Empty if there is none. */
export async function mentionedFile(source: FileSource, mention: Mention, report: Report): Promise<string> {
  const text = await orReport(report, async () => {
    for (const path of mention.paths.map((written) => fromHome(source, written))) {
      const { entry } = (await resolveIn(source, path)) ?? {};
      if (!entry) continue;
      const content =
        entry.kind === "folder"
          ? listSome((await entry.names()).sort(), maxNames)
          : clip(textIn((await readIn(source, path))?.bytes ?? new Uint8Array()), maxFileChars);
      return `\n\n<file name=${JSON.stringify(source.display(path))}>\n${content.trimEnd()}\n</file>`;
    }
    if (mention.isSurelyFile) report(printable(`The command names @${mention.paths.at(-1)}, which does not exist.`));
    return "";
  });
  return text ?? "";
}
