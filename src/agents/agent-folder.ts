import { basename, join } from "node:path";
import { badInput, type Failure, toFailure } from "../core/errors.ts";
import { decodeText } from "../core/text/text.ts";
import type { AgentSpec } from "./agent.ts";
import { isAgentFileName, namesIn, readSettingsFile, type SettingsFile } from "./settings-files.ts";

export interface AgentProblem extends Failure {
  readonly file: string;
  /** The names that the agent in it may have been meant to have. */
  readonly names: readonly string[];
}

/** What one `agents/` folder holds. A broken file is a problem, and hides no other. */
export interface AgentFolder {
  readonly agents: { readonly spec: AgentSpec; readonly file: string; readonly notices?: readonly string[] }[];
  readonly problems: AgentProblem[];
}

export async function homeAgents(home: string): Promise<AgentFolder> {
  const files: SettingsFile[] = [];
  const unreadable: AgentProblem[] = [];
  for (const name of (await namesIn(join(home, "agents"))).filter(isAgentFileName)) {
    const path = join(home, "agents", name);
    const file = await readSettingsFile(path).catch((error) => void unreadable.push(problemWith(path, "", error)));
    if (file) files.push(file);
  }
  const { agents, problems } = await parseAll(files);
  return { agents, problems: [...unreadable, ...problems] };
}

/** `files` is all of a repository's `.offshoot/`. */
export function repositoryAgents(files: ReadonlyMap<string, SettingsFile>): Promise<AgentFolder> {
  const isAgent = (name: string) => name.startsWith("agents/") && isAgentFileName(name.slice("agents/".length));
  return parseAll([...files].flatMap(([name, file]) => (isAgent(name) ? [file] : [])));
}

async function parseAll(files: readonly SettingsFile[]): Promise<AgentFolder> {
  const folder: AgentFolder = { agents: [], problems: [] };
  for (const file of files) {
    const { parseAgent } = await import("./formats.ts");
    try {
      const spec = parseAgent(file);
      const twin = folder.agents.find((agent) => agent.spec.name === spec.name);
      if (twin) {
        const message = `${twin.file} and ${file.path} both define the agent '${spec.name}'.`;
        throw badInput(message, "Change the name in one of them.");
      }
      folder.agents.push({ spec, file: file.path });
    } catch (error) {
      folder.problems.push(problemWith(file.path, decodeText(file.bytes), error));
    }
  }
  return folder;
}

export function problemWith(file: string, text: string, error: unknown): AgentProblem {
  const declared = /^[ \t]*name[ \t]*:[ \t]*["']?([^"'#\r\n]+)/im.exec(text)?.[1]?.trim();
  return {
    ...toFailure(error),
    file,
    names: [basename(file).replace(/\.(ya?ml|md)$/i, ""), ...(declared ? [declared] : [])],
  };
}
