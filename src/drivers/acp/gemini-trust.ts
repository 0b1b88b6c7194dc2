// Gemini CLI trusts folders by their path, and in any other it drops GEMINI.md and the project's settings. A sandbox is a
// new path, so we tell it what the user has decided about the repository. Its own list is only read.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { presetOf } from "../../agents/acp-presets.ts";
import type { AcpProgram } from "../../agents/agent.ts";
import { trustedFiles } from "../../agents/trust.ts";
import type { Environment } from "../../core/environment.ts";
import { orUndefined } from "../../core/errors.ts";
import { isInside } from "../../core/paths.ts";
import { getPath, isObject, tryParseJson } from "../../core/text/json.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { readIfThere, realPathOf } from "../../sandbox/system/disk.ts";

const isGemini = (acp: AcpProgram): boolean =>
  presetOf(acp) === "gemini" || (acp.args ?? []).some((word) => /^@google\/gemini-cli(@|$)/.test(word));

/** The variable that carries the user's decision, if there is one. `env` is the agent's. */
export async function geminiTrust(sandbox: Sandbox, acp: AcpProgram, env: Environment): Promise<Environment> {
  if (!isGemini(acp) || env.GEMINI_CLI_TRUST_WORKSPACE) return {};
  const own = join(env.GEMINI_CLI_HOME || env.HOME || homedir(), ".gemini");
  if (getPath(readSettings(join(own, "settings.json")), "security", "folderTrust", "enabled") === false) return {};
  const rules = readSettings(env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(own, "trustedFolders.json"));
  const { home, caller } = sandbox.runtime;
  const verdicts = await Promise.all(sandbox.checkouts.map((checkout) => verdictOn(checkout, rules, home)));
  if (verdicts.includes(false)) return { GEMINI_CLI_TRUST_WORKSPACE: "false" };
  if (verdicts.every(Boolean)) return { GEMINI_CLI_TRUST_WORKSPACE: "true" };
  if (!ruleFor(sandbox.folder, rules) && holdsAny(sandbox.folder, "GEMINI.md", ".gemini")) {
    const { userFolder } = sandbox.main.record;
    caller.notify(
      `Gemini CLI will not read GEMINI.md or .gemini/ until you start it in ${userFolder}, and trust that folder.`,
    );
  }
  return {};
}

async function verdictOn({ record, folder }: Checkout, rules: unknown, home: string): Promise<boolean | undefined> {
  const rule = ruleFor(record.userFolder, rules) ?? ruleFor(record.repository.path, rules);
  if (rule !== undefined) return rule;
  // Offshoot's own trust is for files that the user was shown, so it does not cover Gemini's hooks and servers.
  return !holdsAny(folder, ".gemini") && (await trustedFiles(home, record.repository.path)) ? true : undefined;
}

/** As Gemini CLI decides: the longest rule that covers the folder. */
function ruleFor(folder: string, rules: unknown): boolean | undefined {
  const [, level] =
    Object.entries(isObject(rules) ? rules : {})
      .filter(([path, level]) => isInside(real(level === "TRUST_PARENT" ? dirname(path) : path), real(folder)))
      .sort(([a], [b]) => b.length - a.length)[0] ?? [];
  return level === undefined ? undefined : level === "TRUST_FOLDER" || level === "TRUST_PARENT";
}

const real = (path: string) => realPathOf(resolve(path));
const holdsAny = (folder: string, ...names: string[]) => names.some((name) => existsSync(join(folder, name)));

/** Its files are JSON with comments. */
function readSettings(file: string): unknown {
  const text = orUndefined(() => readIfThere(file));
  return tryParseJson(text?.replace(/("(?:\\.|[^"\\])*")|\/\/.*|\/\*[\s\S]*?\*\/|^\uFEFF/g, "$1"));
}
