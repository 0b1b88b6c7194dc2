// What a new session of the default agent would take from the user's and the repository's files, and from where.
import { listCommands } from "../agents/commands/list.ts";
import { listAgents } from "../agents/find.ts";
import { startingInstructions } from "../agents/instructions/find.ts";
import { mcpFile, repositoryServers } from "../agents/mcp/repository.ts";
import { homeOf } from "../agents/settings-folders.ts";
import { personalSkills, repositorySkills } from "../agents/skills/find.ts";
import { checkoutSource } from "../agents/sources/disk.ts";
import { personalFiles } from "../agents/sources/personal.ts";
import type { RuntimeOptions } from "../app/open-runtime.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { listSome } from "../core/text/text.ts";
import { findWorkTree } from "../sandbox/git/repository.ts";
import type { Finding } from "./finding.ts";

const maxNames = 30;
const maxProblems = 20;

/** A finding for each kind of file of which there is any, and a warning for each file that cannot be used. */
export async function loadedFiles(options: RuntimeOptions): Promise<Finding[]> {
  const { env, cwd } = options;
  const workTree = await findWorkTree(cwd, env).catch(() => undefined);
  const folders = { home: homeOf(options), repository: workTree?.repository.path ?? cwd };
  const [source, personal] = [checkoutSource(workTree?.folder ?? cwd, env), personalFiles(folders.home, env)];
  const problems = new Map<string, string>();
  const reportAs = (name: string) => (problem: string) => void (problems.has(problem) || problems.set(problem, name));

  const sources = { personal, checkouts: [source], subfolder: workTree?.subfolder };
  const { instructions, pathRules } = await startingInstructions(sources, reportAs("instructions"));
  const skills = [
    ...(await repositorySkills(source, reportAs("skills"))),
    ...(await personalSkills(personal, reportAs("skills"))),
  ].filter((skill, _, all) => skill === all.find(({ name }) => name === skill.name));
  const { commands, problems: ofCommands } = await listCommands(folders, env);
  for (const problem of ofCommands) reportAs("commands")(problem);
  const { agents, problems: ofAgents } = await listAgents(folders, env);
  for (const { message, hint } of ofAgents) reportAs("agents")(`${message} ${hint}`);
  const { servers, isTrusted } = await repositoryServers(folders, env, reportAs("servers"));

  const loaded = {
    instructions: [
      ...instructions.map(({ file }) => file),
      ...pathRules.map(({ file }) => `${file.name} (for some paths)`),
    ].join(", "),
    skills: byFolder(skills.map(({ name, folder = "" }) => [name, folder])),
    commands: byFolder(
      commands.flatMap(({ name, file }) =>
        file.endsWith("/SKILL.md") && skills.some((skill) => skill.name === name) ? [] : [[`/${name}`, file]],
      ),
    ),
    agents: byFolder(agents.flatMap(({ spec, file }) => (file ? [[spec.name, file]] : []))),
    servers: byFolder(Object.keys(servers).map((name) => [name, mcpFile])),
  };
  const hint = phrase`They are not used until you read that file and run ${action("trust")}.`.wordedFor(options);
  const findings: Finding[] = [];
  for (const [name, message] of Object.entries(loaded)) {
    const isWaiting = name === "servers" && !isTrusted;
    if (message)
      findings.push(isWaiting ? { name, status: "warning", message, hint } : { name, status: "ok", message });
    const own = [...problems].flatMap(([problem, kind]) => (kind === name ? problem : []));
    const more = own.length > maxProblems ? [`${own.length - maxProblems} more files have problems.`] : [];
    for (const problem of [...own.slice(0, maxProblems), ...more])
      findings.push({ name, status: "warning", message: problem });
  }
  return findings;
}

/** `a, b from .claude/agents; c from ~/.claude/agents`. */
function byFolder(items: readonly (readonly string[])[]): string {
  const folders = new Map<string, string[]>();
  for (const [name = "", path = ""] of items) {
    const folder = /^.*\/(skills|commands|prompts|agents)(?=\/)/.exec(path)?.[0] ?? path;
    folders.set(folder, [...(folders.get(folder) ?? []), name]);
  }
  return [...folders].map(([folder, names]) => `${listSome(names, maxNames)} from ${folder}`).join("; ");
}
