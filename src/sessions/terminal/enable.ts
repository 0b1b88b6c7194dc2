// Has plain `claude` or `codex` recorded in one repository, by adding hooks to the settings that only this user has.
import { existsSync, mkdirSync, readFileSync, renameSync, rmdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { badInput, messageOf, OffshootError, orUndefined, refused } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { isInside } from "../../core/paths.ts";
import { isObject } from "../../core/text/json.ts";
import { decodeText } from "../../core/text/text.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import { hooksFor, withHooks } from "../../drivers/hooks/config.ts";
import { checkFolderHere } from "../../sandbox/create.ts";
import { Git } from "../../sandbox/git/git.ts";
import { workTreeToUse } from "../../sandbox/git/repository.ts";
import { readIfThere, realPathOf } from "../../sandbox/system/disk.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";

export interface Enabled {
  readonly agent: string;
  readonly enabled: boolean;
  /** The settings file that has the hooks, or had them. */
  readonly file: string;
  /** False if it was so already. */
  readonly changed: boolean;
}

export async function setEnabled(runtime: SandboxRuntime, agent: HookedAgent, enabled: boolean): Promise<Enabled> {
  const { cwd, env } = runtime.caller;
  const { folder, repository } = (await workTreeToUse(cwd, env)) ?? {};
  if (!folder || !repository?.gitDir)
    throw new OffshootError("not_a_repository", `${cwd} is not in a git repository.`, "Go into one.");
  const file = realPathOf(join(folder, agent.localSettings));
  const before = readSettings(file);
  const after = withHooks(before ?? {}, enabled ? hooksFor(agent, runtime.home) : {});
  const changed = JSON.stringify(before ?? {}) !== JSON.stringify(after);
  if (enabled) checkFolderHere(runtime, folder);
  if (enabled && changed) await checkOnlyOurs(Git.in(folder, env), agent, { folder, file });

  // A file that we make is kept out of `git status`. One that was there stays as visible as it was.
  const excludeFile = join(repository.gitDir, "info/exclude");
  const exclusion = `# This file has Offshoot's hooks for ${agent.title}.\n/${agent.localSettings}\n`;
  const rules = readIfThere(excludeFile) ?? "";
  const isOurFile = rules.includes(exclusion);
  if (enabled && !before && !isOurFile)
    replaceFile(excludeFile, rules + (/(^|\n)$/.test(rules) ? "" : "\n") + exclusion);
  if (!enabled && isOurFile && Object.keys(after).length === 0) {
    rmSync(file, { force: true });
    orUndefined(() => rmdirSync(dirname(file)));
    // The repository's other work trees share these rules, and may still have such a file.
    if (!existsSync(join(repository.gitDir, "worktrees"))) replaceFile(excludeFile, rules.replace(exclusion, ""));
  } else if (changed) replaceFile(file, `${JSON.stringify(after, null, indentOf(file))}\n`);
  return { agent: agent.name, enabled, file, changed };
}

/** Undefined if there is no such file. One that is damaged is never written over. */
function readSettings(file: string): Record<string, unknown> | undefined {
  if (!existsSync(file)) return undefined;
  const refusal = (why: string, cause?: unknown) =>
    badInput(`${file} cannot be used: ${why}. It was not changed.`, "Fix it, or move it away. Then try again.", {
      cause,
    });
  let settings: unknown;
  try {
    settings = JSON.parse(decodeText(readFileSync(file)).trim() || "{}");
  } catch (cause) {
    throw refusal(messageOf(cause), cause);
  }
  if (!isObject(settings)) throw refusal("it is not a JSON object");
  const { hooks = {} } = settings;
  if (isObject(hooks) && Object.values(hooks).every(Array.isArray)) return settings;
  throw refusal("its 'hooks' are not a list for each event");
}

/** The hooks name this machine's paths, so they must not go into a file that others get, or that other projects read. */
async function checkOnlyOurs(git: Git, { name }: HookedAgent, { folder, file }: { folder: string; file: string }) {
  const hint = phrase`Run ${action(name)} with ${option("here")} instead, which changes no settings.`;
  if (!isInside(folder, file)) throw refused(`The settings for this repository are in ${file}, outside it.`, hint);
  if (await git.maybe(["--literal-pathspecs", "ls-files", "--", file]))
    throw refused(`${file} is tracked by git, so the hooks would be committed with it.`, hint);
}

const indentOf = (file: string): string => /^[ \t]+/m.exec(readIfThere(file) ?? "")?.[0] ?? "  ";

/** The agent may read the file at any moment, so it never sees half of it. */
function replaceFile(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  const temporary = `${file}.${process.pid}.tmp`;
  writeFileSync(temporary, text, { mode: statSync(file, { throwIfNoEntry: false })?.mode });
  renameSync(temporary, file);
}
