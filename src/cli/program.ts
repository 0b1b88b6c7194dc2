// Every command and flag. Each command's code is loaded only when it runs, which keeps the start quick.
import { Argument, Command, Option } from "commander";
import { thinkingLevels } from "../models/thinking.ts";
import { version } from "../package.ts";
import {
  type AddCommand,
  amount,
  commandAdder,
  lineRange,
  repeated,
  wholeNumber,
  withChoices,
  withGateOptions,
  withNewSessionOptions,
  withPromptOptions,
  withPullRequestOptions,
  withPushOptions,
  withSessionOptions,
} from "./arguments.ts";
import type { Cli } from "./cli.ts";
import { addTasks } from "./task-program.ts";

const chat = () => import("./chat/chat.ts");
const demo = () => import("./demo/demo.ts");
const runs = () => import("./commands/runs.ts");
const allowed = () => import("./commands/allowed.ts");
const terminal = () => import("./commands/terminal.ts");
const inspect = () => import("./commands/inspect.ts");
const work = () => import("./commands/work.ts");
const pullRequests = () => import("./commands/pull-requests.ts");
const sessions = () => import("./commands/sessions.ts");
const cleanup = () => import("./commands/cleanup.ts");
const explore = () => import("./commands/explore.ts");
const blame = () => import("./commands/blame.ts");
const mcp = () => import("./commands/mcp.ts");
const mcpLogin = () => import("./commands/mcp-login.ts");
const transcripts = () => import("./commands/transcripts.ts");
const setup = () => import("./commands/setup.ts");
const rewind = () => import("./commands/rewind.ts");
const backup = () => import("./commands/backup.ts");
const remove = () => import("./commands/remove.ts");
const serve = () => import("./commands/serve.ts");
const dev = () => import("./commands/dev.ts");
const completion = () => import("./commands/completion.ts");
const worker = () => import("./commands/worker.ts");

export function buildProgram(cli: Cli): Command {
  const program = new Command("offshoot")
    .description(
      "Run coding agents on branches of their own. Resume after any crash; fork or rewind at any message, files included.",
    )
    .version(version)
    .option("--json", "print one JSON value on stdout; progress goes to stderr")
    .helpCommand(false)
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace("[options]", "").trim()}`,
    })
    .configureOutput({ writeErr: () => {} })
    .addHelpText(
      "after",
      "\n<session> is a name or an id, or the start of one. <ref> is an entry's number, id or label.\nStart with 'offshoot demo', which needs no key.",
    )
    .exitOverride();
  const group = (heading: string) => commandAdder(program.commandsGroup(heading), cli);
  addTerminal(group("In your agent's own terminal:"));
  addRunning(group("Run:"));
  addMcp(group("Run:"), cli);
  addExploring(group("Explore:"));
  addLooking(group("Look:"));
  addLanding(group("Land the work:"));
  addTasks(program.commandsGroup("Plan:"), cli);
  addMoving(group("Bring in and take out:"));
  addTidying(group("Tidy up:"));
  addServe(group("Serve:"));
  addSettingUp(group("Set up:"));
  return program;
}

function addTerminal(add: AddCommand): void {
  for (const [name, title] of [
    ["claude", "Claude Code"],
    ["codex", "Codex"],
  ] as const) {
    const open = add(`${name} [args...]`, `run ${title} in a session's folder, and record it`, terminal, name).usage(
      "[options] [-- <args...>]",
    );
    const others = ["session", "continue", "base", "pr", "withChanges", "here"];
    withSessionOptions(open, "open")
      .optionsGroup("To open a fork:")
      .addOption(new Option("--from <session>", "fork this session").conflicts(others))
      .addOption(new Option("--at <ref>", "as of this entry; by default, as of now").conflicts("before"))
      .option("--before <ref>", "as of just before this prompt, which is handed back");
  }
  add("enable <agent>", "record plain claude or codex in this repository", terminal, "enable");
  add("disable <agent>", "stop recording it", terminal, "disable");
  add("record <agent> <key>", "what a hook starts", terminal, "record", { hidden: true });
}

function addRunning(add: AddCommand): void {
  const talk = add("chat", "talk to an agent in the terminal; the default command", chat, "chat");
  withChoices(withSessionOptions(talk, "open"));

  const about =
    "Start a session in a checkout of its own, or send one its next prompt. A prompt of - is read from stdin.";
  const run = add("run <prompt>", about, runs, "run").summary("start a session on its own branch, or prompt one");
  withSessionOptions(run, "prompt").option("--steer", "join the run in progress, instead of queueing behind it");
  run.option("--ignore-blockers", "prompt the session although its task is blocked");
  withPromptOptions(run).option("--no-push", "with --pr, leave the work for you to push");

  withChoices(withNewSessionOptions(add("new", "make a session, with no prompt yet", runs, "create")));

  const resume = add("resume [session]", "continue a run or a race that a crash interrupted", runs, "resume");
  withChoices(resume.option("--events", "print what happens as JSON lines"));

  const fork = add("fork <session> [prompt]", "copy a session, with its files, as of any entry", runs, "fork")
    .addOption(new Option("--at <ref>", "as of this entry; by default, as of now").conflicts("before"))
    .option("--before <ref>", "as of just before this prompt, which is handed back")
    .option("--name <name>", "the fork's name");
  withPromptOptions(fork);

  add("rewind <session>", "take a session and its files back to an entry", rewind, "rewind")
    .addOption(new Option("--to <ref>", "the last entry to keep").conflicts(["before", "undo"]))
    .addOption(new Option("--before <ref>", "go to just before this prompt, which is handed back").conflicts("undo"))
    .option("--undo", "return to how it was before the last rewind")
    .option("--dry-run", "only list what would change")
    .option("--force", "in your own folder, overwrite ignored files and your edits unasked");

  add("stop <session>", "stop its run, as Ctrl-C does", runs, "stop");
  const question = ["--question <id>", "refuse unless this question is still open"] as const;
  add("approve <session>", "allow the call that it waits on", runs, "approve")
    .option(...question)
    .optionsGroup("From now on, in this session, also allow:")
    .addOption(new Option("--always", "calls like it, by the rule that was suggested").conflicts("alwaysTool"))
    .addOption(new Option("--always-prefix <words>", "commands that start with these words").conflicts("always"))
    .addOption(new Option("--always-tool", "every call of its tool").conflicts("alwaysPrefix"));
  add("allowed <session>", 'list its "always allow" rules, or take them back', allowed, "allowed")
    .addOption(new Option("--revoke <rule>", "take back this rule, as it is listed").conflicts("revokeAll"))
    .option("--revoke-all", "take back all of them");
  add("deny <session> [reason]", "refuse the call that it waits on", runs, "deny").option(...question);
  add("answer <session> <text>", "answer the question that it waits on", runs, "answer").option(...question);
  add("compact <session>", "summarise its history for the model", runs, "compact");
}

function addExploring(add: AddCommand): void {
  // The two flags share one list, which keeps the order in which they were given.
  const entrants: { model?: string; agent?: string }[] = [];
  const check = ["--check <command>", "passes by exiting with 0; by default, the config's check"] as const;
  add("race <prompt>", "run several models or agents side by side, and check each", explore, "race")
    .option("--model <provider/id>", "enter this model; can be repeated", (model) => entrants.push({ model }))
    .option("--agent <name|file>", "enter this agent; can be repeated", (agent) => entrants.push({ agent }))
    .setOptionValue("entrants", entrants)
    .option("--count <n>", "give each of them so many tries", wholeNumber)
    .option(...check)
    .option("--merge", "land the winner")
    .option("--name <name>", "the race's name, which its entrants have with a number")
    .optionsGroup("Where they start:")
    .option("--from <session>", "as forks of this session")
    .addOption(new Option("--at <ref>", "as of this entry of it; by default, as of now").conflicts("before"))
    .option("--before <ref>", "as of just before this prompt of it")
    .option("--base <branch>", "as new sessions from this branch, not from HEAD")
    .option("--with-changes", "as new sessions, with your uncommitted work")
    .optionsGroup("For each entrant:")
    .option("--timeout <seconds>", "stop it after so long, run and check together; by default 1800", amount)
    .option("--max-turns <n>", "stop it after so many model calls", wholeNumber)
    .option("--max-cost <usd>", "stop it once it has cost this much", amount)
    .addOption(new Option("--thinking <level>", "how hard the model thinks").choices(thinkingLevels))
    .option("--extension <file>", "load this extension; can be repeated", repeated)
    .option("--no-network", "cut its commands and its check off from the network");
  add("bisect <session>", "find the entry after which a check fails", explore, "bisect")
    .option(...check)
    .option("--timeout <seconds>", "count a check that takes longer as failed; by default 1800", amount);
}

function addLooking(add: AddCommand): void {
  add("list", "list this repository's sessions", inspect, "list")
    .alias("ls")
    .option("--all", "those of every repository");
  add("show <session>", "print its entries, and the files that each changed", inspect, "show")
    .option("--at <ref>", "as it led up to this entry, which a rewind may have left behind")
    .option("--full", "leave nothing out");
  add("tree [session]", "draw forks and rewinds", inspect, "tree");
  add("search <text...>", "find words in prompts, replies, calls and output", inspect, "search")
    .option("--all", "in every repository")
    .option("--limit <n>", "show at most so many", wholeNumber, 50);
  add("diff <session> [other]", "show its work, or what turns it into another", work, "diff")
    .option("--at <ref>", "take the first session as of this entry")
    .option("--stat", "only count the lines");
  add("blame <file>", "show the prompt and the step that wrote each line", blame, "blame")
    .option("-L <from,to>", "only these lines; 40,+5 is five from line 40", lineRange)
    .option("-s, --session <session>", "the file as that session has it")
    .addOption(new Option("--format <format>", "print an Agent Trace record").choices(["agent-trace"]));
  add("path <session>", "print its folder", sessions, "path");
  add("exec <session> <command...>", "run a command of yours in its folder", sessions, "exec").usage(
    "<session> -- <command...>",
  );
  add("dev <session...>", "run the project's server in each, until Ctrl-C", dev, "dev").option(
    "--timeout <seconds>",
    "give each so long to start listening; by default 30",
    amount,
  );
}

function addLanding(add: AddCommand): void {
  const message = ["-m, --message <text>", "by default, from its prompt and the changed files"] as const;
  withGateOptions(add("commit <session>", "commit its work to its branch", work, "commit"))
    .option(...message)
    .option("-e, --edit", "have the model draft the message, and open it in git's editor");
  withGateOptions(add("merge <session>", "land its work on the branch that it started from", work, "merge"))
    .option("--into <branch>", "land it on this branch instead")
    .option("--squash", "as a single commit")
    .option("--no-commit", "only stage it in your checkout")
    .option(...message)
    .option("-e, --edit", "with --squash, have the model draft the message, and edit it");
  withGateOptions(add("sync <session>", "merge the branch that it started from into it", work, "sync"))
    .option("--from <branch>", "merge this branch instead; one such as origin/main is fetched")
    .option("-m, --message <text>", "for its uncommitted work; by default, from its prompt and the changed files");
  withPushOptions(add("push <session>", "commit its work, and push it", pullRequests, "push"));
  withPullRequestOptions(add("pr <session>", "push it, and open or update its pull request", pullRequests, "pr"));
  add("resolve <session> <path...>", "settle its conflicts by taking one side", work, "resolve").addOption(
    new Option("--take <side>", "whose version to keep").choices(["session", "base"]).makeOptionMandatory(),
  );
}

function addMoving(add: AddCommand): void {
  const about =
    "Make a session of a transcript of pi, Claude Code, Codex or OpenCode, or of an export. With no file, pick from those found for this folder.";
  add("import [file]", about, transcripts, "importFile")
    .summary("make a session of a transcript or an export")
    .option("--list", "only list the transcripts found for this folder")
    .option("--name <name>", "its name")
    .option("--model <provider/id>", "the model to continue with")
    .option("--agent <name|file>", "the agent to continue with")
    .option("--here", "work in the current folder itself, git or not");
  add("export <session>", "write it to one file, with its checkpoints and commits", transcripts, "exportFile")
    .option("-o, --output <file>", "by default NAME.offshoot, or stdout for Markdown")
    .addOption(new Option("--format <format>", "by default, markdown for a .md file").choices(["offshoot", "markdown"]))
    .option("--keep-secrets", "do not replace secrets, or refuse over one in a file");
  add("backup <file>", "copy the whole store, even while it is in use", backup, "backup");
}

function addTidying(add: AddCommand): void {
  add("label <session> <ref> <text>", "give an entry a name", sessions, "label");
  add("rename <session> <name>", "rename it and its branch", sessions, "rename");
  add("archive <session>", "free its folder; it can still be continued", cleanup, "archive").option(
    "--force",
    "even if that loses data that checkpoints skip",
  );
  add("gc", "erase what was removed, and free all idle folders", cleanup, "gc")
    .option("--older-than <days>", "only sessions removed or unused for so long", amount)
    .option("--dry-run", "say what would be freed, and change nothing");
  add("rm <sessions...>", "remove them, their folders and their branches", remove, "sessions")
    .option("-f, --force", "even if they hold unmerged work")
    .option("--undo", "bring one back, until the next gc")
    .option("--name <name>", "with --undo, under this name");
}

function addServe(add: AddCommand): void {
  add("serve", "serve the board and the HTTP API", serve, "serve")
    .option("--port <n>", "listen on this port; 0 picks a free one", "7410")
    .option("--host <address>", "listen on this address, not on loopback")
    .option("--allow-host <name>", "answer to this name too; can be repeated", repeated)
    .option("--agents <folder>", "offer the agents in this folder too; can be repeated", repeated)
    .option("--max-runs <n>", "run so many sessions at once, and queue the rest; by default 256", wholeNumber)
    .option("--grace <seconds>", "on SIGTERM, let steps finish for so long; by default they are cut short", amount);
  add("worker", "advance the runs that go to Temporal", worker, "worker")
    .option("--concurrency <n>", "advance so many sessions at once; by default 100", wholeNumber)
    .option("--grace <seconds>", "on SIGTERM, let steps finish for so long; by default 25", amount);
}

function addMcp(add: AddCommand, cli: Cli): void {
  const server = add("mcp", "give an MCP client's agent a branch of its own", mcp, "serve")
    .option("--allow-merge", "let the agent land its own work")
    .option("--base <branch>", "start new sessions from this branch, not from HEAD")
    .option("--extension <file>", "load this extension too; can be repeated", repeated)
    .option("--no-network", "cut commands off from the network")
    .option("--dir <folder>", "act as if started from this folder");
  server
    .command("config <client>")
    .description("print the set-up for claude-code, codex, cursor or vscode")
    .action(async (client) => (await mcp()).config(cli, client, server.opts()));
  const addBelow = commandAdder(server, cli);
  addBelow("login <server>", "sign in to a remote server that agents use, by its name or address", mcpLogin, "login")
    .option("--scope <scopes>", "ask for these, beside any that you have granted")
    .option("--client-id <id>", "use a client that you have registered")
    .option("--port <n>", "the port of that client's redirect, http://127.0.0.1:PORT/callback", wholeNumber);
  addBelow("logout <server>", "sign out of one, and delete its tokens", mcpLogin, "logout");
}

function addSettingUp(add: AddCommand): void {
  add("demo", "see it all work, with no key and no network", demo, "demo");
  add("doctor", "check git, keys, the store and confinement", setup, "doctor")
    .option("--verify", "also read the whole store: chains, blobs and pins")
    .option("--live", "also send the model one small request, with a tool")
    .option("--model <provider/id>", "check this model, and not the default one");
  add("agents", "list the agents that can be used here", setup, "agents");
  add("trust", "use this repository's settings and servers", setup, "trust").option("--revoke", "stop using them");
  const shell = () => new Argument("<shell>").choices(["bash", "zsh", "fish"]);
  add("completion", "print the completion script for bash, zsh or fish", completion, "script").addArgument(shell());
  add("complete", "what that script calls", completion, "complete", { hidden: true })
    .addArgument(shell())
    .argument("[words...]");
}
