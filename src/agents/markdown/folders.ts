import { posix } from "node:path";
import { toFailure } from "../../core/errors.ts";
import { printable } from "../../core/text/text.ts";
import { type AgentFolder, problemWith } from "../agent-folder.ts";
import { type FileSource, markdownUnder, readIn, type SourceFile, textIn } from "../sources/source.ts";
import type { MarkdownAgent } from "./parse.ts";

export const repositoryAgentFolders = [".offshoot/agents", ".claude/agents"];

export interface MarkdownAgentFolder extends AgentFolder {
  readonly agents: (MarkdownAgent & { readonly file: string; readonly content: SourceFile })[];
}

/** The Markdown agents in `folders` and below them. Of two with one name, the first is used. */
export async function markdownAgents(source: FileSource, folders: readonly string[]): Promise<MarkdownAgentFolder> {
  const found: MarkdownAgentFolder = { agents: [], problems: [] };
  for (const folder of folders) {
    const report = (message: string, file = source.display(folder)) =>
      void found.problems.push({ code: "bad_input", message, hint: "", file, names: [] });
    for (const inner of await markdownUnder(source, folder, report)) {
      if (/(^|\/)(README|CLAUDE|AGENTS)\.md$/.test(inner)) continue;
      const file = source.display(posix.join(folder, inner));
      let content: SourceFile | undefined;
      try {
        content = await readIn(source, posix.join(folder, inner));
        if (!content) continue;
        const agent = await (await import("./parse.ts")).parseMarkdownAgent(content);
        const twin = found.agents.find(({ spec }) => spec.name === agent.spec.name);
        if (twin) report(printable(`${file} is not used, since ${twin.file} defines '${twin.spec.name}' too.`), file);
        else found.agents.push({ ...agent, file, content });
      } catch (error) {
        if (toFailure(error).code !== "bad_input") throw error;
        found.problems.push(problemWith(file, content ? textIn(content.bytes) : "", error));
      }
    }
  }
  return found;
}
