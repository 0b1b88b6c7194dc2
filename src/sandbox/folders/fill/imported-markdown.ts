import { posix } from "node:path";
import { orUndefined } from "../../../core/errors.ts";
import { type BytePath, toBytePath, toText } from "../../../core/files.ts";
import { mentionsIn } from "../../../core/text/markdown-mentions.ts";
import { holdsSecretNotes, isMarkdown } from "../../local/classes.ts";
import { readIfSmall, statInside } from "../../system/disk.ts";

const maxFiles = 1000;
const maxFileBytes = 4 * 1024 * 1024;
/** A model is sent no more of one file, so later imports do not count. */
const maxChars = 40_000;

/** The Markdown files in `folder` that the instruction files `starts` import, directly or not. It includes those. */
export function importedMarkdown(folder: string, starts: readonly BytePath[]): BytePath[] {
  const isFile = (path: string) => orUndefined(() => statInside(folder, toBytePath(path)))?.isFile();
  const found = new Set(starts.map(toText).filter(isFile));
  for (const file of found) {
    if (found.size > maxFiles) break;
    const text = readIfSmall(posix.join(folder, file), maxFileBytes).slice(0, maxChars);
    const written = mentionsIn(text).flatMap(({ paths }) => paths);
    for (const each of written.filter((path) => isMarkdown(path) && !path.startsWith("/"))) {
      const path = posix.join(posix.dirname(file), each);
      if (!path.startsWith("../") && !holdsSecretNotes(path) && isFile(path)) found.add(path);
    }
  }
  return [...found].map(toBytePath);
}
