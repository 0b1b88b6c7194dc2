import type { Agent } from "../agents/agent.ts";
import { defaultAgent } from "../agents/default.ts";
import type { StepContext } from "./context.ts";
import { extensionTargetOf } from "./listeners/listeners.ts";

/** Whichever agent the session has, an MCP client has the built-in tools, or those that extensions put in their place. */
export async function clientAgent({ host, journal }: StepContext): Promise<Agent> {
  const { tools } = await host.extensionsOf(await extensionTargetOf(host.store.db, journal.session));
  return { ...defaultAgent, tools: [...tools, ...defaultAgent.tools] };
}
