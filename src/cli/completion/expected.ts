// What may come next on a command line. It is read from the program's own commands, so it cannot drift from them.
import type { Argument, Command, Option } from "commander";

export interface Candidate {
  readonly word: string;
  readonly about?: string;
}

export type Named = "sessions" | "tasks" | "steps" | "workflows" | "branches";

export interface Expected {
  readonly what: readonly Candidate[] | Named | "files" | "folders";
  /** The part of the word that comes before its value, as `--session=` does. */
  readonly lead?: string;
}

/** What each placeholder in the usage lines stands for. */
const placeholders: Readonly<Record<string, Expected["what"]>> = {
  session: "sessions",
  sessions: "sessions",
  other: "sessions",
  task: "tasks",
  tasks: "tasks",
  step: "steps",
  workflow: "workflows",
  branch: "branches",
  agent: [{ word: "claude" }, { word: "codex" }],
  file: "files",
  "name|file": "files",
  path: "files",
  command: "files",
  args: "files",
  folder: "folders",
  "path[@base][:branch]": "folders",
};

/** `before` are the whole words after the program's name, and `current` is the one being typed. */
export function expectedAfter(program: Command, before: readonly string[], current: string): Expected {
  // Flags with no command before them are the chat's.
  const [first = ""] = before;
  const isChat = first.startsWith("-") && first !== "--json";
  let command = (isChat && program.commands.find((each) => each.name() === "chat")) || program;
  let awaiting: Option | undefined;
  let [position, isPastOptions] = [0, false];
  for (const word of before) {
    const inner = position === 0 && command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
    if (awaiting) awaiting = undefined;
    else if (word === "--" && !isPastOptions) isPastOptions = true;
    else if (/^-./.test(word) && !isPastOptions) awaiting = optionWithValue(command, word);
    else if (inner) command = inner;
    else position++;
  }

  if (awaiting) return { what: valuesOfOption(awaiting) };
  if (current.startsWith("-") && !isPastOptions) {
    const [lead, flag = ""] = /^(--[^=]+)=/.exec(current) ?? [];
    if (!lead) return { what: flagsOf(command) };
    const option = optionWithValue(command, flag);
    return { what: option ? valuesOfOption(option) : [], lead };
  }
  const help = command.createHelp();
  const inner = position === 0 ? help.visibleCommands(command) : [];
  if (inner.length > 0)
    return { what: inner.map((each) => ({ word: each.name(), about: help.subcommandDescription(each) })) };
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  return { what: argument ? valuesOf(argument, argument.name()) : [] };
}

function optionsOf(command: Command): Option[] {
  const help = Object.assign(command.createHelp(), { showGlobalOptions: true });
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

const flagsOf = (command: Command): Candidate[] =>
  optionsOf(command).flatMap(({ long, description }) => (long ? { word: long, about: description } : []));

const optionWithValue = (command: Command, flag: string): Option | undefined =>
  optionsOf(command).find(({ short, long, required }) => required && (short === flag || long === flag));

const valuesOfOption = (option: Option) => valuesOf(option, /<(.*?)(?:\.\.\.)?>/.exec(option.flags)?.[1] ?? "");

const valuesOf = ({ argChoices }: Argument | Option, placeholder: string): Expected["what"] =>
  argChoices?.map((word) => ({ word })) ?? placeholders[placeholder] ?? [];
