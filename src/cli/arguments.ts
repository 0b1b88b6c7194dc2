import { type Command, type CommandOptions, InvalidArgumentError, Option } from "commander";
import { thinkingLevels } from "../models/thinking.ts";
import type { Cli } from "./cli.ts";

/** A command's code. After `cli`, it is given the command's arguments in order, and then its options. */
type Handler = (cli: Cli, ...given: never[]) => Promise<void>;

/** Adds commands to `parent`. Each runs the export `name` of a module that is loaded only then. */
export const commandAdder =
  (parent: Command, cli: Cli) =>
  <Name extends string>(
    usage: string,
    about: string,
    load: () => Promise<Record<NoInfer<Name>, Handler>>,
    name: Name,
    options?: CommandOptions,
  ) =>
    parent
      .command(usage, options)
      .description(about)
      .action(async (...given) => (await load())[name](cli, ...(given as never[])));
export type AddCommand = ReturnType<typeof commandAdder>;

export function wholeNumber(text: string): number {
  const value = Number(text.replace(/[_,](?=\d{3})/g, ""));
  if (/^[\d_,]+$/.test(text) && Number.isSafeInteger(value) && value > 0) return value;
  throw new InvalidArgumentError("It takes a whole number above 0.");
}

export function amount(text: string): number {
  const digits = text.replace(/^\$/, "");
  if (/^(\d+\.?\d*|\.\d+)$/.test(digits) && Number(digits) > 0) return Number(digits);
  throw new InvalidArgumentError("It takes a number above 0, such as 2.50.");
}

/** Git's forms of `-L` that use numbers: `A,B`, `A,+COUNT`, `A,` or `A` to the end, and `,B` from the start. */
export function lineRange(text: string): { from?: number; to?: number } {
  const [, from, plus, to] = text.match(/^([1-9]\d{0,9})?(?:,(?:(\+)?([1-9]\d{0,9}))?)?$/) ?? [];
  if (!from && !to) throw new InvalidArgumentError("It takes the first and the last line, such as 40,60.");
  const last = plus ? Number(from ?? 1) + Number(to) - 1 : Number(to);
  return { from: from ? Number(from) : undefined, to: to ? last : undefined };
}

export const repeated = (value: string, earlier: readonly string[] | false | undefined) => [...(earlier || []), value];

export const withNewSessionOptions = (command: Command): Command =>
  command
    .optionsGroup("For a new session:")
    .option("--name <name>", "its name")
    .option("--base <branch>", "start from this branch, not from HEAD")
    .option("--pr <number>", "start from this pull request, and push back to it", wholeNumber)
    .option("--with-changes", "bring your uncommitted work along")
    .option("--here", "work in the current folder itself, git or not");

/** For the commands that start a session, or continue one. */
export function withSessionOptions(command: Command, verb: string): Command {
  const newOnly = ["name", "base", "pr", "withChanges"];
  return withNewSessionOptions(command)
    .optionsGroup("To continue one:")
    .addOption(new Option("-s, --session <session>", `${verb} that session`).conflicts([...newOnly, "continue"]))
    .addOption(new Option("-c, --continue", `${verb} this repository's latest`).conflicts(newOnly));
}

/** The options that a session remembers. */
export const withChoices = (command: Command): Command =>
  command
    .optionsGroup("Kept by the session:")
    .option("--model <provider/id>", "the model, such as anthropic/claude-opus-5-5")
    .option("--agent <name|file>", "the agent")
    .addOption(new Option("--thinking <level>", "how hard the model thinks").choices(thinkingLevels))
    .option("--context-window <tokens>", "compact as if the model's window were this large", wholeNumber)
    .option("--extension <file>", "load this extension, in place of those given before; can be repeated", repeated)
    .option("--no-extension", "drop those that were given before")
    .option("--network", "let commands reach the network, as they do by default")
    .option("--no-network", "cut commands off from the network");

/** The options of one prompt. */
export const withPromptOptions = (command: Command): Command =>
  withChoices(
    command
      .optionsGroup("For this prompt:")
      .option("--attach <file>", "send an image, a PDF or a text file too; can be repeated", repeated)
      .option("--max-turns <n>", "end the run after so many model calls", wholeNumber)
      .option("--max-cost <usd>", "end the run once it has cost this much", amount)
      .option("--events", "print what happens as JSON lines"),
  );

/** For the commands that commit a session's work. */
export const withGateOptions = (command: Command): Command =>
  command
    .option("--no-verify", "skip the repository's commit hooks")
    .option("--allow-markers", "accept lines that look like conflict markers")
    .option("--allow-secrets", "accept files that hold one of its secrets")
    .option("--reviewed <checkpoint>", "refuse if the work is no longer that of this diff");

export const withPushOptions = (command: Command): Command =>
  withGateOptions(command)
    .option("--remote <name>", "push to this remote from now on")
    .option("--branch <name>", "push to this branch of it from now on")
    .option("-m, --message <text>", "for its uncommitted work");

export function withPullRequestOptions(command: Command): Command {
  withPushOptions(command)
    .option("--title <text>", "by default, that of the work")
    .option("--body <text>", "by default, a list of the changed files")
    .option("-e, --edit", "have the model draft both, and open them in git's editor")
    .option("--draft", "open it as a draft")
    .option("--base <branch>", "merge into this branch, not the one that the work started from");
  const pushing = command.options.map((option) => option.attributeName());
  const feedback = "prompt the agent with the comments and failed checks that it has not had";
  return command
    .optionsGroup("Once it is open:")
    .addOption(new Option("--status", "show its state, checks and reviews").conflicts([...pushing, "feedback"]))
    .addOption(new Option("--feedback", feedback).conflicts(pushing))
    .addOption(
      new Option("--from-anyone", "also from those who cannot write there")
        .implies({ feedback: true })
        .conflicts([...pushing, "status"]),
    );
}
