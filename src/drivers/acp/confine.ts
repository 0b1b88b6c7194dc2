import { homedir } from "node:os";
import { join } from "node:path";
import { confinesItself, presetOf } from "../../agents/acp-presets.ts";
import type { AcpProgram } from "../../agents/agent.ts";
import type { Environment } from "../../core/environment.ts";
import { unsupported } from "../../core/errors.ts";
import { confineMode, executorFor } from "../../exec/confinement.ts";
import { type Confinement, type Executor, plainExecutor } from "../../exec/executor.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { agentOwners } from "../../sandbox/secrets/credential-sources.ts";

/** Where agents keep their sign-in and their sessions, if not in the user's home. */
const stateVariables = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];

/** The variables that make an agent sign in with a cloud's credentials. */
const cloudVariables = {
  CLAUDE_CODE_USE_BEDROCK: "aws",
  CLAUDE_CODE_USE_VERTEX: "gcloud",
  CLAUDE_CODE_USE_FOUNDRY: "azure",
  GOOGLE_GENAI_USE_VERTEXAI: "gcloud",
};

/** Whose credentials the agent signs in with. A program that we do not know may start any agent. */
export function loginsOf(acp: AcpProgram, env: Environment): string[] {
  const preset = presetOf(acp);
  const clouds = Object.entries(cloudVariables).filter(([name]) => /^(1|true)$/i.test(env[name] ?? ""));
  return [...(preset ? [preset] : agentOwners), ...clouds.map(([, owner]) => owner)];
}

/**
 * An outside agent is confined as a command is, but with the user's home writable, since agents replace
 * files at its top level as they work. `env` is the agent's.
 */
export async function executorForAgent(
  { runtime, folder }: Sandbox,
  confinement: Confinement | undefined,
  acp: AcpProgram,
  env: Environment,
): Promise<Executor> {
  if (!confinement) return plainExecutor;
  const own = [env.HOME || homedir(), ...stateVariables.flatMap((name) => env[name] ?? [])];
  // The agent's program may lie beside its file.
  const readOnly = [...confinement.readOnly, join(runtime.home, "agents")];
  const executor = executorFor(
    { ...confinement, writable: [...confinement.writable, ...own], readOnly },
    runtime.caller.env,
  );
  if (acp.confine ?? (!confinesItself(acp) || (await executor.canNest(folder)))) return executor;

  const why =
    acp.confine === false ? "its file says 'confine: false'" : "its own sandbox cannot start inside ours here";
  if (confineMode(runtime.caller.env) === "on") {
    const hint = "Set OFFSHOOT_CONFINE=auto; or in its file, 'confine: true' and a mode with no sandbox of its own.";
    throw unsupported(`OFFSHOOT_CONFINE is on, but the agent cannot be confined: ${why}.`, hint);
  }
  if (acp.confine === undefined) runtime.caller.notify(`The agent is confined only by itself, since ${why}.`);
  return plainExecutor;
}
