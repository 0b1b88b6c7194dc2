// Has plain `claude` or `codex` recorded in one repository, by adding hooks to the settings that only this user has.
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { badInput, messageOf, OffshootError, orUndefined, refused, systemCode } from "../../core/errors.ts";
import { toBytePath } from "../../core/files.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { isInside } from "../../core/paths.ts";
import { getString, isObject } from "../../core/text/json.ts";
import { decodeText } from "../../core/text/text.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import { hooksFor, withHooks } from "../../drivers/hooks/config.ts";
import { checkFolderHere } from "../../sandbox/create.ts";
import { Git } from "../../sandbox/git/git.ts";
import { workTreeToUse } from "../../sandbox/git/repository.ts";
import { excludeRulesFor } from "../../sandbox/git/user/info-rules.ts";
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
  const { folder: workTree, repository } = (await workTreeToUse(cwd, env)) ?? {};
  if (!workTree || !repository?.gitDir)
    throw new OffshootError("not_a_repository", `${cwd} is not in a git repository.`, "Go into one.");
  // In a linked work tree, Codex reads the main one's file, provided that there is a folder for one of its own.
  const folder = agent.name === "codex" ? repository.path : workTree;
  const file = realPathOf(join(folder, agent.localSettings));
  const before = readSettings(file);
  const after = withHooks(before ?? {}, enabled ? hooksFor(agent, runtime.home) : {});
  const changed = JSON.stringify(before ?? {}) !== JSON.stringify(after);

  const git = Git.in(folder, env);
  const isTracked = async () => Boolean(await git.maybe(["--literal-pathspecs", "ls-files", "--", file]));
  const exclusion = new Exclusion(repository.gitDir, relative(folder, file));
  const refusal = (why: string) =>
    refused(why, phrase`Run ${action(agent.name)} with ${option("here")} instead, which changes no settings.`);
  if (enabled) checkFolderHere(runtime, workTree);
  if (enabled && changed) {
    // The hooks name this machine's paths, so they must not go into a file that others get, or that other projects read.
    if (!isInside(folder, file)) throw refusal(`The settings for this repository are in ${file}, outside it.`);
    if (await isTracked()) throw refusal(`${file} is tracked by git, so the hooks would be committed with it.`);
  }
  // A file that we make is kept out of `git status`. One that was there stays as visible as it was.
  if (enabled && !before) {
    exclusion.add();
    if (!(await git.maybe(["check-ignore", "--", file]))) {
      exclusion.remove();
      throw refusal(`This repository's rules keep ${file} from being ignored, so the hooks could be committed.`);
    }
  }

  if (!enabled && exclusion.isThere && Object.keys(after).length === 0 && !(await isTracked())) {
    rmSync(file, { force: true });
    orUndefined(() => rmdirSync(dirname(file)));
    // The repository's other work trees share the rule, and may still have such a file.
    if (!existsSync(join(repository.gitDir, "worktrees"))) exclusion.remove();
  } else if (changed) replaceFile(file, inStyleOf(readIfThere(file) ?? "", after));
  if (enabled && folder !== workTree) mkdirSync(dirname(join(workTree, agent.localSettings)), { recursive: true });
  return { agent: agent.name, enabled, file, changed };
}

/** Our rule for one path in a repository's `info/exclude`. */
class Exclusion {
  readonly #file: string;
  readonly #lines: string;

  constructor(gitDir: string, path: string) {
    this.#file = join(gitDir, "info/exclude");
    this.#lines = `# This file has Offshoot's hooks.\n${excludeRulesFor([toBytePath(path)])}`;
  }

  get #rules(): string {
    return readIfThere(this.#file) ?? "";
  }

  get isThere(): boolean {
    return this.#rules.includes(this.#lines);
  }

  add(): void {
    if (!this.isThere) replaceFile(this.#file, this.#rules.replace(/[^\n]$/, "$&\n") + this.#lines);
  }

  remove(): void {
    replaceFile(this.#file, this.#rules.replace(this.#lines, ""));
  }
}

/** Undefined if there is no such file. One that is damaged is never written over. */
function readSettings(file: string): Record<string, unknown> | undefined {
  const refusal = (why: string, cause?: unknown) =>
    badInput(`${file} cannot be used: ${why}. It was not changed.`, "Fix it, or move it away. Then try again.", {
      cause,
    });
  let settings: unknown;
  try {
    if (!existsSync(dirname(file)) || !readdirSync(dirname(file)).includes(basename(file))) return undefined;
    settings = JSON.parse(decodeText(readFileSync(file)).trim() || "{}");
  } catch (cause) {
    const reasons = { ENOENT: "it is a link to nothing", ENOTDIR: `${dirname(file)} is not a folder` };
    throw refusal(getString(reasons, systemCode(cause) ?? "") ?? messageOf(cause), cause);
  }
  if (!isObject(settings)) throw refusal("it is not a JSON object");
  const { hooks = {} } = settings;
  if (isObject(hooks) && Object.values(hooks).every(Array.isArray)) return settings;
  throw refusal("its 'hooks' are not a list for each event");
}

/** Settings as JSON, with the indent and the line ends that the file has had. */
function inStyleOf(earlier: string, settings: object): string {
  const text = `${JSON.stringify(settings, null, /^[ \t]+/m.exec(earlier)?.[0] ?? "  ")}\n`;
  return earlier.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
}

/** The agent may read the file at any moment, so it never sees half of it. */
function replaceFile(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  const temporary = `${file}.${process.pid}.tmp`;
  writeFileSync(temporary, text, { mode: statSync(file, { throwIfNoEntry: false })?.mode });
  renameSync(temporary, file);
}
