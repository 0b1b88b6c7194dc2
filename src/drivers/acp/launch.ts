// Where an outside agent runs, and what it is given there.

import type { AcpProgram, AgentSpec } from "../../agents/agent.ts";
import { type Environment, withoutSecrets } from "../../core/environment.ts";
import { badInput, messageOf } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets/masking.ts";
import { commandEnvironment, unattended } from "../../exec/commands/shell-config.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { agentShell } from "../../sandbox/folders/commands/shell.ts";
import { checkAllowsOutsideAgents } from "../../sandbox/folders/commands/strict.ts";
import { fillVariables, hideVariables } from "../../tools/mcp/variables.ts";
import { executorForAgent, loginsOf } from "./confine.ts";
import { geminiTrust } from "./gemini-trust.ts";
import type { HookedTurn } from "./hooked-turn.ts";

/** A shorter value is a placeholder, such as `none`, and hiding it would garble other text. */
const minKeyChars = 8;

export async function planLaunch(sandbox: Sandbox, agent: AgentSpec, acp: AcpProgram, hooked?: HookedTurn) {
  const { runtime, folder } = sandbox;
  checkAllowsOutsideAgents(sandbox.isStrict);
  const shell = await agentShell(sandbox, {
    network: true,
    owners: loginsOf(acp, { ...runtime.caller.env, ...acp.env }),
  });
  const variables = { ...runtime.caller.env, ...shell.redirected };
  const { program, servers } = filledIn(agent, acp, variables);
  const keys = providerKeys(runtime.caller.env);
  const own = { ...commandEnvironment(shell), ...unattended, ...Object.fromEntries(keys), ...program.env };
  const env = { ...(hooked?.environment(own) ?? own), ...(await geminiTrust(sandbox, acp, own)) };
  const { confinement: usual } = shell;
  const confinement = usual && { ...usual, readOnly: [...usual.readOnly, ...(hooked?.files ?? [])] };
  const executor = await executorForAgent(sandbox, confinement, acp, env);

  const hideKeys = (text: string) =>
    keys.reduce(
      (rest, [name, key]) => (key.length < minKeyChars ? rest : rest.replaceAll(key, () => `\${${name}}`)),
      text,
    );
  const { secrets = () => Secrets.none } = shell;
  const given = [acp, ...Object.values(agent.mcp ?? {})];
  return {
    launch: { executor, command: program.command, args: program.args ?? [], cwd: folder, env },
    servers,
    /** Takes out of a text the secrets that the agent was given, so that none is stored. */
    hide: (text: string) =>
      secrets().mask(given.reduce((rest, each) => hideVariables(rest, each, variables), hideKeys(text))),
    secrets,
  };
}

/** Commands get none of these keys, but an agent may sign in with any. Offshoot's own secrets stay with Offshoot. */
function providerKeys(env: Environment): [string, string][] {
  const open = withoutSecrets(env);
  return Object.entries(env).flatMap(([name, value]) =>
    value === undefined || name in open || name.startsWith("OFFSHOOT_") ? [] : [[name, value]],
  );
}

function filledIn({ name, mcp = {} }: AgentSpec, acp: AcpProgram, env: Environment) {
  try {
    const servers = Object.entries(mcp).map(([key, server]) => [key, fillVariables(server, env)] as const);
    return { program: { ...acp, ...fillVariables(acp, env) }, servers: Object.fromEntries(servers) };
  } catch (cause) {
    const message = `The agent '${name}' cannot be started: ${messageOf(cause)}.`;
    throw badInput(message, "Set the variable, then send another prompt.", { cause });
  }
}
