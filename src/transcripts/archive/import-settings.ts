import { advise } from "../../core/caller.ts";
import { toFailure } from "../../core/errors.ts";
import { toBytePath } from "../../core/files.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { modelIdOf } from "../../core/model-references.ts";
import { problemWithName } from "../../core/plain-paths.ts";
import type { Settings } from "../../core/settings.ts";
import { clip, printable, wellFormed } from "../../core/text/text.ts";
import { isProvider } from "../../models/setup/endpoints.ts";
import { resolveModel } from "../../models/setup/resolve.ts";
import { thinkingLevels } from "../../models/thinking.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import type { Choices } from "../../runs/settings.ts";
import { settingsForLater } from "../../runs/settings.ts";
import type { Manifest } from "./layout.ts";

/**
 * The importer's own settings, with the few of the export's that can start no program and name no server. The export's
 * agent is never used, even if the importer has an agent of that name.
 */
export async function settingsOf(
  runtime: EngineRuntime,
  repository: string,
  theirs: Manifest["session"],
  choices: Choices,
): Promise<Settings> {
  const ours = await settingsForLater(runtime, repository, choices);
  const isLeftOpen = choices.model === undefined && choices.agent === undefined;
  const keepsModel = isLeftOpen && (await isUsable(runtime, theirs.model));
  if (isLeftOpen && !keepsModel && theirs.model !== ours.model)
    runtime.caller.notify(`Its model, ${clip(theirs.model, 80)}, is not set up here, so it has your default model.`);
  if (choices.agent === undefined && theirs.agent !== ours.agent.name)
    advise(
      runtime.caller,
      phrase`Its agent, '${clip(theirs.agent, 80)}', is no part of an export. Choose one with ${option("agent")}.`,
    );

  const { subfolder = "" } = theirs;
  return {
    ...ours,
    model: keepsModel ? modelIdOf(theirs.model) : ours.model,
    thinking: choices.thinking ?? thinkingLevels.find((level) => level === theirs.thinking) ?? ours.thinking,
    contextWindow: ours.contextWindow ?? (keepsModel ? theirs.contextWindow : undefined),
    network: ours.network ?? theirs.network,
    subfolder: isOneLine(subfolder) && !problemWithName(toBytePath(subfolder)) ? subfolder : undefined,
  };
}

export const isOneLine = (text: string): boolean => printable(wellFormed(text)) === text && !/[\n\t]/.test(text);

/** Whether the model is of a built-in provider that the importer has set up. Its id is checked, as it goes in a URL. */
async function isUsable({ caller }: Pick<EngineRuntime, "caller">, model: string): Promise<boolean> {
  const [, provider = ""] = /^(\w+)(?:\/\w[\w.:@+-]*)+$/.exec(clip(model, 200)) ?? [];
  if (!isProvider(provider)) return false;
  return resolveModel(model, caller.env).then(
    () => true,
    (error: unknown) => toFailure(error).code !== "model_unavailable" && Promise.reject(error),
  );
}
