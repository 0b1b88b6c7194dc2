// Every command and flag. Each command's code is loaded only when it runs, which keeps the start quick.

import { Command, Option } from "commander";
import { thinkingLevels } from "../models/thinking.ts";
import { version } from "../package.ts";
import {
  amount,
  repeated,
  wholeNumber,
  withChoices,
  withGateOptions,
  withPromptOptions,
  withSessionOptions,
} from "./arguments.ts";
import type { Cli } from "./cli.ts";
import { addTasks } from "./task-program.ts";

const runs = () => import("./commands/runs.ts");
const inspect = () => import("./commands/inspect.ts");
const work = () => import("./commands/work.ts");
const sessions = () => import("./commands/sessions.ts");
const cleanup = () => import("./commands/cleanup.ts");
const explore = () => import("./commands/explore.ts");
const mcp = () => import("./commands/mcp.ts");
const transcripts = () => import("./commands/transcripts.ts");
const setup = () => import("./commands/setup.ts");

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
  addRunning(program.commandsGroup("Run:"), cli);
  addMcp(program, cli);
  addExploring(program.commandsGroup("Explore:"), cli);
  addLooking(program.commandsGroup("Look:"), cli);
  addLanding(program.commandsGroup("Land the work:"), cli);
  addTasks(program.commandsGroup("Plan:"), cli);
  addMoving(program.commandsGroup("Bring in and take out:"), cli);
  addTidying(program.commandsGroup("Tidy up:"), cli);
  addServe(program.commandsGroup("Serve:"), cli);
  addSettingUp(program.commandsGroup("Set up:"), cli);
  return program;
}

function addRunning(program: Command, cli: Cli): void {
  const chat = program.command("chat").description("talk to an agent in the terminal; the default command");
  withChoices(withSessionOptions(chat, "open")).action(async ({ extension, ...options }) =>
    (await import("./chat/chat.ts")).chat(cli, { ...options, extension: extension || undefined }),
  );

  const run = program
    .command("run <prompt>")
    .summary("start a session on its own branch, or prompt one")
    .description(
      "Start a session in a checkout of its own, or send one its next prompt. A prompt of - is read from stdin.",
    );
  withSessionOptions(run, "prompt").option("--steer", "join the run in progress, instead of queueing behind it");
  withPromptOptions(run).action(async (prompt, options) => (await runs()).run(cli, prompt, options));

  withChoices(
    program
      .command("resume [session]")
      .description("go on with a run or a race that a crash interrupted")
      .option("--events", "print what happens as JSON lines"),
  ).action(async (session, options) => (await runs()).resume(cli, session, options));

  withPromptOptions(
    program
      .command("fork <session> [prompt]")
      .description("copy a session, with its files, as of any entry")
      .addOption(new Option("--at <ref>", "as of this entry; by default, as of now").conflicts("before"))
      .option("--before <ref>", "as of just before this prompt, which is handed back")
      .option("--name <name>", "the fork's name"),
  ).action(async (session, prompt, options) => (await runs()).fork(cli, session, prompt, options));

  program
    .command("rewind <session>")
    .description("take a session and its files back to an entry")
    .addOption(new Option("--to <ref>", "the last entry to keep").conflicts(["before", "undo"]))
    .addOption(new Option("--before <ref>", "go to just before this prompt, which is handed back").conflicts("undo"))
    .option("--undo", "return to how it was before the last rewind")
    .option("--dry-run", "only list what would change")
    .option("--force", "in your own folder, overwrite ignored files and your edits unasked")
    .action(async (session, options) => (await import("./commands/rewind.ts")).rewind(cli, session, options));

  program
    .command("stop <session>")
    .description("stop its run, as Ctrl-C does")
    .action(async (session) => (await runs()).stop(cli, session));
  program
    .command("approve <session>")
    .description("allow the call that it waits on")
    .action(async (session) => (await runs()).answer(cli, session, { kind: "approve" }));
  program
    .command("deny <session> [reason]")
    .description("refuse the call that it waits on")
    .action(async (session, text) => (await runs()).answer(cli, session, { kind: "deny", text }));
  program
    .command("answer <session> <text>")
    .description("answer the question that it waits on")
    .action(async (session, text) => (await runs()).answer(cli, session, { kind: "answer", text }));
  program
    .command("compact <session>")
    .description("summarise its history for the model")
    .action(async (session) => (await runs()).compact(cli, session));
}

function addExploring(program: Command, cli: Cli): void {
  // The two flags share one list, which keeps the order in which they were given.
  const entrants: { model?: string; agent?: string }[] = [];
  const check = ["--check <command>", "passes by exiting with 0; by default, the config's check"] as const;
  program
    .command("race <prompt>")
    .description("run several models or agents side by side, and check each")
    .option("--model <provider/id>", "enter this model; can be repeated", (model) => entrants.push({ model }))
    .option("--agent <name|file>", "enter this agent; can be repeated", (agent) => entrants.push({ agent }))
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
    .option("--no-network", "cut its commands and its check off from the network")
    .action(async (prompt, options) => (await explore()).race(cli, prompt, entrants, options));
  program
    .command("bisect <session>")
    .description("find the entry after which a check fails")
    .option(...check)
    .option("--timeout <seconds>", "count a check that takes longer as failed; by default 1800", amount)
    .action(async (session, options) => (await explore()).bisect(cli, session, options));
}

function addLooking(program: Command, cli: Cli): void {
  program
    .command("list")
    .alias("ls")
    .description("list this repository's sessions")
    .option("--all", "those of every repository")
    .action(async (options) => (await inspect()).list(cli, options));
  program
    .command("show <session>")
    .description("print its entries, and the files that each changed")
    .option("--at <ref>", "as it led up to this entry, which a rewind may have left behind")
    .option("--full", "leave nothing out")
    .action(async (session, options) => (await inspect()).show(cli, session, options));
  program
    .command("tree [session]")
    .description("draw forks and rewinds")
    .action(async (session) => (await inspect()).tree(cli, session));
  program
    .command("search <text...>")
    .description("find words in prompts, replies, calls and output")
    .option("--all", "in every repository")
    .option("--limit <n>", "show at most so many", wholeNumber, 50)
    .action(async (words, options) => (await inspect()).search(cli, words.join(" "), options));
  program
    .command("diff <session> [other]")
    .description("show its work, or what turns it into another")
    .option("--at <ref>", "take the first session as of this entry")
    .option("--stat", "only count the lines")
    .action(async (session, other, options) => (await work()).diff(cli, session, other, options));
  program
    .command("path <session>")
    .description("print its folder")
    .action(async (session) => (await sessions()).path(cli, session));
  program
    .command("exec <session> <command...>")
    .usage("<session> -- <command...>")
    .description("run a command of yours in its folder")
    .action(async (session, command) => (await sessions()).exec(cli, session, command));
}

function addLanding(program: Command, cli: Cli): void {
  withGateOptions(program.command("commit <session>"))
    .description("commit its work to its branch")
    .option("-m, --message <text>", "by default, the first line of its prompt")
    .action(async (session, options) => (await work()).commit(cli, session, options));
  withGateOptions(program.command("merge <session>"))
    .description("land its work on the branch that it started from")
    .option("--into <branch>", "land it on this branch instead")
    .option("--squash", "as a single commit")
    .option("--no-commit", "only stage it in your checkout")
    .option("-m, --message <text>", "by default, the first line of its prompt")
    .action(async (session, options) => (await work()).merge(cli, session, options));
  withGateOptions(program.command("sync <session>"))
    .description("merge the branch that it started from into it")
    .option("--from <branch>", "merge this branch instead")
    .option("-m, --message <text>", "for its uncommitted work; by default, the first line of its prompt")
    .action(async (session, options) => (await work()).sync(cli, session, options));
  program
    .command("resolve <session> <path...>")
    .description("settle its conflicts by taking one side")
    .addOption(new Option("--take <side>", "whose version to keep").choices(["session", "base"]).makeOptionMandatory())
    .action(async (session, paths, { take }) => (await work()).resolve(cli, session, { paths, take }));
}

function addMoving(program: Command, cli: Cli): void {
  program
    .command("import [file]")
    .summary("make a session of a transcript or an export")
    .description(
      "Make a session of a transcript of pi, Claude Code, Codex or OpenCode, or of an export. With no file, pick from those found for this folder.",
    )
    .option("--list", "only list the transcripts found for this folder")
    .option("--name <name>", "its name")
    .option("--model <provider/id>", "the model to go on with")
    .option("--agent <name|file>", "the agent to go on with")
    .option("--here", "work in the current folder itself, git or not")
    .action(async (file, options) => (await transcripts()).importFile(cli, file, options));
  program
    .command("export <session>")
    .description("write it to one file, with its checkpoints and commits")
    .option("-o, --output <file>", "by default NAME.offshoot, or stdout for Markdown")
    .addOption(new Option("--format <format>", "by default, markdown for a .md file").choices(["offshoot", "markdown"]))
    .option("--keep-secrets", "do not replace secrets, or refuse over one in a file")
    .action(async (session, options) => (await transcripts()).exportFile(cli, session, options));
  program
    .command("backup <file>")
    .description("copy the whole store, even while it is in use")
    .action(async (file) => (await import("./commands/backup.ts")).backup(cli, file));
}

function addTidying(program: Command, cli: Cli): void {
  program
    .command("label <session> <ref> <text>")
    .description("give an entry a name")
    .action(async (session, ref, text) => (await sessions()).label(cli, session, ref, text));
  program
    .command("rename <session> <name>")
    .description("rename it and its branch")
    .action(async (session, name) => (await sessions()).rename(cli, session, name));
  program
    .command("archive <session>")
    .description("free its folder; it can still be continued")
    .option("--force", "even if that loses data that checkpoints skip")
    .action(async (session, options) => (await cleanup()).archive(cli, session, options));
  program
    .command("gc")
    .description("erase what was removed, and free all idle folders")
    .option("--older-than <days>", "only sessions removed or unused for so long", amount)
    .option("--dry-run", "say what would be freed, and change nothing")
    .action(async (options) => (await cleanup()).gc(cli, options));
  program
    .command("rm <sessions...>")
    .description("remove them, their folders and their branches")
    .option("-f, --force", "even if they hold unmerged work")
    .option("--undo", "bring one back, until the next gc")
    .option("--name <name>", "with --undo, under this name")
    .action(async (names, options) => (await import("./commands/remove.ts")).sessions(cli, names, options));
}

function addServe(program: Command, cli: Cli): void {
  program
    .command("serve")
    .description("serve the board and the HTTP API")
    .option("--port <n>", "listen on this port; 0 picks a free one", "7410")
    .option("--host <address>", "listen on this address, not on loopback")
    .option("--allow-host <name>", "answer to this name too; can be repeated", repeated)
    .option("--agents <folder>", "offer the agents in this folder too; can be repeated", repeated)
    .option("--max-runs <n>", "run so many sessions at once, and queue the rest; by default 256", wholeNumber)
    .action(async (options) => (await import("./commands/serve.ts")).serve(cli, options));
  program
    .command("worker")
    .description("advance the runs that go to Temporal")
    .option("--concurrency <n>", "advance so many sessions at once; by default 100", wholeNumber)
    .option("--grace <seconds>", "on SIGTERM, let steps finish for so long; by default 25", amount)
    .action(async (options) => (await import("./commands/worker.ts")).worker(cli, options));
}

function addMcp(program: Command, cli: Cli): void {
  const server = program
    .command("mcp")
    .description("give an MCP client's agent a branch of its own")
    .option("--allow-merge", "let the agent land its own work")
    .option("--base <branch>", "start new sessions from this branch, not from HEAD")
    .option("--extension <file>", "load this extension too; can be repeated", repeated)
    .option("--no-network", "cut commands off from the network")
    .option("--dir <folder>", "act as if started from this folder")
    .action(async (options) => (await mcp()).serve(cli, options));
  server
    .command("config <client>")
    .description("print the set-up for claude-code, codex, cursor or vscode")
    .action(async (client) => (await mcp()).config(cli, client, server.opts()));
}

function addSettingUp(program: Command, cli: Cli): void {
  program
    .command("demo")
    .description("see it all work, with no key and no network")
    .action(async () => (await import("./demo/demo.ts")).demo(cli));
  program
    .command("doctor")
    .description("check git, keys, the store and confinement")
    .option("--verify", "also read the whole store: chains, blobs and pins")
    .action(async (options) => (await setup()).doctor(cli, options));
  program
    .command("agents")
    .description("list the agents that can be used here")
    .action(async () => (await setup()).agents(cli));
  program
    .command("trust")
    .description("use this repository's .offshoot/ settings")
    .option("--revoke", "stop using them")
    .action(async (options) => (await setup()).trust(cli, options));
}
