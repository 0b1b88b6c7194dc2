// Finds the answer to the open question in a client's copy of a reply. What it says of any other call is never acted on.
import type { Entry } from "../../core/entries.ts";
import { foldThread } from "../../core/fold.ts";
import { type AnswerInput, isKind } from "../../core/inbox.ts";
import type { Answer } from "../../runs/input/send.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { viewEntry } from "../../views/entry.ts";
import { RequestError, reloadHint } from "./failures.ts";
import type { AnswerRequest } from "./request.ts";
import type { Sent } from "./send-prompt.ts";
import { Transcript } from "./transcript.ts";
import { isToolPart, type ToolPart } from "./types.ts";

/** The caller holds the chat's lease. With no new answer, the client is only brought up to date. */
export async function sendAnswer(runtime: Runtime, session: SessionRecord, request: AnswerRequest): Promise<Sent> {
  const { db } = runtime.store;
  // The inbox is read first, so that an answer on its way to the thread is seen twice rather than never.
  const pending = (await readInbox(db, session.id)).filter(isKind("answer")).map(({ input }) => input);
  const entries = await readEntries(db, session.threadId);
  const asked = foldThread(session.threadId, entries).openCalls.flatMap(({ question }) => question ?? []);
  // The client is shown one question at a time.
  const open = asked.find(({ id }) => !pending.some(({ questionId }) => questionId === id));
  const transcript = new Transcript(entries.map((entry) => viewEntry(entry)));
  const calls = request.parts.filter(isToolPart);

  let answer: Answer | undefined;
  let runId = transcript.exchangeOf(request.messageId)?.runId;
  for (const { state, approval } of calls) {
    if (state !== "approval-responded") continue;
    const { id: questionId, approved, reason } = approval;
    if (questionId === open?.id && open.wants === "approval")
      answer = approved ? { kind: "approve", questionId } : { kind: "deny", text: reason, questionId };
    else if (!wasAnswered(entries, pending, questionId, approved))
      throw new RequestError("refused", "That call is not waiting for an approval.", reloadHint);
    runId = entries.findLast(({ id }) => id === questionId)?.runId ?? runId;
  }
  if (runId === undefined) throw new RequestError("not_found", "This conversation has no such message.", reloadHint);

  if (open?.wants === "answer" && open.runId === runId) {
    const id = transcript.exchangeOf(runId)?.steps.at(-1)?.calls[open.callIndex]?.toolCallId;
    const call = calls.findLast(({ toolCallId }) => toolCallId === id);
    // A subagent may ask several questions in one call.
    if (call && (call.toolMetadata?.questionId ?? open.id) === open.id) answer = outputOf(call, open.id);
  }
  return { runId, row: answer && (await runtime.runs.accept(session, answer)) };
}

function outputOf({ state, output = null, errorText }: ToolPart, questionId: string): Answer | undefined {
  if (state === "output-error") return { kind: "deny", text: errorText, questionId };
  if (state !== "output-available") return undefined;
  if (typeof output === "string" && output.trim()) return { kind: "answer", text: output, questionId };
  return { kind: "answer", text: JSON.stringify(output), data: output, questionId };
}

/** Whether the question has been given this very answer. */
function wasAnswered(entries: readonly Entry[], pending: readonly AnswerInput[], id: string, approved: boolean) {
  const at = entries.findLastIndex((entry) => entry.id === id);
  const question = entries[at];
  if (question?.kind !== "question") return false;
  const next = entries.slice(at + 1).find((entry) => "callIndex" in entry && entry.callIndex === question.callIndex);
  if (next?.kind === "approval") return approved || next.passedOn === true;
  if (next?.kind === "tool_result") return !approved && next.denial !== undefined;
  return pending.some(({ questionId, accepted }) => questionId === id && accepted === approved);
}
