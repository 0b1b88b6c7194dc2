import { text as readAll } from "node:stream/consumers";
import { badInput, checkOneOf, failureFor, toFailure } from "../../core/errors.ts";
import { type HookedAgent, hookedAgentNamed, hookedAgents } from "../../drivers/hooks/agents.ts";
import { hookEventOf } from "../../drivers/hooks/events.ts";
import { cutOf, latestSession } from "../../sessions/find.ts";
import { checkWorksHere } from "../../sessions/history/read.ts";
import { forkSession } from "../../sessions/lifecycle/fork.ts";
import type { CheckoutOptions } from "../../sessions/lifecycle/plan-files.ts";
import { setEnabled } from "../../sessions/terminal/enable.ts";
import { launchAgent } from "../../sessions/terminal/launch.ts";
import { recordOnDemand } from "../../sessions/terminal/on-demand.ts";
import { programOf } from "../../sessions/terminal/prepare.ts";
import { createRecordedSession } from "../../sessions/terminal/start.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { Cli } from "../cli.ts";
import { printNext } from "../print/layout.ts";
import { printHandedBack } from "../print/outcome.ts";
import { passSignalsOn } from "../signals.ts";

interface TerminalFlags extends CheckoutOptions {
  readonly name?: string;
  readonly session?: string;
  readonly continue?: boolean;
  readonly from?: string;
  readonly at?: string;
  readonly before?: string;
}

export const claude = (cli: Cli, args: string[], flags: TerminalFlags) => open(cli, hookedAgents.claude, args, flags);
export const codex = (cli: Cli, args: string[], flags: TerminalFlags) => open(cli, hookedAgents.codex, args, flags);

/** Stdout is the agent's, so all of our own words go to stderr. */
async function open(cli: Cli, agent: HookedAgent, args: string[], flags: TerminalFlags): Promise<void> {
  const runtime = await cli.open();
  programOf(runtime, agent);
  const session = await sessionFor(cli, agent, flags);
  const { err } = cli;
  process.exitCode = await launchAgent(runtime, session, agent, {
    args,
    onOpen: () => err.line(`${err.paint("bold", session.name)} ${err.paint("dim", `is recorded from ${agent.title}`)}`),
    onStart: passSignalsOn,
  });
  if (!process.stderr.isTTY) return;
  printNext(err, [
    [`offshoot ${agent.name} --session ${session.name}`, "go on"],
    [`offshoot show ${session.name}`, "see its steps"],
    [`offshoot diff ${session.name}`, "see its work"],
  ]);
}

async function sessionFor(cli: Cli, agent: HookedAgent, flags: TerminalFlags): Promise<SessionRecord> {
  const runtime = await cli.open();
  const { from, at, before, name } = flags;
  if (from !== undefined) {
    const { session, selectedText } = await forkSession(...(await cli.find(from)), { name, cut: cutOf(at, before) });
    printHandedBack(cli.err, "The prompt that came next", selectedText);
    return session;
  }
  if (at !== undefined || before !== undefined)
    throw badInput("--at and --before need a session to fork.", "Add --from NAME.");
  if (flags.session === undefined && !flags.continue) return createRecordedSession(runtime, agent, flags);
  const session = flags.session === undefined ? await latestSession(runtime) : (await cli.find(flags.session))[1];
  if (flags.here) await checkWorksHere(runtime, session);
  return session;
}

function agentNamed(name: string): HookedAgent {
  checkOneOf("agent", name, Object.keys(hookedAgents));
  return hookedAgentNamed(name) as HookedAgent;
}

export async function enable(cli: Cli, name: string): Promise<void> {
  const agent = agentNamed(name);
  const result = await setEnabled(await cli.open(), agent, true);
  cli.result(result, (out) => {
    out.line(`From now on '${name}' is recorded in this repository. The hooks are in ${result.file}.`);
    if (agent.name === "codex")
      out.line("Codex runs them once you trust them, which it asks when it next starts here.");
    printNext(out, [
      ["offshoot list", "see the sessions"],
      [`offshoot disable ${name}`, "stop recording"],
    ]);
  });
}

export async function disable(cli: Cli, name: string): Promise<void> {
  const result = await setEnabled(await cli.open(), agentNamed(name), false);
  cli.result(result, (out) =>
    out.line(`'${name}' is ${result.changed ? "no longer" : "not"} recorded in this repository.`),
  );
}

/** What cli/hook.ts starts. The one line that this prints is `ready`, or else the hook's answer to its agent. */
export async function record(cli: Cli, name: string, key: string): Promise<void> {
  // The hook that reads this has exited by the time of a second line.
  process.stdout.on("error", () => {});
  const first = hookEventOf(JSON.parse(await readAll(process.stdin)));
  const answer = (line: string) => void process.stdout.write(`${line}\n`);
  try {
    await recordOnDemand(await cli.open(), agentNamed(name), { key, first, onReady: () => answer("ready") });
    answer("{}");
  } catch (error) {
    const { message, hint } = failureFor({}, toFailure(error));
    // Once for each prompt is enough.
    answer(
      JSON.stringify(
        first.kind === "prompt" ? { systemMessage: `Offshoot is not recording this. ${message} ${hint}` } : {},
      ),
    );
  }
}
