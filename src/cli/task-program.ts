// The commands and flags of `offshoot task`.
import type { Command } from "commander";
import { commandAdder, repeated, wholeNumber, withGateOptions, withPullRequestOptions } from "./arguments.ts";
import type { Cli } from "./cli.ts";

const tasks = () => import("./commands/tasks.ts");
const pullRequests = () => import("./commands/pull-requests.ts");
const remove = () => import("./commands/remove.ts");
const workflows = () => import("./commands/workflows.ts");

const withAgent = (command: Command) =>
  command.option("--agent <name>", "the agent").option("--model <provider/id>", "the model");

export function addTasks(program: Command, cli: Cli): void {
  const task = program
    .command("task")
    .usage("<command>")
    .description("add, start and move the tasks on the board")
    .helpCommand(false)
    .addHelpText("after", "\n<task> is a number or an id. <step> is a step's name, in any case.");
  const add = commandAdder(task, cli);

  withAgent(add("add <title> [description]", "add a task; its description is its agent's first prompt", tasks, "add"))
    .option("--start", "start an agent on it")
    .option(
      "--repo <path[@base][:branch]>",
      "a checkout, in place of one of this repository; can be repeated",
      repeated,
    )
    .option("--parent <task>", "make it a subtask")
    .option("--blocked-by <task>", "it cannot start until that one is done; can be repeated", repeated)
    .option("--workflow <workflow>", "in place of the default one");
  add("list", "list this repository's tasks", tasks, "list")
    .alias("ls")
    .option("--all", "those of every repository")
    .option("--archived", "the archived ones too");
  add("show <task>", "print its description, plan, sessions and changes", tasks, "show");
  withAgent(
    add("start <task> [prompt]", "start a new session on it, which is told what earlier ones did", tasks, "start"),
  );
  add("move <task> <step...>", "move it to a step, and run that step's automation", tasks, "move").option(
    "--position <n>",
    "its place there, from 1; by default, the last",
    wholeNumber,
  );
  withGateOptions(add("merge <task>", "land the work of all its checkouts, or of none", tasks, "merge"))
    .option("--squash", "as a single commit in each")
    .option("-m, --message <text>", "by default, from its title and the changed files")
    .option("-e, --edit", "with --squash, have the model draft the message, and edit it");
  withPullRequestOptions(
    add("pr <task>", "open or update a pull request in each of its repositories", pullRequests, "taskPr"),
  );
  add("archive <task>", "take it off the board and free its folder; its work is kept", tasks, "archive").option(
    "--undo",
    "bring it back",
  );
  add("rm <tasks...>", "remove them, with their sessions, folders and branches", remove, "tasks")
    .option("-f, --force", "even if they hold unmerged work")
    .option("--undo", "bring one back, until the next gc");
  add("workflow [workflow]", "print a workflow as YAML; by default, the default one", workflows, "workflow").option(
    "--set <file>",
    "store this file instead: over the workflow of that name, or as a new one",
  );
}
