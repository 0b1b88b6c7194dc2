import { CommanderError } from "commander";
import { exitCodeOf, type Failure, toFailure } from "../core/errors.ts";
import { Cli } from "./cli.ts";
import { buildProgram } from "./program.ts";

/** Runs one command, and sets the process's exit code. */
export async function main(args: readonly string[]): Promise<void> {
  // Known before parsing, since a mistake in the arguments must be reported as JSON too.
  const ours = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const cli = new Cli({ json: ours.includes("--json") });
  try {
    await using _ = cli;
    await cli.traced(() => buildProgram(cli).parseAsync(withCommand(args), { from: "user" }));
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return;
    const failure = error instanceof CommanderError ? usageFailure(error, ours) : toFailure(error);
    cli.fail(failure);
    if (process.env.OFFSHOOT_DEBUG === "1") console.error(error);
    process.exitCode = exitCodeOf(failure);
  } finally {
    if (!(await cli.flushTraces())) process.stdout.write("", () => process.exit());
  }
}

/** With no command, a person at a terminal gets the chat, and anyone else the help. */
function withCommand(given: readonly string[]): readonly string[] {
  const [first = "-"] = given;
  const hasNone = first.startsWith("-") && !["-h", "--help", "-V", "--version", "--json"].includes(first);
  if (hasNone && process.stdin.isTTY && process.stdout.isTTY) return ["chat", ...given];
  return given.length > 0 ? given : ["--help"];
}

function usageFailure({ code, message }: CommanderError, args: readonly string[]): Failure {
  const [first = "", ...rest] = message.replace(/^error: /, "").split("\n");
  const command = code === "commander.unknownCommand" ? undefined : args.find((arg) => !arg.startsWith("-"));
  const help = `See 'offshoot ${command ? `${command} ` : ""}--help'.`;
  const problem = code === "commander.help" ? "No command was given" : first.charAt(0).toUpperCase() + first.slice(1);
  const quoting = code === "commander.excessArguments" ? "Put text of several words in quotes. " : "";
  const suggestion = quoting + rest.join(" ").replace(/^\((.*)\)$/, "$1 ");
  return { code: "bad_input", message: problem.replace(/\.?$/, "."), hint: suggestion + help };
}
