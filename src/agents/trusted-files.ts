import type { McpServer } from "../tools/mcp/server.ts";
import { loadCommand, repositoryCommandPlaces } from "./commands/list.ts";
import { scriptsIn } from "./commands/template.ts";
import { markdownAgents, repositoryAgentFolders } from "./markdown/folders.ts";
import { serversIn } from "./mcp/repository.ts";
import { type FileSource, orReport, type SourceFile } from "./sources/source.ts";

/** The files that a repository keeps for other programs too and that trust covers, with what they can run. */
export async function filesToTrust(source: FileSource) {
  const problems: string[] = [];
  const report = (problem: string) => void problems.push(problem);
  const { servers, file } = await serversIn(source, report);
  const files: SourceFile[] = file ? [file] : [];
  const runs = describeServers(servers);
  for (const { content, spec } of (await markdownAgents(source, repositoryAgentFolders)).agents) {
    files.push(content);
    runs.push(...describeServers(spec.mcp ?? {}).map((line) => `${line} (for ${spec.name})`));
  }
  for (const place of await repositoryCommandPlaces(source, report)) {
    const command = await orReport(report, () => loadCommand(place));
    const scripts = command ? scriptsIn(command) : [];
    if (command && scripts.length > 0) files.push(command.content);
    runs.push(...scripts.map((script) => `/${place.name}: ${script}`));
  }
  return { files, runs, problems };
}

const describeServers = (servers: Readonly<Record<string, McpServer>>): string[] =>
  Object.entries(servers).map(
    ([name, server]) =>
      `server ${name}: ${"url" in server ? server.url : [server.command, ...(server.args ?? [])].join(" ")}`,
  );
