// What may come next on a command line. It is read from the program's own commands, so it cannot drift from them.
import type { Argument, Command, Option } from "commander";

export interface Candidate {
  readonly word: string;
  readonly about?: string;
}

export type Named =
  "sessions" | "tasks" | "steps" | "workflows" | "branches" | "models" | "agents" | "entries" | "prompts";

export interface Expected {
  readonly what: readonly Candidate[] | Named | "files" | "folders";
  /** The part of the word that comes before its value, as `--session=` does. */
  readonly lead?: string;
  /** The session that the line has named so far. */
  readonly session?: string;
}

/** What each placeholder in the usage lines stands for, and each option whose placeholder says too little. */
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
  "provider/id": "models",
  ref: "entries",
  "--before": "prompts",
  "--agent": "agents",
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
  let session: string | undefined;
  let [position, isPastOptions] = [0, false];
  for (const word of before.flatMap((each) => /^(--[^=]+)=(.*)/s.exec(each)?.slice(1) ?? each)) {
    const inner = position === 0 && command.commands.find((each) => [each.name(), ...each.aliases()].includes(word));
    const value = awaiting ? valuesOfOption(awaiting) : !/^-./.test(word) && valuesAt(command, position);
    if (value === "sessions") session ??= word;
    if (awaiting) awaiting = undefined;
    else if (word === "--" && !isPastOptions) isPastOptions = true;
    else if (/^-./.test(word) && !isPastOptions) awaiting = optionWithValue(command, word);
    else if (inner) command = inner;
    else position++;
  }

  const expecting = (what: Expected["what"], lead = ""): Expected => {
    const isAgentFile = what === "agents" && /^[.~]|\//.test(current.slice(lead.length));
    return { what: isAgentFile ? "files" : what, lead, session };
  };
  if (awaiting) return expecting(valuesOfOption(awaiting));
  if (current.startsWith("-") && !isPastOptions) {
    const [lead, flag = ""] = /^(--[^=]+)=/.exec(current) ?? [];
    if (!lead) return expecting(flagsOf(command));
    const option = optionWithValue(command, flag);
    return expecting(option ? valuesOfOption(option) : [], lead);
  }
  return expecting(valuesAt(command, position));
}

/** What the word at this place among a command's arguments may be. */
function valuesAt(command: Command, position: number): Expected["what"] {
  const help = command.createHelp();
  const inner = position === 0 ? help.visibleCommands(command) : [];
  if (inner.length > 0) return inner.map((each) => ({ word: each.name(), about: help.subcommandDescription(each) }));
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[position] ?? (last?.variadic ? last : undefined);
  return argument ? valuesOf(argument, argument.name()) : [];
}

function optionsOf(command: Command): Option[] {
  const help = Object.assign(command.createHelp(), { showGlobalOptions: true });
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

const flagsOf = (command: Command): Candidate[] =>
  optionsOf(command).flatMap(({ long, description }) => (long ? { word: long, about: description } : []));

const optionWithValue = (command: Command, flag: string): Option | undefined =>
  optionsOf(command).find(({ short, long, required }) => required && (short === flag || long === flag));

const valuesOfOption = (option: Option) =>
  placeholders[option.long ?? ""] ?? valuesOf(option, /<(.*?)(?:\.\.\.)?>/.exec(option.flags)?.[1] ?? "");

const valuesOf = ({ argChoices }: Argument | Option, placeholder: string): Expected["what"] =>
  argChoices?.map((word) => ({ word })) ?? placeholders[placeholder] ?? [];
