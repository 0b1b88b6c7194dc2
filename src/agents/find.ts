import { relative, resolve } from "node:path";
import type { Environment } from "../core/environment.ts";
import { badInput, errorOf, notFound } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { didYouMean } from "../core/text/suggest.ts";
import { listSome } from "../core/text/text.ts";
import { mayBeInstalled, presets } from "./acp-presets.ts";
import { type AgentSpec, defaultSpec } from "./agent.ts";
import { type AgentFolder, type AgentProblem, homeAgents, repositoryAgents } from "./agent-folder.ts";
import { fileTrust } from "./file-trust.ts";
import { type MarkdownAgentFolder, markdownAgents, repositoryAgentFolders } from "./markdown/folders.ts";
import { readRepositoryFiles, readSettingsFile, type SettingsFolders } from "./settings-files.ts";
import { checkoutSource } from "./sources/disk.ts";
import { inEach, personalFiles } from "./sources/personal.ts";
import { trustedFiles } from "./trust.ts";

export interface FoundAgent {
  readonly spec: AgentSpec;
  /** Undefined for the built-in agent and the presets. */
  readonly file: string | undefined;
  /** What would be used if the repository were trusted: another agent's file, or a part of this one's. */
  readonly untrusted?: string;
  /** How the agent differs here from what its file says. */
  readonly notices?: readonly string[];
}

export interface ListedAgent extends FoundAgent {
  readonly source: "repository" | "home" | "built-in";
}

export interface AgentList {
  /** The agents that can be used. Of two with one name, only the one that `findAgent` returns is listed. */
  readonly agents: readonly ListedAgent[];
  /** The presets whose programs are not installed. */
  readonly missing: readonly AgentSpec[];
  readonly problems: readonly AgentProblem[];
  /** The repository's agent files, while it is not trusted. */
  readonly untrusted: readonly string[];
}

/** Finds an agent by path, or by name in the order of `groupsOf`. Without `env`, Claude Code's own folder is not read. */
export async function findAgent(
  nameOrPath: string,
  places: SettingsFolders & {
    readonly cwd: string;
    readonly alsoKnown?: readonly string[];
    readonly env?: Environment;
  },
): Promise<FoundAgent> {
  if (/\/|\.(ya?ml|md)$/i.test(nameOrPath)) return agentAt(resolve(places.cwd, nameOrPath), places);
  const name = nameOrPath;
  const { groups, untrusted } = await groupsOf(places, places.env);
  const skipped =
    untrusted.agents.find(({ spec }) => spec.name === name) ??
    untrusted.problems.find(({ names }) => names.includes(name));

  const searched: Group[] = [];
  for await (const group of groups) {
    const found = pick(group, name);
    if (found) return { ...found, ...(skipped && { untrusted: skipped.file }) };
    searched.push(group);
  }
  if (skipped) {
    const message = `The agent '${name}' is in ${skipped.file}, and this repository's settings are not trusted as they now are.`;
    throw badInput(message, phrase`Read the files under .offshoot/, then run ${action("trust")}.`);
  }
  const names = new Set(searched.flatMap(({ agents }) => agents).map(({ spec }) => spec.name));
  const broken = searched.flatMap(({ problems }) => problems).map(({ file }) => file);
  const unread =
    broken.length > 0 ? phrase` ${action("listAgents")} says what is wrong with ${listSome(broken, 3)}.` : "";
  throw notFound(
    `There is no agent named '${name}'.`,
    phrase`${didYouMean(name, [...(places.alsoKnown ?? []), ...names])}${unread}`,
  );
}

/** Without `env`, which says where programs are, no preset counts as installed. */
export async function listAgents(places: SettingsFolders, env?: Environment): Promise<AgentList> {
  const { groups, untrusted } = await groupsOf(places, env);
  const searched: Group[] = [];
  for await (const group of groups) searched.push(group);
  const all: ListedAgent[] = searched.flatMap(({ agents, source }) => agents.map((agent) => ({ ...agent, source })));
  const found = all.filter((agent) => agent === all.find(({ spec }) => spec.name === agent.spec.name));
  const isMissing = ({ source, spec: { acp } }: ListedAgent) =>
    source === "built-in" && acp && !(env && mayBeInstalled(acp, env));
  return {
    agents: found.filter((agent) => !isMissing(agent)),
    missing: found.filter(isMissing).map(({ spec }) => spec),
    problems: searched.flatMap(({ problems }) => problems),
    untrusted: [
      ...[...untrusted.agents, ...untrusted.problems].map(({ file }) => file),
      ...found.flatMap((agent) => agent.untrusted ?? []),
    ],
  };
}

const withoutFile: readonly FoundAgent[] = [defaultSpec, ...presets].map((spec) => ({ spec, file: undefined }));
const empty: AgentFolder = { agents: [], problems: [] };

interface Group {
  readonly source: ListedAgent["source"];
  readonly agents: readonly FoundAgent[];
  readonly problems: readonly AgentProblem[];
}

/** The places where agents are, in order of precedence. Each is read only when those before it have no such agent. */
async function groupsOf({ home, repository }: SettingsFolders, env: Environment | undefined) {
  const trusted = repository && (await trustedFiles(home, repository));
  // Untrusted files are read only to be named, so nothing about them may stop a run.
  const untrusted =
    repository && !trusted ? await readRepositoryFiles(home, repository).then(repositoryAgents, () => empty) : empty;
  const personal = personalFiles(home, env ?? {});
  const own = async (folder: string | undefined) =>
    withoutContent(await markdownAgents(personal.source, inEach([folder], "agents")));

  async function* groups(): AsyncGenerator<Group> {
    if (trusted) yield { source: "repository", ...(await repositoryAgents(trusted)) };
    yield { source: "home", ...(await homeAgents(home)) };
    yield { source: "home", ...(await own(home)) };
    // A file that was written for Claude Code never takes the place of a built-in agent.
    yield { source: "built-in", agents: withoutFile, problems: [] };
    const theirs = repository ? await markdownAgentsOf(home, repository, env ?? process.env) : undefined;
    if (theirs) yield { source: "repository", agents: theirs.trusted, problems: [] };
    yield { source: "home", ...(await own(personal.claude)) };
    if (theirs) yield { source: "repository", agents: theirs.others, problems: theirs.problems };
  }
  return { groups: groups(), untrusted };
}

/** Until it is trusted, a repository's agent yields to the user's own of that name, and is only a prompt and tools. */
async function markdownAgentsOf(home: string, repository: string, env: Environment) {
  const { agents, problems } = await markdownAgents(checkoutSource(repository, env), repositoryAgentFolders);
  const isTrusted = await fileTrust(home, repository);
  const [trusted, others]: [FoundAgent[], FoundAgent[]] = [[], []];
  for (const { content, ...agent } of agents) {
    if (isTrusted(content)) trusted.push(agent);
    else others.push(untilTrusted(agent));
  }
  return { trusted, others, problems };
}

/** A server runs a program or is sent variables, and a scripted model runs commands. The rest is only text. */
function untilTrusted(agent: FoundAgent): FoundAgent {
  const { spec, file } = agent;
  if (spec.model === undefined && Object.keys(spec.mcp ?? {}).length === 0) return agent;
  return { ...agent, spec: { ...spec, model: undefined, mcp: {} }, untrusted: `Any server or provider in ${file}` };
}

const withoutContent = ({ agents, problems }: MarkdownAgentFolder) => ({
  agents: agents.map(({ content: _, ...agent }) => agent),
  problems,
});

/** A broken file that may be the one asked for is an error: continuing with another agent could skip its approvals. */
function pick({ agents, problems }: Group, name: string): FoundAgent | undefined {
  const problem = problems.find(({ names }) => names.includes(name));
  if (problem) throw errorOf(problem);
  return agents.find(({ spec }) => spec.name === name);
}

async function agentAt(path: string, { home, repository }: SettingsFolders): Promise<FoundAgent> {
  const file = await readSettingsFile(path);
  if (!file) throw notFound(`There is no agent file at ${path}.`, "Check the path.");
  if (!/\.md$/i.test(path)) return { spec: (await import("./formats.ts")).parseAgent(file), file: path };
  const content = { name: path, real: path, bytes: file.bytes };
  const agent = { ...(await (await import("./markdown/parse.ts")).parseMarkdownAgent(content)), file: path };
  if (!repository) return agent;
  // A shell completes the path of a repository's agent, and that is no reason to trust it more than by its name.
  const name = relative(repository, path);
  const isTheirs = repositoryAgentFolders.some((folder) => name.startsWith(`${folder}/`));
  return isTheirs && !(await fileTrust(home, repository))({ ...content, name }) ? untilTrusted(agent) : agent;
}
