// The outside agents that need no file.
import { basename, isAbsolute } from "node:path";
import type { Environment } from "../core/environment.ts";
import { findProgram, searchPath } from "../exec/search-path.ts";
import { type AcpProgram, type AgentSpec, outsideModel } from "./agent.ts";

const known = [
  ["claude", "Claude Code", "@agentclientprotocol/claude-agent-acp", { command: "claude-agent-acp" }],
  ["codex", "Codex", "@agentclientprotocol/codex-acp", { command: "codex-acp" }],
  ["gemini", "Gemini CLI", "@google/gemini-cli", { command: "gemini", args: ["--acp"] }],
  ["opencode", "OpenCode", "opencode-ai", { command: "opencode", args: ["acp"] }],
] as const;

export const presets: readonly AgentSpec[] = known.map(([name, title, , acp]) => ({
  name,
  acp,
  description: `${title}, with its own sign-in`,
  model: outsideModel(name),
}));

/** The name that people know a preset's agent by. */
export const titleOfPreset = (name: string): string => known.find(([each]) => each === name)?.[1] ?? name;

/** The command that installs a preset's program. */
export function installCommand({ command }: AcpProgram): string | undefined {
  const npmPackage = known.find(([, , , acp]) => acp.command === command)?.[2];
  return npmPackage && `npm install -g ${npmPackage}`;
}

/** The name of the preset whose program this is. */
export const presetOf = ({ command }: AcpProgram): string | undefined =>
  known.find(([, , , acp]) => acp.command === basename(command))?.[0];

/** Whether it runs its own commands under bubblewrap, unless it is told not to. */
export const confinesItself = ({ command }: AcpProgram): boolean => basename(command) === "codex-acp";

/** True also for a relative path, which is in the sandbox, and for a program with a `PATH` of its own. */
export function mayBeInstalled({ command, env: own }: AcpProgram, env: Environment): boolean {
  if (isAbsolute(command)) return findProgram(command, ["/"]) !== undefined;
  return command.includes("/") || own?.PATH !== undefined || findProgram(command, searchPath(env)) !== undefined;
}
