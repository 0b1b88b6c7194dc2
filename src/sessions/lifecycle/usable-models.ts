import { outsideModel } from "../../agents/agent.ts";
import { loadConfig } from "../../agents/config.ts";
import { referenceIn } from "../../core/model-references.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import type { AvailableModels } from "../../models/setup/available.ts";
import { modelFor, repositoryPathOf } from "../../runs/settings.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";

/**
 * The models that a session could be given: those of recent sessions, which may be an extension's, and then those that
 * the providers list. A provider that could not be called, as for lack of a key, is left out.
 */
export async function usableModels(
  runtime: LoopRuntime,
  session: SessionRecord,
  signal?: AbortSignal,
): Promise<AvailableModels> {
  const { home, caller, store } = runtime;
  const { availableModels } = await import("../../models/setup/available.ts");
  const { config } = await loadConfig({ home, repository: await repositoryPathOf(runtime, session) });
  const { models: listed, notes } = await availableModels(caller.env, config, { signal });

  const isUsable = new Map<string, boolean>();
  const models: string[] = [];
  for (const model of new Set([...(await usedModels(store.db)), ...listed])) {
    const [provider = ""] = model.split("/");
    const settings = { ...session.settings, model };
    if (!isUsable.has(provider))
      isUsable.set(provider, await modelFor(runtime, settings, { session }).then(Boolean, () => false));
    if (isUsable.get(provider)) models.push(model);
  }
  return { models, notes };
}

/** A name that was mistyped is stored too, so only a model that has answered counts. */
export const usedModels = async (db: Db): Promise<string[]> =>
  (await listSessions(db))
    .filter(({ summary }) => summary.usage.outputTokens > 0 && summary.phase !== "failed")
    .flatMap(({ settings: { model, agent } }) =>
      referenceIn(model) || model === outsideModel(agent.name) ? [] : model,
    );
