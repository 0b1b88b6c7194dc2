// The commands and flags of `offshoot task`.
import type { Command } from "commander";
import { repeated, wholeNumber, withGateOptions } from "./arguments.ts";
import type { Cli } from "./cli.ts";

const tasks = () => import("./commands/tasks.ts");

const withAgent = (command: Command) =>
  command.option("--agent <name>", "the agent").option("--model <provider/id>", "the model");

export function addTasks(program: Command, cli: Cli): void {
  const task = program
    .command("task")
    .usage("<command>")
    .description("add, start and move the tasks on the board")
    .helpCommand(false)
    .addHelpText("after", "\n<task> is a number or an id. <step> is a step's name, in any case.");

  withAgent(task.command("add <title> [description]"))
    .description("add a task; its description is its agent's first prompt")
    .option("--start", "start an agent on it")
    .option(
      "--repo <path[@base][:branch]>",
      "a checkout, in place of one of this repository; can be repeated",
      repeated,
    )
    .option("--parent <task>", "make it a subtask")
    .option("--blocked-by <task>", "it cannot start until that one is done; can be repeated", repeated)
    .option("--workflow <name>", "in place of the default one")
    .action(async (title, description, options) => (await tasks()).add(cli, { title, description, ...options }));
  task
    .command("list")
    .alias("ls")
    .description("list this repository's tasks")
    .option("--all", "those of every repository")
    .option("--archived", "the archived ones too")
    .action(async (options) => (await tasks()).list(cli, options));
  task
    .command("show <task>")
    .description("print its description, plan, sessions and changes")
    .action(async (given) => (await tasks()).show(cli, given));
  withAgent(task.command("start <task> [prompt]"))
    .description("start a new session on it, which is told what earlier ones did")
    .action(async (given, prompt, options) => (await tasks()).start(cli, given, { prompt, ...options }));
  task
    .command("move <task> <step...>")
    .description("move it to a step, and run that step's automation")
    .option("--position <n>", "its place there, from 1; by default, the last", wholeNumber)
    .action(async (given, words, options) => (await tasks()).move(cli, given, words.join(" "), options));
  withGateOptions(task.command("merge <task>"))
    .description("land the work of all its checkouts, or of none")
    .option("--squash", "as a single commit in each")
    .option("-m, --message <text>", "by default, its title")
    .action(async (given, options) => (await tasks()).merge(cli, given, options));
  task
    .command("archive <task>")
    .description("take it off the board and free its folder; its work is kept")
    .option("--undo", "bring it back")
    .action(async (given, options) => (await tasks()).archive(cli, given, options));
  task
    .command("rm <tasks...>")
    .description("remove them, with their sessions, folders and branches")
    .option("-f, --force", "even if they hold unmerged work")
    .option("--undo", "bring one back, until the next gc")
    .action(async (given, options) => (await import("./commands/remove.ts")).tasks(cli, given, options));
  task
    .command("workflow [name]")
    .description("print a workflow as YAML; by default, the default one")
    .option("--set <file>", "store this file instead: over the workflow of that name, or as a new one")
    .action(async (name, options) => (await import("./commands/workflows.ts")).workflow(cli, name, options));
}
