import { posix } from "node:path";
import { type FileSource, markdownUnder, orReport, type Report, readIn, type SourceFile } from "../sources/source.ts";

/** A file in Claude Code's `rules` folder. */
export interface Rule {
  readonly source: FileSource;
  readonly file: SourceFile;
  readonly body: string;
  /** Globs from the repository's root. With any, the rule holds only once the agent touches a file that matches. */
  readonly paths: readonly string[];
}

export async function rulesIn(source: FileSource, folder: string, report: Report): Promise<Rule[]> {
  const read = async (inner: string): Promise<Rule | undefined> => {
    const file = await readIn(source, posix.join(folder, inner));
    if (!file) return undefined;
    const markdown = new (await import("../front-matter.ts")).MarkdownFile(file.bytes, file.name);
    return { source, file, body: markdown.body, paths: markdown.list("paths") };
  };
  const names = await markdownUnder(source, folder, report);
  const rules = await Promise.all(names.map((inner) => orReport(report, () => read(inner))));
  return rules.filter((rule) => rule !== undefined);
}
