// A session stores the names of its agent and its model. This finds what they stand for in this process.

import type { Agent, ModelChooser } from "../../agents/agent.ts";
import { loadConfig } from "../../agents/config.ts";
import { runContextOf } from "../../core/carried.ts";
import type { Environment } from "../../core/environment.ts";
import { badInput, messageOf, OffshootError } from "../../core/errors.ts";
import type { Run } from "../../core/fold.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { modelIdOf, referenceIn, referTo } from "../../core/model-references.ts";
import type { Settings, StoredAgent } from "../../core/settings.ts";
import type { Model } from "../../models/model.ts";
import { withConfig } from "../../models/setup/configured.ts";
import { environmentFor } from "../../models/setup/endpoints.ts";
import { resolveModel } from "../../models/setup/resolve.ts";
import { getEndpoint } from "../../store/conversation/endpoints.ts";
import { settingsFolderOf } from "../../store/files/repositories.ts";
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

interface ModelUse {
  readonly repository?: string | undefined;
  readonly repositoryId?: string | null | undefined;
  /** The run that a model function is asked for, if there is one. */
  readonly run?: Run | undefined;
}

/** The session's model, with the limits and the price that the user's config or the repository's gives it. */
export async function modelOf(
  runtime: LoopRuntime,
  settings: Settings,
  extensions: Extensions,
  { repository, repositoryId, run }: ModelUse,
): Promise<Model> {
  const model = await findModel(runtime, settings, extensions, run);
  const path = repositoryId ? await settingsFolderOf(runtime.store.db, repositoryId) : repository;
  // A mistake in a config is reported where its other keys are read, and does not keep a session from continuing.
  const loaded = await loadConfig({ home: runtime.home, repository: path }).catch(() => undefined);
  return withConfig(model, loaded?.config.models?.[model.id]);
}

async function findModel(runtime: LoopRuntime, settings: Settings, extensions: Extensions, run?: Run): Promise<Model> {
  const given = modelInCode(runtime, settings) ?? settings.model;
  const chosen = isChooser(given) ? await ask(given, settings, run) : given;
  if (typeof chosen === "object") return chosen;
  const ownEnv = await ownEnvironment(runtime, { ...settings, model: chosen });
  if (!ownEnv) return (await extensions.modelFor(chosen)) ?? resolveModel(chosen, runtime.caller.env);
  const model = await resolveModel(chosen, ownEnv);
  // Hints name these two settings, which none of the user's variables affect.
  const names = { keyVariable: "the agent's api_key", urlVariable: "the agent's base_url" };
  return { ...model, endpoint: model.endpoint && { ...model.endpoint, ...names } };
}

type Registry = Pick<LoopRuntime, "agents" | "models">;

/** What the program has given for the session's model. Undefined if the model is only an id. */
function modelInCode(runtime: Registry, { agent, model }: Settings): Agent["model"] {
  const own = codeAgentOf(runtime, agent)?.model;
  const reference = referenceIn(model);
  // A session that took its agent's model follows the agent to an object or a function.
  if (!reference) return typeof own === "object" && (model === own.id || model === agent.model) ? own : undefined;
  const { kind, key } = reference;
  const found = kind === "agent" ? runtime.agents.get(key)?.model : runtime.models.get(key);
  if (found) return found;
  throw new OffshootError(
    "model_unavailable",
    `The session's model, ${modelIdOf(model)}, was given in code that this process does not have.`,
    phrase`Give it again with ${option("model")}. A function as the agent's model also holds after a restart.`,
  );
}

const isChooser = (model: Agent["model"]): model is ModelChooser => typeof model === "object" && "choose" in model;

/** Whether nothing is known of the session's model until a run asks for it. */
export const isChosenPerRun = (runtime: Registry, settings: Settings): boolean =>
  isChooser(modelInCode(runtime, settings));

function ask(chooser: ModelChooser, { metadata = {} }: Settings, run: Run | undefined): Promise<string | Model> {
  return chooser.choose({ runContext: runContextOf(run), metadata }).catch((cause: unknown) => {
    const hint = "Have it return 'provider/id' or a language model of the AI SDK, then send another prompt.";
    throw new OffshootError("model_unavailable", `The model function failed: ${messageOf(cause)}`, hint, { cause });
  });
}

/** Returns what a session stores so that `modelOf` finds this very object or function, and never another of its id. */
export async function registerModel({ agents, models }: Registry, model: Model | ModelChooser): Promise<string> {
  const owner = [...agents.values()].find((agent) => agent.model === model);
  return owner ? referTo(model.id, { kind: "agent", key: owner.name }) : models.add(model);
}

/** The session's model, named so that a session of another agent can have it too. */
export async function sharedModel(runtime: Registry, settings: Settings): Promise<string> {
  const model = modelInCode(runtime, settings);
  return typeof model === "object" && !referenceIn(settings.model) ? registerModel(runtime, model) : settings.model;
}

/** Refuses a budget for a model that has no price. */
export function checkPriced(model: Model, maxCostUsd: number | undefined): void {
  if (maxCostUsd === undefined || model.priced) return;
  throw badInput(
    phrase`${option("maxCost")} cannot be kept, since the price of ${model.id} is not known.`,
    phrase`Give it a price under 'models' in config.yaml, or limit the run with ${option("maxTurns")} instead.`,
  );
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
