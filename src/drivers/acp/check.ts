import { installCommand, mayBeInstalled } from "../../agents/acp-presets.ts";
import { type AcpProgram, outsideModel } from "../../agents/agent.ts";
import type { Environment } from "../../core/environment.ts";
import { badInput, unsupported } from "../../core/errors.ts";
import { option, type Phrase, phrase } from "../../core/hints/phrase.ts";
import type { Settings } from "../../core/settings.ts";

interface PlannedRun {
  readonly env: Environment;
  readonly hasFiles: boolean;
  readonly maxCostUsd?: number;
}

/** Refuses a run that an outside agent could not make, or that would not be as it was asked for. */
export function checkAcpRun(acp: AcpProgram, settings: Settings, { env, hasFiles, maxCostUsd }: PlannedRun): void {
  const { name } = settings.agent;
  const refusal = (why: string | Phrase, hint: string | Phrase) =>
    badInput(phrase`${name} is an outside agent, ${why}.`, hint);
  if (settings.model !== outsideModel(name)) {
    const hint = phrase`Leave out ${option("model")}. An agent file can pick one of its models, with 'acp: {options: {model: …}}'.`;
    throw refusal(`and cannot be given the model ${settings.model}`, hint);
  }
  if (maxCostUsd !== undefined)
    throw refusal(
      phrase`and tells its cost too late for ${option("maxCost")} to be kept`,
      phrase`Limit the run with ${option("maxTurns")} instead.`,
    );
  if (settings.network === false)
    throw refusal(
      "and needs the network to reach its model",
      phrase`Allow it with ${option("network")}, or choose another agent.`,
    );
  if (!hasFiles) throw refusal("and needs a folder to work in", "Start the session in a repository.");
  if (mayBeInstalled(acp, env)) return;

  const install = installCommand(acp);
  const hint = /\s/.test(acp.command)
    ? "Give the program alone as 'command', and the rest as 'args'."
    : "Install it, or fix 'acp.command' in the agent's file.";
  const message = `The agent '${name}' needs the program '${acp.command}', which was not found.`;
  throw unsupported(message, install ? `Install it with: ${install}` : hint);
}
