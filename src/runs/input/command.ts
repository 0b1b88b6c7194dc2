import { type CommandPlace, commandPlaces, type LoadedCommand, loadCommand } from "../../agents/commands/list.ts";
import { mentionedFile } from "../../agents/commands/mentioned-file.ts";
import { templateOf } from "../../agents/commands/template.ts";
import { fileTrust } from "../../agents/file-trust.ts";
import { settingsFolders } from "../../agents/settings-folders.ts";
import { personalFiles } from "../../agents/sources/personal.ts";
import { advise } from "../../core/caller.ts";
import { badInput } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { TemplatePart } from "../../core/inbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { EngineRuntime } from "../engines/engine.ts";
import { repositoryPathOf } from "../settings.ts";
import type { PromptOptions } from "./message.ts";

/**
 * Turns `/name args` into a prompt for `session`, or for a new session in the caller's repository. Undefined if the
 * text names no command. The command's shell commands run, and its files are read, when the prompt is delivered.
 */
export async function expandCommand(
  runtime: EngineRuntime,
  session: SessionRecord | undefined,
  text: string,
): Promise<Pick<PromptOptions, "text" | "template"> | undefined> {
  const [, name, typed = ""] = /^\s*\/([^\s/]+)(?:\s+(.*))?$/s.exec(text) ?? [];
  if (!name) return undefined;
  const { home, caller } = runtime;
  const repository = session ? await repositoryPathOf(runtime, session) : (await settingsFolders(caller)).repository;
  const command = await findCommand(await commandPlaces({ home, repository }, caller.env, () => {}), name.normalize());
  if (!command) return undefined;

  const { source, file, content, ignoredKeys } = command;
  if (ignoredKeys.length > 0)
    caller.notify(`${file}: the session keeps its agent and model, so this has no effect: ${ignoredKeys.join(", ")}.`);
  const parts = templateOf(command, typed.trim());
  const isTrusted = !source.isRepository || (repository && (await fileTrust(home, repository))(content));
  if (!isTrusted && parts.some((part) => "run" in part))
    advise(caller, phrase`The shell commands in ${file} are not run until you read it and run ${action("trust")}.`);
  const template: TemplatePart[] = [];
  for (const part of parts) {
    if ("run" in part && !isTrusted) template.push({ text: notRun });
    else template.push(source.isRepository ? part : await withPersonalFile(runtime, part));
  }
  return { text, template };
}

const notRun = "[A shell command was not run here, since the user has not trusted this file.]";

/** A command is found by its whole name, or by the last part of it if no other command ends that way. */
async function findCommand(places: readonly CommandPlace[], name: string): Promise<LoadedCommand | undefined> {
  for (const place of places.filter((each) => each.name === name)) {
    const command = await loadCommand(place);
    if (command) return command;
  }
  const names = [...new Set(places.map((each) => each.name))].filter((each) => each.endsWith(`:${name}`));
  if (names.length > 1) throw badInput(`Several commands are named '${name}'.`, `Use one of: /${names.join(", /")}`);
  return names[0] === undefined ? undefined : findCommand(places, names[0]);
}

/** The user's own command may name a file outside the repository, which is read now and on their machine. */
async function withPersonalFile({ home, caller }: EngineRuntime, part: TemplatePart): Promise<TemplatePart> {
  if (!("file" in part) || !/^~?\//.test(part.file.paths[0] ?? "")) return part;
  return { text: await mentionedFile(personalFiles(home, caller.env).source, part.file, caller.notify) };
}
