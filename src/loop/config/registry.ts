// A session stores the names of its agent and its model. This finds what they stand for in this process.
import type { Agent } from "../../agents/agent.ts";
import { loadConfig } from "../../agents/config.ts";
import type { Environment } from "../../core/environment.ts";
import { OffshootError, phrasesOf } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import type { Settings, StoredAgent } from "../../core/settings.ts";
import type { Model } from "../../models/model.ts";
import { withConfig } from "../../models/setup/configured.ts";
import { environmentFor } from "../../models/setup/endpoints.ts";
import { resolveModel } from "../../models/setup/resolve.ts";
import { getEndpoint } from "../../store/conversation/endpoints.ts";
import { getRepository } from "../../store/files/repositories.ts";
import type { LoopRuntime } from "../context.ts";
import type { Extensions } from "../listeners/listeners.ts";

/** Returns the agent that is defined in code, or undefined if it comes from a file or is built in. */
export function codeAgentOf({ agents }: Pick<LoopRuntime, "agents">, { name, inCode }: StoredAgent): Agent | undefined {
  const agent = inCode && agents.get(name);
  if (agent || !inCode) return agent;
  const hint = phrase`Continue the session in a program that passes that agent to open(), or give it another with ${option("agent")}.`;
  throw new OffshootError(
    "agent_unavailable",
    `The agent '${name}' is defined in code that this process does not have.`,
    hint,
  );
}

/** The session's model, with the limits and the price that the user's config or the repository's gives it. */
export async function modelOf(
  runtime: LoopRuntime,
  settings: Settings,
  extensions: Extensions,
  { repository, repositoryId }: { repository?: string | undefined; repositoryId?: string | null | undefined },
): Promise<Model> {
  const model = await findModel(runtime, settings, extensions);
  const path = repositoryId ? (await getRepository(runtime.store.db, { id: repositoryId }))?.path : repository;
  // A mistake in a config is reported where its other keys are read, and does not keep a session from continuing.
  const loaded = await loadConfig({ home: runtime.home, repository: path }).catch(() => undefined);
  return withConfig(model, loaded?.config.models?.[model.id]);
}

async function findModel(runtime: LoopRuntime, settings: Settings, extensions: Extensions): Promise<Model> {
  const { agent, model: id } = settings;
  const ownEnv = await ownEnvironment(runtime, settings);
  if (ownEnv) {
    const model = await resolveModel(id, ownEnv);
    // Hints name these two settings, which none of the user's variables affect.
    const names = { keyVariable: "the agent's api_key", urlVariable: "the agent's base_url" };
    return { ...model, endpoint: model.endpoint && { ...model.endpoint, ...names } };
  }
  const own = codeAgentOf(runtime, agent)?.model;
  // An object cannot be stored, so a session that was given its agent's follows the agent to a new one.
  if (typeof own === "object" && (id === own.id || id === agent.model)) return own;
  const given = runtime.models.get(id) ?? (await extensions.modelFor(id));
  return (
    given ??
    resolveModel(id, runtime.caller.env).catch((error: unknown) => {
      if (!agent.inCode || !(error instanceof OffshootError)) throw error;
      const hint = phrase`If it was given as an object, pass that again as model. Otherwise: ${phrasesOf(error).hint}`;
      throw new OffshootError(error.code, error.message, hint, { cause: error });
    })
  );
}

const originals = new WeakMap<Model, Model>();

/** Returns the id under which `modelOf` finds a model object. Two objects with the same id get different ones. */
export function registerModel({ agents, models }: Pick<LoopRuntime, "agents" | "models">, model: Model): string {
  const others = [...models.values(), ...[...agents.values()].map((agent) => agent.model)];
  for (let count = 1; ; count++) {
    const id = count === 1 ? model.id : `${model.id}#${count}`;
    const isTaken = others.some(
      (other) => typeof other === "object" && other.id === id && (originals.get(other) ?? other) !== model,
    );
    if (isTaken) continue;
    if (!models.has(id)) models.set(id, count === 1 ? model : renamed(model, id));
    return id;
  }
}

function renamed(model: Model, id: string): Model {
  const copy = { ...model, id };
  originals.set(copy, model);
  return copy;
}

/** If the agent's file named a server or a key for the model's provider, returns the variables that stand for those. */
async function ownEnvironment(runtime: LoopRuntime, { agent, model }: Settings): Promise<Environment | undefined> {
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
