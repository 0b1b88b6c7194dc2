import { type Environment, withoutSecrets } from "../../core/environment.ts";
import { OffshootError } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import type { Settings } from "../../core/settings.ts";
import { providers } from "../../models/setup/endpoints.ts";
import { getEndpoint, type OwnEndpoint } from "../../store/conversation/endpoints.ts";
import type { LoopRuntime } from "../context.ts";

/** The variables that reach `endpoint`. They hold none of the environment's keys, so none can be sent there. */
export function environmentFor({ provider, baseUrl, apiKey }: OwnEndpoint, env: Environment): Environment {
  const { keyVariables, urlVariables } = providers[provider];
  return { ...withoutSecrets(env), [keyVariables[0]]: apiKey, ...(baseUrl && { [urlVariables[0]]: baseUrl }) };
}

/** If the agent's file named a server or a key for the model's provider, returns the variables that stand for those. */
export async function ownEnvironment(
  runtime: Pick<LoopRuntime, "caller" | "store">,
  { agent, model }: Settings,
): Promise<Environment | undefined> {
  if (!agent.endpointId) return undefined;
  const endpoint = await getEndpoint(runtime.store.db, agent.endpointId);
  if (!endpoint) {
    const message = `The agent '${agent.name}' has a server and a key of its own, which this store does not hold.`;
    throw new OffshootError(
      "model_unavailable",
      message,
      phrase`Give the session another agent, with ${option("agent")}.`,
    );
  }
  return model.startsWith(`${endpoint.provider}/`) ? environmentFor(endpoint, runtime.caller.env) : undefined;
}
