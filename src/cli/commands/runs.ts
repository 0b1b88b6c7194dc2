import { withCaller } from "../../core/caller.ts";
import { badInput } from "../../core/errors.ts";
import { listSome, printable } from "../../core/text/text.ts";
import { raceToResume } from "../../explore/race/find.ts";
import type { PromptOptions } from "../../runs/input/message.ts";
import type { Answer } from "../../runs/input/send.ts";
import { type Choices, changedSettings } from "../../runs/settings.ts";
import { cutOf, latestSession } from "../../sessions/find.ts";
import { checkWorksHere, sessionToResume } from "../../sessions/history/read.ts";
import { openQuestions } from "../../sessions/history/tail.ts";
import { type CreateOptions, createEmptySession, createSession } from "../../sessions/lifecycle/create.ts";
import { forkSession } from "../../sessions/lifecycle/fork.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { type RunResult, resultOf } from "../../views/result.ts";
import { viewSession } from "../../views/session.ts";
import type { Cli } from "../cli.ts";
import { formatUsage, printNext } from "../print/layout.ts";
import { printCancelled, printHandedBack, shortIdLength } from "../print/outcome.ts";
import { showRun } from "../show-run.ts";
import { readPrompt } from "../stdin.ts";

interface PromptFlags extends Choices {
  readonly attach?: string[];
  readonly maxTurns?: number;
  readonly maxCost?: number;
  readonly events?: boolean;
}

interface RunFlags extends PromptFlags, Omit<CreateOptions, "prompt"> {
  readonly session?: string;
  readonly continue?: boolean;
  readonly steer?: boolean;
  readonly ignoreBlockers?: boolean;
  readonly push?: boolean;
}

type ForkFlags = PromptFlags & { readonly at?: string; readonly before?: string; readonly name?: string };

async function promptOf(given: string, { attach, maxTurns, maxCost }: PromptFlags): Promise<PromptOptions> {
  return { text: await readPrompt(given), attach, maxTurns, maxCostUsd: maxCost };
}

/** A prompt that names no slash command is sent as it is, since it may start with a path. */
async function expanded(runtime: Runtime, session: SessionRecord | undefined, prompt: PromptOptions) {
  if (!prompt.text.trimStart().startsWith("/")) return prompt;
  const { expandCommand } = await import("../../runs/input/command.ts");
  return { ...prompt, ...(await expandCommand(runtime, session, prompt.text)) };
}

export async function run(cli: Cli, text: string, flags: RunFlags): Promise<void> {
  const isNew = flags.session === undefined && !flags.continue;
  if (isNew && flags.steer) throw badInput("--steer needs a run to join.", "Add --session NAME or --continue.");
  const prompt = await promptOf(text, flags);
  const runtime = await cli.open();
  const { events } = flags;
  if (isNew) {
    const { session, row } = await createSession(runtime, {
      ...flags,
      prompt: await expanded(runtime, undefined, prompt),
    });
    const facts = flags.here ? ["in your own folder"] : [];
    const isPart = flags.pr !== undefined && flags.push;
    if (row) await showRun(cli, session, (how) => runtime.runs.attach(session, row, how), { events, facts, isPart });
    if (isPart) await (await import("./pull-requests.ts")).pushBack(cli, session, { events });
    return;
  }

  const session = flags.session === undefined ? await latestSession(runtime) : (await cli.find(flags.session))[1];
  if (flags.here) await checkWorksHere(runtime, session);
  const { status } = await viewSession(runtime, session);
  const row = await runtime.runs.accept(session, {
    ...flags,
    ...(await expanded(runtime, session, prompt)),
    kind: "prompt",
  });
  if (status === "running")
    cli.notice(flags.steer ? "The model will see this at its next call." : `Queued behind the run in progress.`);
  if (status === "waiting") cli.notice("Queued until the question that it waits on is settled.");
  const changes = row.input.kind === "prompt" ? row.input.settings : undefined;
  return showRun(cli, session, (how) => runtime.runs.attach(session, row, how), { events, changes });
}

export async function create(cli: Cli, flags: CreateOptions): Promise<void> {
  const runtime = await cli.open();
  const session = await createEmptySession(runtime, flags);
  cli.result(await viewSession(runtime, session), (out) => {
    out.line(`Made ${out.paint("bold", session.name)}.`);
    printNext(out, [
      [`offshoot run --session ${session.name} "…"`, "prompt it"],
      [`offshoot claude --session ${session.name}`, "open it in Claude Code"],
      [`offshoot path ${session.name}`, "get its folder"],
    ]);
  });
}

export async function resume(cli: Cli, name: string | undefined, flags: PromptFlags): Promise<void> {
  const runtime = await cli.open();
  const race = await raceToResume(runtime, name);
  if (race) return (await import("./explore.ts")).resumeRace(cli, race);
  const { session, others } =
    name === undefined ? await sessionToResume(runtime) : { session: (await cli.find(name))[1], others: [] };
  if (!session) {
    const nothing =
      "Nothing to resume: there is no session here. 'offshoot list --all' shows those of other repositories.";
    return nothingToResume(cli, flags, null, nothing);
  }
  if (others.length > 0) cli.notice(`Also interrupted: ${listSome(others)}.`);
  const { status } = await viewSession(runtime, session);
  if (status !== "idle" && status !== "failed") {
    const facts = status === "interrupted" ? ["resuming"] : [];
    // Only for the heading. Resuming makes the changes, and tells of them.
    const changes =
      status === "waiting" ? {} : await changedSettings(withCaller(runtime, { notify() {} }), session, flags);
    const { events } = flags;
    return showRun(cli, session, (how) => runtime.runs.resume(session, flags, how), { events, changes, facts });
  }
  const nothing = `Nothing to resume: ${status === "failed" ? `the last run of ${session.name} failed` : `${session.name} is idle`}.`;
  nothingToResume(cli, flags, await resultOf(runtime, session), nothing);
}

function nothingToResume(cli: Cli, { events }: PromptFlags, result: RunResult | null, why: string): void {
  if (cli.json || events) cli.notice(why);
  cli.result(result, (out) => {
    if (events) return out.json({ type: "result", result }, { compact: true });
    out.line(why);
    if (result) printNext(out, [[`offshoot run --session ${result.session.name} "…"`, "continue"]]);
  });
}

export async function fork(cli: Cli, name: string, text: string | undefined, flags: ForkFlags): Promise<void> {
  const [runtime, source] = await cli.find(name);
  const { at, before, events } = flags;
  if (text === undefined && (flags.attach || flags.maxTurns || flags.maxCost || events)) {
    const message = "--attach, --max-turns, --max-cost and --events go with a prompt.";
    throw badInput(message, "Add one after the session's name.");
  }
  const cut = cutOf(at, before);
  const prompt = text === undefined ? undefined : await expanded(runtime, source, await promptOf(text, flags));
  const { session, row, selectedText, isExact } = await forkSession(runtime, source, { ...flags, cut, prompt });
  const origin = `${source.name} ${session.forkedFrom?.seq ? `at entry ${session.forkedFrom.seq}` : "before its first entry"}`;
  const facts = [`forked from ${origin}`];
  if (row) return showRun(cli, session, (how) => runtime.runs.attach(session, row, how), { events, facts });

  cli.result({ ...(await viewSession(runtime, session)), selectedText, isExact }, (out) => {
    const files = isExact ? ", with the files of that moment" : "";
    out.line(`Forked ${out.paint("bold", session.name)} from ${origin}${files}.`);
    printHandedBack(out, "The prompt that came next", selectedText);
    printNext(out, [
      [`offshoot run --session ${session.name} "…"`, "prompt it"],
      [`offshoot path ${session.name}`, "get its folder"],
    ]);
  });
}

export async function stop(cli: Cli, name: string): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const { stopped, cancelled } = await runtime.runs.stop(session);
  cli.result({ ...(await viewSession(runtime, session)), cancelled }, (out) => {
    out.line(stopped ? `Stopped ${session.name}.` : `${session.name} is not running.`);
    printCancelled(out, cancelled);
  });
}

interface AnswerFlags {
  /** A question's id, or the start of it. */
  readonly question?: string;
}

interface ApproveFlags extends AnswerFlags {
  readonly always?: boolean;
  readonly alwaysPrefix?: string;
  readonly alwaysTool?: boolean;
}

export function approve(cli: Cli, name: string, flags: ApproveFlags): Promise<void> {
  const { alwaysPrefix: prefix, alwaysTool } = flags;
  const always = prefix !== undefined ? { prefix } : alwaysTool ? "tool" : flags.always;
  return settle(cli, name, { kind: "approve", always }, flags);
}

export const deny = (cli: Cli, name: string, text: string | undefined, flags: AnswerFlags) =>
  settle(cli, name, { kind: "deny", text }, flags);
export const answer = (cli: Cli, name: string, text: string, flags: AnswerFlags) =>
  settle(cli, name, { kind: "answer", text }, flags);

async function settle(cli: Cli, name: string, given: Answer, { question: start }: AnswerFlags): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const open = start && start.length >= shortIdLength ? await openQuestions(runtime.store.db, session.threadId) : [];
  const questionId = open.find(({ question }) => start && question.id.startsWith(start))?.question.id ?? start;
  const row = await runtime.runs.accept(session, { ...given, questionId });
  return showRun(cli, session, (how) => runtime.runs.attach(session, row, how));
}

export async function compact(cli: Cli, name: string): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const { compactSession } = await import("../../sessions/history/compact.ts");
  const compacted = await compactSession(runtime, session, {
    onEvent: (event) => event.type === "retry" && cli.notice(`${event.reason} Trying again.`),
  });
  cli.result(compacted, (out) => {
    const { entry } = compacted;
    if (!entry?.usage) return out.line(`${session.name} has nothing to compact.`);
    const usage = formatUsage(entry.usage).join(" · ");
    out.line(`Compacted ${session.name}, at entry ${entry.seq}.${usage && `  ${out.paint("dim", usage)}`}`);
    out.line("The model is sent this summary from now on. The entries stay, and can still be shown and forked.\n");
    out.line(printable(entry.text));
  });
}
