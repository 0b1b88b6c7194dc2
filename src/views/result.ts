// The result of a run as every surface shows it. These shapes are public: fields are added, never changed.
import { callsOf, type EndBody, type Entry, isMessageForClient, originOf, textOf } from "../core/entries.ts";
import { type Failure, failureFor } from "../core/errors.ts";
import { foldThread, questionOf, usageOf } from "../core/fold.ts";
import type { Reader } from "../core/hints/phrase.ts";
import { jsonIn } from "../core/text/json-in.ts";
import type { Usage } from "../core/usage.ts";
import { readInbox } from "../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { readEntries } from "../store/conversation/threads.ts";
import type { Store } from "../store/store.ts";
import { type EntryView, viewEntry } from "./entry.ts";
import { type SessionView, viewSession } from "./session.ts";

export interface RunResult {
  readonly session: SessionView;
  /** Null for a session that has never run. */
  readonly runId: string | null;
  readonly status: "completed" | "waiting" | EndBody["status"];
  /** The run's last reply. If the output limit split it, the pieces are joined. */
  readonly text: string;
  readonly usage: Usage;
  readonly error?: Failure;
  /** The last reply as JSON, if the prompt asked for that and the run completed. */
  readonly output?: unknown;
  /** The question that the run waits on. */
  readonly question?: EntryView;
  /** Queued prompts that a stop has handed back. */
  readonly cancelled?: readonly string[];
}

/** The result of a run that is no longer being advanced. Without `runId`, that of the last run. */
export async function resultOf(
  runtime: { store: Store; caller: Reader },
  record: SessionRecord,
  givenRunId?: string,
): Promise<RunResult> {
  const { db } = runtime.store;
  const session = (await getSession(db, { id: record.id })) ?? record;
  const all = await readEntries(db, session.threadId);
  const runId = givenRunId ?? all.findLast((entry) => entry.runId)?.runId ?? null;
  const entries = all.filter((entry) => runId && entry.runId === runId);
  const wantsJson = entries.some((entry) => entry.kind === "user" && entry.output);
  const result = {
    session: await viewSession(runtime, session),
    runId,
    text: answerIn(entries, { joinsPieces: !wantsJson }),
    usage: usageOf(entries),
  };

  const question = questionOf(foldThread(session.threadId, all));
  const isQueued = (await readInbox(db, session.id)).some((row) => row.runId === runId);
  if (question && (question.runId === runId || isQueued))
    return { ...result, status: "waiting", question: viewEntry(question) };
  const last = entries.findLast((entry) => entry.kind === "user" || entry.kind === "assistant" || entry.kind === "end");
  if (last?.kind === "end") {
    const { status, error, cancelled } = last;
    return { ...result, status, error: error && failureFor(runtime.caller, error), cancelled };
  }
  // Anything else was cancelled in the queue, or cut short by a fork.
  const isReply = last?.kind === "assistant" && (originOf(last) === "client" || callsOf(last).length === 0);
  const isComplete = runId === null || isReply || (last && isMessageForClient(last));
  if (!isComplete) return { ...result, status: "stopped", output: undefined };
  const json = wantsJson ? jsonIn(result.text) : undefined;
  return { ...result, status: "completed", output: json && "value" in json ? json.value : undefined };
}

/** The last reply's text, after that of the replies before it which it continues. */
function answerIn(entries: readonly Entry[], { joinsPieces }: { joinsPieces: boolean }): string {
  let [answer, isContinued] = ["", false];
  for (const entry of entries) {
    if (entry.kind === "user") isContinued = false;
    if (entry.kind !== "assistant") continue;
    const text = textOf(entry);
    answer = isContinued ? answer + text : text;
    isContinued = joinsPieces && callsOf(entry).length === 0 && (entry.finish === "length" || (isContinued && !text));
  }
  return answer;
}
