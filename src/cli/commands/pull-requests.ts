import { withCaller } from "../../core/caller.ts";
import { sendFeedback } from "../../sessions/pull-requests/feedback.ts";
import { openPullRequest, type PullRequestOptions, type PullRequestResult } from "../../sessions/pull-requests/open.ts";
import { type PushOptions, pushSession } from "../../sessions/pull-requests/push.ts";
import { pullRequestStatus } from "../../sessions/pull-requests/status.ts";
import { eachOf } from "../../sessions/pull-requests/summary.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { type DraftOptions, draftMessage, type MessageDraft } from "../../sessions/work/messages/draft.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { latestSessionOf, openTaskPullRequests } from "../../tasks/files/pull-requests.ts";
import { draftTaskMessage } from "../../tasks/files/work.ts";
import { findTask } from "../../tasks/find.ts";
import { resultOf } from "../../views/result.ts";
import { viewSession } from "../../views/session.ts";
import type { Cli } from "../cli.ts";
import { withEditedMessage } from "../edit-message.ts";
import { printNext } from "../print/layout.ts";
import { printOpened, printPullRequest, printPushed } from "../print/pull-requests.ts";
import { catchInterrupt, showRun } from "../show-run.ts";

interface PullRequestFlags extends PullRequestOptions {
  readonly edit?: boolean;
  readonly status?: boolean;
  readonly feedback?: boolean;
  readonly fromAnyone?: boolean;
}

/** Git may ask for a password, and Ctrl-C ends it and its hooks, which are in a process group of their own. */
async function attended<Result>(cli: Cli, work: (runtime: Runtime, signal: AbortSignal) => Promise<Result>) {
  using interrupt = catchInterrupt();
  return await work(withCaller(await cli.open(), { lendTerminal: cli.lendTerminal }), interrupt.signal);
}

export async function push(cli: Cli, name: string, flags: PushOptions): Promise<void> {
  const [, session] = await cli.find(name);
  const result = await attended(cli, (runtime, signal) => pushSession(runtime, session, { ...flags, signal }));
  cli.result(result, (out) => {
    printPushed(out, result);
    printNext(out, [[`offshoot pr ${session.name}`, "open or update its pull request"]]);
  });
  for (const warning of result.warnings ?? []) cli.notice(warning);
}

/** Ends `run --pr`, whose result has not been printed as JSON yet. Only a run that has completed is pushed. */
export async function pushBack(cli: Cli, session: SessionRecord, { events = false }): Promise<void> {
  const result = await resultOf(await cli.open(), session);
  const isDone = result.status === "completed";
  const pushed = isDone ? await attended(cli, (runtime, signal) => pushSession(runtime, session, { signal })) : null;
  cli.result({ ...result, pushed }, (out) => pushed && printPushed(events ? cli.err : out, pushed));
  const warnings = pushed ? pushed.warnings : [`Nothing was pushed. 'offshoot push ${session.name}' does that.`];
  for (const warning of warnings ?? []) cli.notice(warning);
}

export async function pr(cli: Cli, name: string, flags: PullRequestFlags): Promise<void> {
  const [, session] = await cli.find(name);
  await act(cli, session, flags, {
    draft: (runtime, options) => draftMessage(runtime, session, options),
    open: (runtime, options) => openPullRequest(runtime, session, options),
  });
}

export async function taskPr(cli: Cli, given: string, flags: PullRequestFlags): Promise<void> {
  const { db } = (await cli.open()).store;
  const task = await findTask(db, given);
  await act(cli, await latestSessionOf(db, task), flags, {
    draft: (runtime, options) => draftTaskMessage(runtime, task, options),
    open: (runtime, options) => openTaskPullRequests(runtime, task, options),
  });
}

/** The work of a session, or of a task. */
interface Work {
  draft(runtime: Runtime, options: DraftOptions): Promise<MessageDraft>;
  open(runtime: Runtime, options: PullRequestOptions): Promise<PullRequestResult>;
}

async function act(cli: Cli, session: SessionRecord, flags: PullRequestFlags, work: Work): Promise<void> {
  if (flags.status) return status(cli, session);
  if (flags.feedback) return feedback(cli, session, flags);
  const result = await (flags.edit ? openEdited : open)(cli, work, flags);
  cli.result(result, (out) => {
    printOpened(out, result);
    if (result.state !== "open") return;
    printNext(out, [
      [`offshoot pr ${session.name} --status`, "see its checks and reviews"],
      [`offshoot pr ${session.name} --feedback`, "have the agent act on them"],
    ]);
  });
  for (const warning of result.warnings ?? []) cli.notice(warning);
}

const open = (cli: Cli, work: Work, options: PullRequestOptions) =>
  attended(cli, (runtime, signal) => work.open(runtime, { ...options, signal }));

async function openEdited(cli: Cli, work: Work, options: PullRequestOptions): Promise<PullRequestResult> {
  const [runtime, kind] = [await cli.open(), "pull_request"] as const;
  const plain = await work.draft(runtime, { kind, plain: true });
  // The text describes the work as it was, so what the agent adds while the editor is open is refused.
  const reviewed = options.reviewed ?? plain.checkpoint;
  return withEditedMessage(cli, {
    kind,
    async start() {
      const { title, body } = options;
      if (title !== undefined && body !== undefined) return { title, body };
      cli.err.line(cli.err.paint("dim", "Drafting a description…"));
      const draft = await work.draft(runtime, { kind });
      return { ...draft, title: title ?? draft.title, body: body ?? draft.body };
    },
    use: (message) => open(cli, work, { ...options, ...message, reviewed }),
  });
}

async function status(cli: Cli, session: SessionRecord): Promise<void> {
  const result = await attended(cli, (runtime, signal) => pullRequestStatus(runtime, session, { signal }));
  cli.result(result, (out) => {
    for (const pull of eachOf(result)) printPullRequest(out, pull);
  });
}

async function feedback(cli: Cli, session: SessionRecord, { fromAnyone }: PullRequestFlags): Promise<void> {
  const row = await attended(cli, (runtime, signal) => sendFeedback(runtime, session, { fromAnyone, signal }));
  const opened = await cli.open();
  if (row)
    return showRun(cli, session, (how) => opened.runs.attach(session, row, how), { facts: ["acting on its review"] });
  const { status } = await viewSession(opened, session);
  cli.result(null, (out) => {
    out.line(`${session.name} has had all the comments and failed checks.`);
    if (status === "interrupted") printNext(out, [[`offshoot resume ${session.name}`, "finish its interrupted run"]]);
  });
}
