import { resolve } from "node:path";
import type { Environment } from "../core/environment.ts";
import { badInput, errorOf, notFound } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { didYouMean } from "../core/text/suggest.ts";
import { listSome } from "../core/text/text.ts";
import { mayBeInstalled, presets } from "./acp-presets.ts";
import { type AgentSpec, defaultSpec } from "./agent.ts";
import { type AgentFolder, type AgentProblem, homeAgents, repositoryAgents } from "./agent-folder.ts";
import { readRepositoryFiles, readSettingsFile, type SettingsFolders } from "./settings-files.ts";
import { trustedFiles } from "./trust.ts";

export interface FoundAgent {
  readonly spec: AgentSpec;
  /** Undefined for the built-in agent and the presets. */
  readonly file: string | undefined;
  /** The file of an agent that would have been chosen instead, if its repository were trusted. */
  readonly untrusted?: string;
}

export interface ListedAgent extends Omit<FoundAgent, "untrusted"> {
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

/** Finds an agent by path, or by name: in a trusted repository, then in the home, then among the built-in ones. */
export async function findAgent(
  nameOrPath: string,
  places: SettingsFolders & { readonly cwd: string; readonly alsoKnown?: readonly string[] },
): Promise<FoundAgent> {
  if (/\/|\.ya?ml$/i.test(nameOrPath)) return agentAt(resolve(places.cwd, nameOrPath));
  const name = nameOrPath;
  const { repository, home, untrusted } = await foldersOf(places);
  const skipped =
    untrusted.agents.find(({ spec }) => spec.name === name) ??
    untrusted.problems.find(({ names }) => names.includes(name));

  const found = pick(repository, name) ?? pick(home, name) ?? withoutFile.find(({ spec }) => spec.name === name);
  if (found) return { ...found, ...(skipped && { untrusted: skipped.file }) };
  if (skipped) {
    const message = `The agent '${name}' is in ${skipped.file}, and this repository's settings are not trusted as they now are.`;
    throw badInput(message, phrase`Read the files under .offshoot/, then run ${action("trust")}.`);
  }
  const names = new Set([...repository.agents, ...home.agents, ...withoutFile].map(({ spec }) => spec.name));
  const broken = [...repository.problems, ...home.problems].map(({ file }) => file);
  const unread =
    broken.length > 0 ? phrase` ${action("listAgents")} says what is wrong with ${listSome(broken, 3)}.` : "";
  throw notFound(
    `There is no agent named '${name}'.`,
    phrase`${didYouMean(name, [...(places.alsoKnown ?? []), ...names])}${unread}`,
  );
}

/** Without `env`, which says where programs are, no preset counts as installed. */
export async function listAgents(places: SettingsFolders, env?: Environment): Promise<AgentList> {
  const { repository, home, untrusted } = await foldersOf(places);
  const all: ListedAgent[] = [
    ...repository.agents.map((agent) => ({ ...agent, source: "repository" as const })),
    ...home.agents.map((agent) => ({ ...agent, source: "home" as const })),
    ...withoutFile.map((agent) => ({ ...agent, source: "built-in" as const })),
  ];
  const found = all.filter((agent) => agent === all.find(({ spec }) => spec.name === agent.spec.name));
  const isMissing = ({ source, spec: { acp } }: ListedAgent) =>
    source === "built-in" && acp && !(env && mayBeInstalled(acp, env));
  return {
    agents: found.filter((agent) => !isMissing(agent)),
    missing: found.filter(isMissing).map(({ spec }) => spec),
    problems: [...repository.problems, ...home.problems],
    untrusted: [...untrusted.agents, ...untrusted.problems].map(({ file }) => file),
  };
}

const withoutFile: readonly FoundAgent[] = [defaultSpec, ...presets].map((spec) => ({ spec, file: undefined }));
const empty: AgentFolder = { agents: [], problems: [] };

async function foldersOf({ home, repository }: SettingsFolders) {
  const folders = { repository: empty, home: await homeAgents(home), untrusted: empty };
  if (repository === undefined) return folders;
  const trusted = await trustedFiles(home, repository);
  if (trusted) return { ...folders, repository: await repositoryAgents(trusted) };
  // Untrusted files are read only to be named, so nothing about them may stop a run.
  return { ...folders, untrusted: await readRepositoryFiles(home, repository).then(repositoryAgents, () => empty) };
}

/** A broken file that may be the one asked for is an error: continuing with another agent could skip its approvals. */
function pick({ agents, problems }: AgentFolder, name: string): FoundAgent | undefined {
  const problem = problems.find(({ names }) => names.includes(name));
  if (problem) throw errorOf(problem);
  return agents.find(({ spec }) => spec.name === name);
}

async function agentAt(path: string): Promise<FoundAgent> {
  const file = await readSettingsFile(path);
  if (!file) throw notFound(`There is no agent file at ${path}.`, "Check the path.");
  return { spec: (await import("./formats.ts")).parseAgent(file), file: path };
}
