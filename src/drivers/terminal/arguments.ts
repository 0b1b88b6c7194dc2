// The arguments with which an agent is started: the user's own, with hooks and a conversation added.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { badInput, orUndefined } from "../../core/errors.ts";
import { isObject, tryParseJson } from "../../core/text/json.ts";
import { decodeText } from "../../core/text/text.ts";
import type { HookedAgent } from "../hooks/agents.ts";
import { type HookGroup, withHooks } from "../hooks/config.ts";

export interface LaunchPlan {
  readonly hooks: Readonly<Record<string, readonly HookGroup[]>>;
  /** The conversation to resume, or the id to give a new one. */
  readonly conversation: { readonly id: string; readonly isNew: boolean } | undefined;
  /** A file that only the user can read, for settings. */
  readonly settingsFile: string;
  readonly cwd: string;
}

interface CommandLine {
  /** Whether the arguments themselves say which conversation to open, or that none is. */
  choosesConversation(args: readonly string[]): boolean;
  /** The arguments without those that chose it. */
  withoutConversation(args: readonly string[]): string[];
  add(args: readonly string[], plan: LaunchPlan): string[];
}

/** What comes after `--` is a prompt, whatever it looks like. */
const optionsIn = (args: readonly string[]) => (args.includes("--") ? args.slice(0, args.indexOf("--")) : args);

/** Takes out each flag that matches, with its value. */
function without(args: readonly string[], flags: RegExp, { takeValue }: { takeValue: boolean }) {
  const [rest, values, count] = [[] as string[], [] as string[], optionsIn(args).length];
  for (let index = 0; index < args.length; index++) {
    const [arg = "", next = "-"] = args.slice(index);
    const [name = "", value] = arg.split(/=(.*)/s);
    if (index >= count || !flags.test(name)) rest.push(arg);
    else if (value !== undefined) values.push(value);
    else if (takeValue && !next.startsWith("-")) values.push(args[++index] ?? "");
  }
  return { rest, values };
}

const claudeChoosers = /^(?:-r|--resume|--session-id|--from-pr|--teleport)$/;
const claudeSwitches = /^(?:-c|--continue|--fork-session)$/;

const claude: CommandLine = {
  choosesConversation: (args) => claude.withoutConversation(args).length < args.length,
  withoutConversation: (args) =>
    without(without(args, claudeChoosers, { takeValue: true }).rest, claudeSwitches, { takeValue: false }).rest,

  add(args, { hooks, conversation, settingsFile, cwd }) {
    // Claude Code takes only one --settings, so the user's are merged with ours.
    const { rest, values } = without(args, /^--settings$/, { takeValue: true });
    writeFileSync(settingsFile, JSON.stringify(withHooks(settingsIn(values.at(-1), cwd), hooks)), { mode: 0o600 });
    const opening = conversation ? [conversation.isNew ? "--session-id" : "--resume", conversation.id] : [];
    return ["--settings", settingsFile, ...opening, ...rest];
  },
};

function settingsIn(given: string | undefined, cwd: string): Record<string, unknown> {
  if (given === undefined) return {};
  const text = given.trim().startsWith("{") ? given : orUndefined(() => decodeText(readFileSync(resolve(cwd, given))));
  const settings = tryParseJson(text);
  if (isObject(settings)) return settings;
  const problem = text === undefined ? `there is no file ${resolve(cwd, given)}` : "they are not a JSON object";
  throw badInput(`The --settings for Claude Code cannot be read: ${problem}.`, "Fix them, or leave them out.");
}

/** Codex's commands, apart from `exec`, with which a conversation can be resumed. */
const codexCommands =
  /^(?:resume|fork|review|agents|login|logout|mcp|plugin|app-server|completion|update|doctor|sandbox|debug|features|help)$/;
/** The options whose value could be taken for a command. */
const codexValues = /^(?:-[mpC]|--(?:model|profile|cd|add-dir|enable|disable))$/;

const codexCommandAt = (args: readonly string[], commands: RegExp) =>
  optionsIn(args).findIndex((arg, index) => commands.test(arg) && !codexValues.test(args[index - 1] ?? ""));

const codex: CommandLine = {
  choosesConversation: (args) => codexCommandAt(args, codexCommands) >= 0,

  withoutConversation(args) {
    const at = codexCommandAt(args, /^(?:resume|fork)$/);
    const rest = at < 0 ? args : args.toSpliced(at, /^-/.test(args[at + 1] ?? "-") ? 1 : 2);
    // One -i takes every word up to the next option.
    let isImage = false;
    return without(rest, /^--(?:last|all)$/, { takeValue: false }).rest.filter((arg) => {
      if (arg.startsWith("-")) isImage = /^(?:-i|--image)/.test(arg);
      return !isImage;
    });
  },

  add(args, { hooks, conversation }) {
    // The last -c for a key replaces the others, so ours must repeat the user's hooks.
    const given = without(args, /^(?:-c|--config)$/, { takeValue: true }).values;
    const config = Object.entries(hooks).flatMap(([event, groups]) => {
      const list = new RegExp(`^hooks\\.${event}\\s*=\\s*\\[(.*?),?\\s*\\]\\s*$`, "s");
      const theirs = given.flatMap((value) => list.exec(value)?.[1]?.trim() ?? []).at(-1);
      return ["-c", `hooks.${event}=[${[theirs, ...groups.map(tomlOf)].filter(Boolean).join(",")}]`];
    });
    const resume = conversation && !conversation.isNew ? ["resume", conversation.id] : [];
    // Codex keeps only the -c options of its last command, and `exec` takes some options only before `resume`.
    if (codexCommandAt(args, /^(?:exec|e)$/) < 0)
      return [...resume, ...optionsIn(args), ...config, ...args.slice(optionsIn(args).length)];
    return [...optionsIn(args), ...config, ...resume, ...args.slice(optionsIn(args).length)];
  },
};

/** A value as inline TOML, whose strings are written as JSON's are. */
function tomlOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(tomlOf).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([key, inner]) => `${key}=${tomlOf(inner)}`)
    .join(",")}}`;
}

export const commandLineOf = ({ name }: HookedAgent): CommandLine => ({ claude, codex })[name];

/** `codex exec` refuses a transcript that names another provider than these arguments may, and takes one that names none. */
export const choosesCodexProvider = (args: readonly string[]): boolean =>
  codexCommandAt(args, /^(?:exec|e)$/) >= 0 &&
  optionsIn(args).some((arg) => /^(?:-p|--profile|--oss$)|\bmodel_provider\s*=/.test(arg));
