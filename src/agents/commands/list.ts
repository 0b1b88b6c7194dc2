// Slash commands: prompts that the user or the repository keeps in Markdown files.
import { posix } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { clip, firstLine, printable } from "../../core/text/text.ts";
import type { SettingsFolders } from "../settings-files.ts";
import { personalSkillFolders, repositorySkillFolders, skillFile } from "../skills/folders.ts";
import { checkoutSource } from "../sources/disk.ts";
import { inEach, personalFiles } from "../sources/personal.ts";
import type { SourceFile } from "../sources/source.ts";
import { type FileSource, markdownUnder, namesUnder, orReport, type Report, readIn } from "../sources/source.ts";

export interface SlashCommand {
  /** Without the slash. A folder is a prefix: `git/commit.md` is `git:commit`. */
  readonly name: string;
  /** One line, safe to print. */
  readonly description: string;
  /** What to type after the name, such as `[issue] [priority]`. It may be empty. */
  readonly argumentHint: string;
  readonly file: string;
}

/** Where a command's file is. Its name comes from there, so one can be found without reading the others. */
export interface CommandPlace {
  readonly name: string;
  readonly source: FileSource;
  readonly path: string;
  readonly format: "claude" | "codex" | "skill";
}

export interface LoadedCommand extends SlashCommand, CommandPlace {
  readonly content: SourceFile;
  readonly body: string;
  /** The names that the body has for its arguments, in their order. */
  readonly argumentNames: readonly string[];
  /** The keys of its front matter that would restrict the run, and have no effect here. */
  readonly ignoredKeys: readonly string[];
}

const maxDescriptionChars = 200;
const maxBodyChars = 200_000;

/** The commands that can be used, by name, and a line for each file that cannot. */
export async function listCommands(
  folders: SettingsFolders,
  env: Environment,
): Promise<{ commands: SlashCommand[]; problems: string[] }> {
  const problems = new Set<string>();
  const report = (problem: string) => void problems.add(problem);
  const commands = new Map<string, SlashCommand>();
  for (const place of await commandPlaces(folders, env, report)) {
    const loaded = commands.has(place.name) ? undefined : await orReport(report, () => loadCommand(place));
    if (!loaded) continue;
    const { name, description, argumentHint, file } = loaded;
    commands.set(name, { name, description, argumentHint, file });
  }
  return { commands: [...commands.values()].sort((a, b) => (a.name < b.name ? -1 : 1)), problems: [...problems] };
}

/** In order of precedence. The user's own come first, so that no repository changes what one of them does. */
export async function commandPlaces(
  { home, repository }: SettingsFolders,
  env: Environment,
  report: Report,
): Promise<CommandPlace[]> {
  const personal = personalFiles(home, env);
  const { source, offshoot, claude, codex } = personal;
  return [
    ...(await placesIn(source, inEach([offshoot, claude], "commands"), "claude", report)),
    ...(await placesIn(source, personalSkillFolders(personal), "skill", report)),
    ...(await placesIn(source, inEach([codex], "prompts"), "codex", report)),
    ...(repository ? await repositoryCommandPlaces(checkoutSource(repository, env), report) : []),
  ];
}

export async function repositoryCommandPlaces(source: FileSource, report: Report): Promise<CommandPlace[]> {
  return [
    ...(await placesIn(source, [".offshoot/commands", ".claude/commands"], "claude", report)),
    ...(await placesIn(source, repositorySkillFolders, "skill", report)),
  ];
}

async function placesIn(
  source: FileSource,
  folders: readonly string[],
  format: CommandPlace["format"],
  report: Report,
) {
  const places: CommandPlace[] = [];
  for (const folder of folders) {
    for (const inner of await (format === "skill" ? namesUnder : markdownUnder)(source, folder, report)) {
      const name = printable(inner.replace(/\.md$/i, "").replaceAll("/", ":").replace(/\s/g, "-")).normalize();
      const path = posix.join(folder, inner, format === "skill" ? skillFile : "");
      places.push({ name: format === "codex" ? `prompts:${name}` : name, source, path, format });
    }
  }
  return places;
}

/** Undefined where there is no file, or one that only a model may use. Throws `bad_input` for a damaged one. */
export async function loadCommand(place: CommandPlace): Promise<LoadedCommand | undefined> {
  const content = await readIn(place.source, place.path);
  if (!content) return undefined;
  const markdown = new (await import("../front-matter.ts")).MarkdownFile(content.bytes, content.name);
  if (markdown.flag("user-invocable") === false) return undefined;
  const body = markdown.body || markdown.text("description");
  if (!body) throw markdown.problem("", "there is no prompt", "Write what the agent should do.");
  if (body.length > maxBodyChars)
    throw markdown.problem("", `the prompt is over ${maxBodyChars.toLocaleString("en-US")} characters`, "Shorten it.");
  const oneLine = (text: string) => clip(printable(text), maxDescriptionChars);
  return {
    ...place,
    content,
    body,
    file: content.name,
    description: oneLine(markdown.text("description") || firstLine(body).replace(/^#+\s*/, "")),
    argumentHint: oneLine(markdown.text("argument-hint")),
    argumentNames: markdown.list("arguments").filter((name) => /^[A-Za-z_]\w*$/.test(name)),
    ignoredKeys: ["disallowed-tools", "hooks", "agent", "model"].filter((key) => markdown.has(key)),
  };
}
