// Shows a run to a person: prints it, stops it on Ctrl-C, asks its questions, and says how it ended.

import { createInterface } from "node:readline";
import { describeRule } from "../core/allow/rules.ts";
import type { Settings } from "../core/settings.ts";
import { printable } from "../core/text/text.ts";
import type { OnEvent } from "../loop/events.ts";
import type { RunHandle, RunOptions } from "../runs/handle.ts";
import type { Answer } from "../runs/input/send.ts";
import { findSession } from "../sessions/find.ts";
import { showSession } from "../sessions/history/read.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { lastEntry } from "../store/conversation/threads.ts";
import { type EntryView, viewEvent } from "../views/entry.ts";
import { resultOf } from "../views/result.ts";
import { viewSession } from "../views/session.ts";
import type { Cli } from "./cli.ts";
import { printHeading } from "./print/layout.ts";
import { LiveView } from "./print/live.ts";
import { outcomes, printOutcome } from "./print/outcome.ts";
import type { Screen } from "./print/screen.ts";
import { TranscriptPrinter } from "./print/transcript.ts";

export interface ShowRunOptions {
  /** Print events as JSON lines, in place of the transcript. */
  readonly events?: boolean;
  /** More for the heading. */
  readonly facts?: readonly string[];
  /** What the run is about to change in the session's settings. */
  readonly changes?: Partial<Settings>;
  /** The run is one of several, so with `--json` its result is not the command's. */
  readonly isPart?: boolean;
}

/** Turns the first Ctrl-C into a signal. A second ends the process, and the commands end with it. */
export function catchInterrupt(): { signal: AbortSignal } & Disposable {
  const interrupt = new AbortController();
  const onInterrupt = () => (interrupt.signal.aborted ? process.exit(outcomes.stopped.exitCode) : interrupt.abort());
  process.on("SIGINT", onInterrupt);
  return { signal: interrupt.signal, [Symbol.dispose]: () => process.off("SIGINT", onInterrupt) };
}

export async function showRun(
  cli: Cli,
  session: SessionRecord,
  start: (options: RunOptions) => RunHandle,
  options: ShowRunOptions = {},
): Promise<void> {
  using interrupt = catchInterrupt();
  const runtime = await cli.open();
  const screen = cli.json ? cli.err : cli.out;
  const view = await viewSession(runtime, session);
  if (options.events) screen.json({ type: "session", session: view }, { compact: true });
  else {
    const { model = view.model, agent } = options.changes ?? {};
    printHeading(screen, { ...view, model, agent: agent?.name ?? view.agent }, ...(options.facts ?? []));
  }

  const watch = async (run: (options: RunOptions) => RunHandle, seen?: number) => {
    const { signal } = interrupt;
    // Leaving early would stop the queued prompts that this process has taken on.
    const shownBy = (onEvent: OnEvent, after?: number) => run({ signal, onEvent, after, untilIdle: true }).result;
    if (options.events) return shownBy((event) => screen.json(viewEvent(event), { compact: true }), seen);
    const after = seen ?? (await lastEntry(runtime.store.db, session.threadId))?.seq ?? 0;
    using live = new LiveView(screen, after, (text) => cli.notice(text));
    cli.beforeNotice = () => live.pause();
    signal.addEventListener("abort", () => live.doing("stopping"));
    const result = await shownBy((event) => live.show(event), after);
    live.pause();
    // A question that was asked before we came has not been seen here.
    if (result.question && result.question.seq <= after) new TranscriptPrinter(screen).print(result.question);
    return result;
  };

  let result = await watch(start);
  const canAsk = process.stdin.isTTY && process.stderr.isTTY && !cli.json && !options.events;
  while (result.question) {
    const { question, runId } = result;
    // An outside agent that waits lives in this process, and continues here if another process answers in time.
    const settled = runtime.runs.whenAnswered(session.id, question.id);
    const answer = canAsk ? await ask(cli.err, question, settled) : settled?.aborted && "elsewhere";
    if (!answer) {
      // At once, or an answer that came while we print would start work that our exit then stops.
      await runtime.runs.release(session.id);
      break;
    }
    const current = await findSession(runtime, session.id);
    if (answer === "elsewhere") {
      result = await watch((how) => runtime.runs.follow(current, question.runId ?? question.id, how), question.seq);
      continue;
    }
    if (answer === "stop") await runtime.runs.stop(current);
    else {
      const row = await runtime.runs.accept(current, { ...answer, questionId: question.id });
      await watch((how) => runtime.runs.attach(current, row, how));
    }
    result = await resultOf(runtime, current, runId ?? undefined);
  }

  process.exitCode = outcomes[result.status].exitCode;
  if (options.events) screen.json({ type: "result", result }, { compact: true });
  if (cli.json && !options.isPart) cli.out.json(result);
  else if (!cli.json && !options.events) printOutcome(cli, result, (await showSession(runtime, session)).entries);
}

/** Undefined if the person leaves it for later, with Ctrl-D. `settled` says that another process has answered. */
async function ask(
  screen: Screen,
  question: EntryView,
  settled?: AbortSignal,
): Promise<Answer | "stop" | "elsewhere" | undefined> {
  if (settled?.aborted) return "elsewhere";
  const isApproval = question.wants === "approval";
  const rule = question.suggestedRule;
  const always = rule ? `a to allow ${printable(describeRule(rule))} in this session; ` : "";
  const prompt = isApproval ? `Allow it? y for yes; ${always}n for no, or say why not: ` : "Your answer: ";
  const reader = createInterface({ input: process.stdin, output: process.stderr });
  reader.setPrompt(`       ${screen.paint("yellow", prompt)}`);
  const asking = new AbortController();
  try {
    return await new Promise((resolve) => {
      const leave = (answer?: "stop" | "elsewhere") => {
        screen.line();
        resolve(answer);
      };
      settled?.addEventListener("abort", () => leave("elsewhere"), { signal: asking.signal });
      reader.on("SIGINT", () => leave("stop")).on("close", leave);
      reader.on("line", (line) => {
        const text = line.trim();
        const isAlways = isApproval && /^a(lways)?$/i.test(text);
        if (!text || (isAlways && !rule)) reader.prompt();
        else if (!isApproval) resolve({ kind: "answer", text });
        else if (isAlways) resolve({ kind: "approve", always: true });
        else
          resolve(
            /^y(es)?$/i.test(text)
              ? { kind: "approve" }
              : { kind: "deny", text: /^no?$/i.test(text) ? undefined : text },
          );
      });
      reader.prompt();
    });
  } finally {
    asking.abort();
    reader.removeAllListeners("close").close();
  }
}
