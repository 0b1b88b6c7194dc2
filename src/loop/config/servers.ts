import type { Agent } from "../../agents/agent.ts";
import { usesServer } from "../../agents/mcp/filter.ts";
import { mcpFile, repositoryServers } from "../../agents/mcp/repository.ts";
import { advise } from "../../core/caller.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { Settings } from "../../core/settings.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";

/**
 * The agent's own servers, and those of `.mcp.json` that it may use. That file is read from the user's checkout, where
 * they trusted it, and never from the sandbox, where an agent can write it.
 */
export async function serversFor(
  agent: Agent,
  sandbox: Sandbox | undefined,
  { network }: Settings,
): Promise<Agent["mcp"]> {
  if (!sandbox || !agent.mcpTools || agent.mcpTools.allow?.length === 0) return agent.mcp;
  const { home, caller } = sandbox.runtime;
  const repository = sandbox.main.record.repository.path;
  const { servers, isTrusted } = await repositoryServers({ home, repository }, caller.env, caller.notify);
  const wanted = Object.entries(servers).filter(([name]) => usesServer(agent, name));
  if (wanted.length === 0) return agent.mcp;
  if (!isTrusted)
    advise(caller, phrase`The servers in ${mcpFile} are not used until you read it and run ${action("trust")}.`);
  else if (network === false)
    caller.notify(`The servers in ${mcpFile} are not used, since they could reach the network.`);
  else if (sandbox.isStrict && wanted.some(([, server]) => "command" in server))
    caller.notify(`The servers in ${mcpFile} are not used, since a program among them could not be isolated.`);
  else return { ...Object.fromEntries(wanted), ...agent.mcp };
  return agent.mcp;
}
