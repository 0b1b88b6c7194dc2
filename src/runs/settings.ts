import { resolve } from "node:path";
import type { AgentSpec } from "../agents/agent.ts";
import { loadConfig } from "../agents/config.ts";
import { findAgent } from "../agents/find.ts";
import { advise } from "../core/caller.ts";
import { OffshootError } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { referTo } from "../core/model-references.ts";
import { isStandIn, type Settings, unchosenModel } from "../core/settings.ts";
import { checkAcpRun } from "../drivers/acp/check.ts";
import { agentDriverOf, hasOwnModel } from "../drivers/driver.ts";
import { checkPriced, isChosenPerRun, modelOf } from "../loop/config/registry.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { extensionsFor } from "../loop/context.ts";
import type { Model } from "../models/model.ts";
import { canonicalModelId, defaultModelId, resolveModel } from "../models/setup/resolve.ts";
import { isConfined } from "../sandbox/folders/commands/shell.ts";
import { checkAllowsOutsideAgents, checkAllowsServers, checkCanIsolate } from "../sandbox/folders/commands/strict.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { settingsFolderOf } from "../store/files/repositories.ts";
import { getSandbox } from "../store/files/sandboxes.ts";
import type { WithStore } from "../store/store.ts";
import type { EngineRuntime } from "./engines/engine.ts";

/** What a person may choose about how a session runs. What they leave out stays as it is, or takes its default. */
export interface Choices {
  readonly model?: string;
  /** A name, or the path of an agent file. */
  readonly agent?: string;
  readonly thinking?: string;
  readonly contextWindow?: number;
  readonly network?: boolean;
  /** The paths of the session's own extensions; false for none. */
  readonly extension?: readonly string[] | false;
}

/** A new session's settings: the choice, then the agent's, then the environment's, then the config's. */
export async function firstSettings(
  runtime: EngineRuntime,
  repository: string | undefined,
  choices: Omit<Choices, "agent"> & { readonly agent?: string | AgentSpec },
): Promise<Settings> {
  const { home, caller } = runtime;
  const { config, untrusted } = await loadConfig({ home, repository });
  if (untrusted) advise(runtime.caller, untrustedNotice(untrusted));
  const agent = await chooseAgent(runtime, repository, choices.agent ?? "default");
  const model = choices.model ?? agent.model ?? defaultModelId(caller.env, config.model);
  const { thinking = config.thinking, contextWindow, network } = choices;
  return {
    agent,
    model: canonicalModelId(model, caller.cwd),
    thinking,
    contextWindow,
    network,
    extensions: extensionsOf(choices, caller.cwd),
  };
}

/** The settings of a session that is not run yet. With no key, its model is chosen at its first prompt. */
export async function settingsForLater(
  runtime: EngineRuntime,
  repository: string,
  choices: Choices,
): Promise<Settings> {
  const settings = await firstSettings(runtime, repository, choices).catch((error: unknown) => {
    if (!(error instanceof OffshootError) || error.code !== "model_unavailable") throw error;
    return firstSettings(runtime, repository, { ...choices, model: unchosenModel });
  });
  if (choices.model !== undefined) await checkRunnable(runtime, settings, { repository });
  return settings;
}

/** What `choices` changes in a session's settings. */
export async function changedSettings(
  runtime: EngineRuntime,
  session: SessionRecord,
  choices: Choices,
): Promise<Partial<Settings>> {
  const { caller } = runtime;
  const repository = await repositoryPathOf(runtime, session);
  const { agent: before, model: modelBefore } = session.settings;
  // An outside agent cannot be given a model, so to ask for one is to ask for our own agent.
  const hadOwnModel = hasOwnModel(agentDriverOf(runtime, before));
  const wantsModel = hadOwnModel && choices.agent === undefined && (choices.model ?? modelBefore) !== modelBefore;
  if (wantsModel) runtime.caller.notify(`The default agent takes over from ${before.name}, to use that model.`);
  const name = wantsModel ? "default" : choices.agent;
  const agent = name === undefined ? undefined : await chooseAgent(runtime, repository, name);
  const standIn = hadOwnModel && agent ? unchosenModel : undefined;
  const lacksModel = isStandIn(standIn ?? modelBefore);
  // With no key there is no default, which is an error only once something is to be run.
  const fallback = () => firstSettings(runtime, repository, {}).catch(() => undefined);
  const model = choices.model ?? agent?.model ?? (lacksModel ? (await fallback())?.model : undefined) ?? standIn;
  const { thinking, contextWindow, network } = choices;
  const changes = {
    agent,
    model: model === undefined ? undefined : canonicalModelId(model, caller.cwd),
    thinking,
    contextWindow,
    network,
    extensions: extensionsOf(choices, caller.cwd),
  };
  return Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
}

const extensionsOf = ({ extension }: Pick<Choices, "extension">, cwd: string) =>
  extension === false ? [] : extension?.map((file) => resolve(cwd, file));

export async function repositoryPathOf(
  { store }: WithStore,
  { repositoryId }: SessionRecord,
): Promise<string | undefined> {
  return settingsFolderOf(store.db, repositoryId);
}

/** An agent as a session stores it: from code first, then from files. All its subagents must be there too. */
export async function chooseAgent(
  runtime: EngineRuntime,
  repository: string | undefined,
  given: string | AgentSpec,
): Promise<AgentSpec> {
  const chosen = await withClaudeModel(
    runtime,
    typeof given === "string" ? await findOne(runtime, repository, given) : given,
  );
  const names = new Set(chosen.subagents?.map(({ agent }) => agent));
  for (const name of names)
    for (const { agent } of (await findOne(runtime, repository, name)).subagents ?? []) names.add(agent);
  return chosen.inCode ? { ...chosen, subagents: undefined } : chosen;
}

async function findOne(
  { home, agents, server, caller, isLibrary }: EngineRuntime,
  repository: string | undefined,
  given: string,
): Promise<AgentSpec> {
  const inCode = agents.get(given);
  if (inCode) {
    const { name, description, model, subagents } = inCode;
    const stored = typeof model === "object" ? referTo(model.id, { kind: "agent", key: name }) : model;
    return { name, description, subagents, inCode: true, model: stored };
  }
  const served = await server?.findAgent(given);
  if (served) return served;
  const {
    spec,
    file,
    untrusted,
    notices = [],
  } = await findAgent(given, {
    env: caller.env,
    home,
    repository,
    cwd: caller.cwd,
    alsoKnown: [...agents.keys()],
  });
  if (untrusted) advise(caller, untrustedNotice(untrusted));
  for (const notice of notices) caller.notify(notice);
  // A program's agent must behave the same on every machine, and must not send its owner's notes to the program's users.
  return isLibrary && file ? { ...spec, personalFiles: false } : spec;
}

/** An agent that was written for Claude Code still runs for a user who has another provider. */
async function withClaudeModel({ caller }: EngineRuntime, { claudeModel, ...spec }: AgentSpec): Promise<AgentSpec> {
  if (!claudeModel) return spec;
  const model = `anthropic/${claudeModel}`;
  if (await resolveModel(model, caller.env).catch(() => undefined)) return { ...spec, model };
  caller.notify(
    `The agent '${spec.name}' asks for ${model}, for which there is no key, so it does not choose the model.`,
  );
  return spec;
}

const untrustedNotice = (file: string) => phrase`${file} is not used until you run ${action("trust")}.`;

interface RunSubject {
  readonly maxCostUsd?: number;
  /** The session itself, or the one that it will come from. Its extensions may provide the model. */
  readonly session?: SessionRecord;
  /** For a session that does not exist yet. */
  readonly repository?: string;
}

/** The model that a run with these settings would use. */
export async function modelFor(
  runtime: LoopRuntime,
  settings: Settings,
  { session, repository }: RunSubject,
): Promise<Model> {
  const extensions = session
    ? extensionsFor(runtime, { ...session, settings })
    : runtime.extensionsOf({ repository, settings });
  return modelOf(runtime, settings, await extensions, session ?? { repository });
}

/** Finds out before anything is stored whether a run with these settings could start. */
export async function checkRunnable(runtime: EngineRuntime, settings: Settings, subject: RunSubject): Promise<void> {
  const { maxCostUsd, session, repository } = subject;
  // The workers then need the keys and programs, and this process does not. A budget is still checked here, since no later step would refuse it.
  const goesToWorkers =
    runtime.hasWorkers && (await (await runtime.engine()).wouldDelegate(runtime, settings, session?.id));
  if (goesToWorkers && maxCostUsd === undefined) return;
  const hasFiles = Boolean(repository ?? session?.sandboxId);
  const sandbox = session?.sandboxId ? await getSandbox(runtime.store.db, session.sandboxId) : undefined;
  if (sandbox?.isStrict) await checkCanIsolate(runtime);
  const isStrict = Boolean(runtime.strict ?? sandbox?.isStrict);
  const driver = agentDriverOf(runtime, settings.agent);
  switch (driver.kind) {
    case "caller":
      return;
    case "acp":
      checkAllowsOutsideAgents(isStrict);
      return checkAcpRun(driver.program, settings, { env: runtime.caller.env, hasFiles, maxCostUsd });
    default:
      driver.kind satisfies "model";
  }
  if (!isChosenPerRun(runtime, settings)) checkPriced(await modelFor(runtime, settings, subject), maxCostUsd);
  if (!hasFiles) return;
  const spec: AgentSpec = settings.agent;
  checkAllowsServers(isStrict, (spec.inCode ? runtime.agents.get(spec.name) : spec)?.mcp ?? {});
  await isConfined(runtime, { network: settings.network ?? true });
}
