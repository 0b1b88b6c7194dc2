import type { OpenCall } from "../../core/fold.ts";
import type { AnswerInput, InboxRow } from "../../core/inbox.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { addAllowRule } from "../../store/conversation/allow-rules.ts";
import { addToInbox } from "../../store/conversation/inbox.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { StepContext } from "../context.ts";
import type { NewEntry } from "../journal.ts";

/** Records what a person said to a question. An approved call is then run like any other. */
export async function answer(
  { runtime, journal }: StepContext,
  row: InboxRow<AnswerInput>,
  open: OpenCall,
): Promise<void> {
  const { accepted, always } = row.input;
  // The answer is masked, since it may be the result of a tool that the caller runs.
  const secrets = row.input.text ? await secretsOf(runtime, journal.session.sandboxId) : undefined;
  const text = row.input.text && secrets?.mask(row.input.text);
  const data = secrets?.maskJson(row.input.data);
  const about = { id: row.entryId, callIndex: open.index, tool: open.call.name };
  const from = open.question?.from;
  if (from) {
    const input = { ...row.input, questionId: from.questionId, sender: undefined };
    const write = async (tx: Db) =>
      (await getSession(tx, { id: from.sessionId })) && addToInbox(tx, from.sessionId, from.runId, input);
    return journal.append([{ ...about, kind: "approval", passedOn: true }], { taking: row, write });
  }
  const isApproval = open.question?.wants === "approval";
  const refusal = isApproval ? "The user denied this call, so it was not run." : "The user declined to answer.";
  const denial = isApproval ? { ...(text && { reason: text }) } : undefined;
  const output = data === undefined ? undefined : { data, dataIsOutput: true as const };
  const entry: NewEntry = !accepted
    ? {
        ...about,
        kind: "tool_result",
        status: "not_run",
        text: text ? `${refusal} They said: ${text}` : refusal,
        denial,
      }
    : isApproval
      ? { ...about, kind: "approval", always }
      : { ...about, kind: "tool_result", status: "ok", text: text ?? "", ...output };
  const write = always && ((tx: Db) => addAllowRule(tx, journal.session, always));
  return journal.append([entry], { taking: row, write });
}
