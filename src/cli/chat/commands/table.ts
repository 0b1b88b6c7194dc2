import { badInput } from "../../../core/errors.ts";
import { helpRows } from "../draw/reports.ts";
import type { CommandName } from "../input/composer.ts";
import type { ChatContext, Command, CommandContext } from "./context.ts";
import { clear, compact, fork, rewind, tree } from "./history.ts";
import { hiddenPrefix, loadMarkdownCommands, sendMarkdownCommand } from "./markdown.ts";
import { pullRequest, push } from "./pull-requests.ts";
import { allowed, changeAgent, changeModel, changeThinking } from "./settings.ts";
import { reload, resume, startNew } from "./switch.ts";
import { commit, diff, merge, sync } from "./work.ts";

const builtIn: readonly (Command & CommandName)[] = [
  { name: "new", description: "start a new session", run: startNew },
  { name: "resume", takes: "SESSION", description: "go to another session", run: resume },
  { name: "fork", takes: "STEP", description: "branch off at any step, files too", run: fork },
  { name: "rewind", takes: "STEP", description: "go back to any step, files too", run: rewind },
  { name: "tree", description: "draw this session's forks and rewinds", anyTime: true, run: tree },
  { name: "diff", description: "show the unmerged work", anyTime: true, run: diff },
  { name: "commit", takes: "MESSAGE", description: "commit the work to its branch", canStop: true, run: commit },
  { name: "sync", takes: "BRANCH", description: "merge the base branch into the work", canStop: true, run: sync },
  { name: "merge", takes: "MESSAGE", description: "land the work on its base branch", canStop: true, run: merge },
  { name: "push", description: "commit the work, and push it", canStop: true, run: push },
  {
    name: "pr",
    takes: "TEXT",
    description: "open a pull request; /pr status, /pr feedback",
    canStop: true,
    run: pullRequest,
  },
  { name: "model", takes: "MODEL", description: "change the model", canStop: true, run: changeModel },
  { name: "agent", takes: "NAME", description: "change the agent", run: changeAgent },
  { name: "thinking", takes: "LEVEL", description: "set how hard the model thinks", run: changeThinking },
  { name: "allowed", description: "list or revoke what is always allowed", anyTime: true, run: allowed },
  { name: "compact", description: "summarise the conversation for the model", canStop: true, run: compact },
  { name: "clear", description: "start afresh, with the same files", run: clear },
  { name: "reload", description: "load the extensions again", run: reload },
  { name: "help", description: "list commands and keys", anyTime: true, run: help },
  { name: "quit", description: "leave the chat", anyTime: true, run: (context) => context.quit() },
];

/** A built-in command hides an extension's of the same name. One from a file gets another name instead. */
export function commandsOf({ host, markdown }: ChatContext): CommandName[] {
  const inCode = [...builtIn, ...host.commands.filter(({ name }) => !builtIn.some((each) => each.name === name))];
  const isTaken = (name: string) => name === "exit" || inCode.some((each) => each.name === name);
  return [
    ...inCode,
    ...markdown.commands.map((each) => (isTaken(each.name) ? { ...each, name: hiddenPrefix + each.name } : each)),
  ];
}

/** An unknown name gives a command that fails, so that what was typed is kept as for any other failure. */
export function commandNamed(name: string): Command {
  const run: Command["run"] = async (context, args) => {
    const { host } = context;
    if (host.commands.some((each) => each.name === name)) await host.session.prompt(`/${name} ${args}`);
    else if (!(await sendMarkdownCommand(context, name, args))) {
      const hint = "/help lists them. To send this as a message, put a space before it.";
      throw badInput(`There is no command /${name}.`, hint);
    }
  };
  return builtIn.find((command) => command.name === name) ?? { takes: "ARGUMENTS", anyTime: true, run };
}

async function help(context: CommandContext): Promise<void> {
  await loadMarkdownCommands(context);
  context.print(helpRows(builtIn, commandsOf(context).slice(builtIn.length)));
}
