import { Serial } from "../../core/async/serial.ts";
import { toFailure } from "../../core/errors.ts";
import { plural, printable } from "../../core/text/text.ts";
import { type BisectCheck, bisectSession } from "../../explore/bisect/search.ts";
import { finishRace, holdRace } from "../../explore/race/finish.ts";
import { type HeldRace, type RaceOptions, startRace } from "../../explore/race/start.ts";
import { viewRace } from "../../explore/race/view.ts";
import type { Choices } from "../../runs/settings.ts";
import { cutOf } from "../../sessions/find.ts";
import type { RaceRecord } from "../../store/conversation/races.ts";
import type { Cli } from "../cli.ts";
import { oneLine, printNext } from "../print/layout.ts";
import { outcomes } from "../print/outcome.ts";
import { LiveRace, printRace } from "../print/race.ts";
import type { Screen } from "../print/screen.ts";
import { TranscriptPrinter } from "../print/transcript.ts";
import { catchInterrupt } from "../show-run.ts";
import { readPrompt } from "../stdin.ts";
import { printPatch } from "./work.ts";

type Passed = "count" | "check" | "merge" | "name" | "base" | "withChanges" | "maxTurns";

interface RaceFlags extends Omit<Choices, "model" | "agent">, Pick<RaceOptions, Passed> {
  /** Each `--model` and `--agent`, in the order of the command line. */
  readonly entrants: readonly Choices[];
  readonly from?: string;
  readonly at?: string;
  readonly before?: string;
  readonly timeout?: number;
  readonly maxCost?: number;
}

const redrawMs = 500;
const shownOutputLines = 15;

export async function race(cli: Cli, text: string, flags: RaceFlags): Promise<void> {
  const { entrants, thinking, extension } = flags;
  const network = flags.network ? undefined : false; // Without --no-network, a fork stays as its source is.
  const prompt = await readPrompt(text);
  const from = flags.from === undefined ? undefined : (await cli.find(flags.from))[1];
  using interrupt = catchInterrupt();
  await using holding = await startRace(await cli.open(), {
    ...flags,
    prompt,
    from,
    entrants: (entrants.length > 0 ? entrants : [{}]).map((choices) => ({ ...choices, thinking, extension, network })),
    cut: cutOf(flags.at, flags.before),
    timeoutSeconds: flags.timeout,
    maxCostUsd: flags.maxCost,
  });
  await attendRace(cli, holding, interrupt.signal);
}

export async function resumeRace(cli: Cli, record: RaceRecord): Promise<void> {
  using interrupt = catchInterrupt();
  await using holding = await holdRace(await cli.open(), record);
  if (holding.race.ending) cli.notice(`Nothing to resume: the race ${record.name} is over.`);
  await attendRace(cli, holding, interrupt.signal);
  if (holding.race.ending) process.exitCode = 0;
}

async function attendRace(cli: Cli, holding: HeldRace, signal: AbortSignal): Promise<void> {
  const runtime = await cli.open();
  const { err } = cli;
  const { name, check, ending } = holding.race;
  if (!ending) err.line(`${err.paint("bold", `Race ${name}`)}  ${err.paint("dim", `check: ${oneLine(check)}`)}`);
  const live = new LiveRace(err);
  cli.beforeNotice = () => live.clear();
  // One at a time, so that an older state is never drawn over a newer one.
  const drawing = new Serial();
  const draw = () => void drawing.run(async () => live.show(await viewRace(runtime, holding.race)));
  const timer = err.isTerminal ? setInterval(draw, redrawMs) : undefined;
  const result = await finishRace(runtime, holding, { signal, onStep: draw }).finally(async () => {
    clearInterval(timer);
    await drawing.idle;
    live.clear();
  });

  process.exitCode =
    result.status === "stopped" ? outcomes.stopped.exitCode : result.winner && !result.mergeError ? 0 : 1;
  cli.result(result, (out) => printRace(out, result));
  if (result.mergeError) cli.explain(result.mergeError);
}

export async function bisect(cli: Cli, name: string, flags: { check?: string; timeout?: number }): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const { err } = cli;
  using interrupt = catchInterrupt();
  const { signal } = interrupt;
  const onCheck = ({ seq, passed, exitCode }: BisectCheck, mostLeft: number) => {
    const verdict = passed ? err.paint("green", "passes") : err.paint("red", exitCode === null ? "times out" : "fails");
    const left = mostLeft > 0 ? err.paint("dim", `  up to ${plural(mostLeft, "more check")}`) : "";
    err.line(`At entry ${seq} the check ${verdict}.${left}`);
  };
  const options = { check: flags.check, timeoutSeconds: flags.timeout, signal, onCheck };
  const result = await bisectSession(runtime, session, options).catch((error: unknown) => {
    if (!signal.aborted) throw error;
    cli.fail(toFailure(error));
  });
  process.exitCode = !result ? outcomes.stopped.exitCode : result.entry ? 0 : 1;
  if (!result) return;

  cli.result(result, (out) => {
    out.line(`\n${out.paint("bold", result.message)}`);
    const shown = result.checks.find(({ seq, passed }) =>
      result.outcome === "found" ? seq === result.entry.seq : !passed,
    );
    if (result.outcome !== "found") return printOutput(out, shown);
    const { entry, before, diff } = result;
    const transcript = new TranscriptPrinter(out);
    if (before.toolCalls?.length) transcript.print(before);
    transcript.print(entry);
    if (diff.patch) out.line();
    if (diff.patch) printPatch(out, diff.patch);
    printOutput(out, shown);
    out.line();
    printNext(out, [
      [`offshoot fork ${session.name} --at ${before.seq}`, "try again from just before it"],
      [`offshoot rewind ${session.name} --to ${before.seq}`, "or take this session back there"],
    ]);
  });
}

function printOutput(out: Screen, check: BisectCheck | undefined): void {
  const text = printable(check?.output ?? "")
    .replace(/^\s*\n/, "")
    .trimEnd();
  if (!text) return;
  const lines = text.split("\n");
  out.line(`\nThe check's output${lines.length > shownOutputLines ? " ends with" : ""}:`);
  for (const line of lines.slice(-shownOutputLines)) out.line(out.paint("dim", `  ${line}`));
}
