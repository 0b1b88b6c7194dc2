// The servers in a repository's `.mcp.json`.
import type { Environment } from "../../core/environment.ts";
import { messageOf } from "../../core/errors.ts";
import { isObject, mapStrings } from "../../core/text/json.ts";
import { clip } from "../../core/text/text.ts";
import type { McpServer } from "../../tools/mcp/server.ts";
import { fileTrust } from "../file-trust.ts";
import { checkoutSource } from "../sources/disk.ts";
import {
  type FileSource,
  fileProblem,
  orReport,
  type Report,
  readIn,
  type SourceFile,
  textIn,
} from "../sources/source.ts";

export const mcpFile = ".mcp.json";

export interface RepositoryServers {
  readonly servers: Readonly<Record<string, McpServer>>;
  readonly file?: SourceFile;
}

/** The servers in the user's checkout. Only those of a file that `isTrusted` may be started. */
export async function repositoryServers(
  { home, repository }: { home: string; repository: string },
  env: Environment,
  report: Report,
): Promise<RepositoryServers & { isTrusted: boolean }> {
  const found = await serversIn(checkoutSource(repository, env), report);
  return { ...found, isTrusted: found.file !== undefined && (await fileTrust(home, repository))(found.file) };
}

/** A damaged server costs only itself. */
export async function serversIn(source: FileSource, report: Report): Promise<RepositoryServers> {
  const file = await orReport(report, () => readIn(source, mcpFile, { staysHere: true }));
  const definitions = file && (await orReport(report, async () => definitionsIn(file)));
  if (!definitions) return { servers: {} };
  const { claudeServer } = await import("./format.ts");
  const servers = new Map<string, McpServer>();
  for (const [name, given] of Object.entries(definitions)) {
    const where = `${file.name}, server '${clip(name, 60)}'`;
    const server = await orReport(report, async () => claudeServer(where, given, report));
    if (server && !isOffshoot(server)) servers.set(name, inProject(server));
  }
  return { servers: Object.fromEntries(servers), file };
}

function definitionsIn({ name, bytes }: SourceFile): Record<string, unknown> {
  const text = asStrictJson(textIn(bytes));
  let json: unknown;
  try {
    json = text.trim() ? JSON.parse(text) : {};
  } catch (error) {
    // The parser's own message may quote the file, which can hold a token.
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const where = position ? `${name}, line ${text.slice(0, Number(position)).split("\n").length}` : name;
    throw fileProblem(where, "this is not valid JSON", "Check its quotes, commas and brackets.");
  }
  const servers = isObject(json) && (Object.keys(json).length === 0 ? {} : json.mcpServers);
  if (isObject(servers)) return servers;
  throw fileProblem(name, "there is no object named 'mcpServers'", 'Write it as {"mcpServers": {"NAME": {…}}}.');
}

/** Editors allow comments and trailing commas in this file. They are blanked, so that each line keeps its number. */
function asStrictJson(text: string): string {
  const string = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?/.source;
  const blank = (found: string) => (found.startsWith('"') ? found : found.replace(/./g, " "));
  const extras = [/\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/, /,(?=\s*[}\]])/];
  return extras.reduce((rest, { source }) => rest.replace(new RegExp(`${string}|${source}`, "g"), blank), text);
}

/** A server that is a program runs in the sandbox's folder, which is what these variables stand for. */
const inProject = (server: McpServer): McpServer =>
  mapStrings(server, (text) => text.replace(/\$\{(CLAUDE_PROJECT_DIR|workspaceFolder)(:-[^}]*)?\}/g, "."));

/** Offshoot's own server is there for other agents. In a session it would only start sessions within that one. */
function isOffshoot(server: McpServer): boolean {
  const words = "command" in server ? [server.command, ...(server.args ?? [])] : [];
  return words.some((each, index) => /(^|\/)offshoot(@[^/]*|\/dist\/.*)?$/.test(each) && words[index + 1] === "mcp");
}
