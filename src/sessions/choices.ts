import type { AgentSpec } from "../agents/agent.ts";
import { loadConfig } from "../agents/config.ts";
import { findAgent } from "../agents/find.ts";
import { OffshootError } from "../core/errors.ts";
import type { Settings } from "../core/settings.ts";
import { canonicalModelId, defaultModelId, resolveModel } from "../models/resolve.ts";
import { isConfined } from "../sandbox/place.ts";
import { getRepository } from "../store/repositories.ts";
import type { SessionRecord } from "../store/sessions.ts";
import type { Runtime } from "./runtime.ts";

/** What a person may choose about how a session runs. What they leave out stays as it is, or takes its default. */
export interface Choices {
  readonly model?: string;
  /** A name, or the path of an agent file. */
  readonly agent?: string;
  readonly thinking?: string;
  readonly contextWindow?: number;
  readonly network?: boolean;
}

/** A new session's settings: the choice, then the agent's, then the environment's, then the config's. */
export async function firstSettings(
  runtime: Runtime,
  repository: string | undefined,
  choices: Choices,
): Promise<Settings> {
  const { home, env, cwd } = runtime;
  const { config, untrusted } = await loadConfig({ home, repository });
  if (untrusted) runtime.notify(untrustedNotice(untrusted));
  const agent = await chooseAgent(runtime, repository, choices.agent ?? "default");
  const model = choices.model ?? agent.model ?? (env.OFFSHOOT_MODEL ? undefined : config.model) ?? defaultModelId(env);
  const { thinking = config.thinking, contextWindow, network } = choices;
  return { agent, model: canonicalModelId(model, cwd), thinking, contextWindow, network };
}

/** What `choices` changes in a session's settings. */
export async function changedSettings(
  runtime: Runtime,
  session: SessionRecord,
  choices: Choices,
): Promise<Partial<Settings>> {
  const { cwd, store } = runtime;
  const repository = session.repositoryId
    ? (await getRepository(store.db, { id: session.repositoryId }))?.path
    : undefined;
  const agent = choices.agent === undefined ? undefined : await chooseAgent(runtime, repository, choices.agent);
  const model = choices.model ?? agent?.model;
  const { thinking, contextWindow, network } = choices;
  const changes = {
    agent,
    model: model === undefined ? undefined : canonicalModelId(model, cwd),
    thinking,
    contextWindow,
    network,
  };
  return Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
}

async function chooseAgent(
  { home, cwd, notify }: Runtime,
  repository: string | undefined,
  given: string,
): Promise<AgentSpec> {
  const { spec, untrusted } = await findAgent(given, { home, repository, cwd });
  if (untrusted) notify(untrustedNotice(untrusted));
  return spec;
}

const untrustedNotice = (file: string) => `${file} is not used until you run 'offshoot trust'.`;

/** Finds out before anything is stored whether a run with these settings could start. */
export async function checkRunnable(runtime: Runtime, settings: Settings, maxCostUsd?: number): Promise<void> {
  const model = await resolveModel(settings.model, runtime.env);
  if (maxCostUsd !== undefined && !model.priced) {
    const message = `--max-cost cannot be kept, since the price of ${model.id} is not known.`;
    throw new OffshootError("bad_input", message, "Limit the run with --max-turns instead.");
  }
  await isConfined(runtime, { network: settings.network ?? true });
}
