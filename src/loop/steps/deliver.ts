import { crashPoint } from "../../core/crash-point.ts";
import type { OpenCall } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import type { AnswerInput, InboxRow, PromptInput } from "../../core/inbox.ts";
import { titleOf } from "../../core/text/text.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { claimantOf } from "../../sandbox/users.ts";
import { addToInbox } from "../../store/conversation/inbox.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { StepContext } from "../context.ts";
import type { Journal, NewEntry } from "../journal.ts";
import { reviseInput } from "../listeners/revisions.ts";
import { editNotes } from "../notes/edit-notes.ts";
import { sandboxNotes } from "../notes/sandbox-notes.ts";
import { outputRequest } from "../structured-output.ts";

/** Moves a prompt from the inbox to the thread. One that starts a run is preceded by a checkpoint. */
export async function deliver(context: StepContext, sent: InboxRow<PromptInput>): Promise<void> {
  const { journal } = context;
  const { input, error } = await reviseInput(context.listeners, sent.input);
  // The title was taken from the prompt as it was sent, which may hold what an extension has removed.
  const isTitle =
    input !== sent.input && !journal.state.run && journal.session.title === titleOf(sent.input.message.text);
  const session = isTitle ? { title: titleOf(input?.message.text ?? "") } : undefined;
  if (!input) return journal.append([], { taking: sent, session });
  if (session) await journal.append([], { session });
  const row = { ...sent, input };
  if (error) return appendPrompt(journal, row, [], [{ kind: "end", status: "failed", error }]);
  if (await claimantOf(context.host, journal.session))
    return journal.append([{ ...input.message, forClient: true, id: row.entryId, runId: row.runId }], { taking: row });
  const notes = row.runId === journal.state.run?.id ? [] : await saveBeforeRun(context);
  const { output } = row.input.message;
  await appendPrompt(journal, row, output ? [...notes, outputRequest(output)] : notes);
  crashPoint("prompt_delivered");
}

export function appendPrompt(
  journal: Journal,
  row: InboxRow<PromptInput>,
  before: NewEntry[] = [],
  after: NewEntry[] = [],
) {
  const entries = [...before, { ...row.input.message, id: row.entryId }, ...after];
  const settings = { ...journal.session.settings, ...row.input.settings };
  return journal.append(
    entries.map((entry) => ({ ...entry, runId: row.runId })),
    { taking: row, session: { settings, closing: true } },
  );
}

/** Takes a checkpoint, and gives the notes about whatever has become of the files since the last entry. */
export async function saveBeforeRun({ host, journal, signal }: StepContext): Promise<NewEntry[]> {
  const { sandboxId } = journal.session;
  if (!sandboxId) return [];
  await using lock = await lockSandbox(host, sandboxId, signal);
  const { written, sourceId } = lock.sandbox.record;
  const hadFolder = lock.sandbox.hasFolder;
  // A fork, or a session whose folder was freed, gets one only when a tool needs it.
  if (written ? !written.freed : !sourceId) await ensureFolder(lock, signal);
  if (hadFolder) await save(lock);
  return [...(await sandboxNotes(journal.state, lock.sandbox)), ...(await editNotes(journal, lock.sandbox))];
}

/** Records what a person said to a question. An approved call is then run like any other. */
export async function answer(
  { host, journal }: StepContext,
  row: InboxRow<AnswerInput>,
  open: OpenCall,
): Promise<void> {
  const { accepted } = row.input;
  // It may be the result of a tool that the caller runs.
  const text = row.input.text && (await secretsOf(host, journal.session.sandboxId)).mask(row.input.text);
  const about = { id: row.entryId, callIndex: open.index, tool: open.call.name };
  const from = open.question?.from;
  if (from) {
    const input = { ...row.input, questionId: from.questionId, sender: undefined };
    const passedOn = { entryId: newId(), runId: from.runId, input };
    const write = async (tx: Db) =>
      (await getSession(tx, { id: from.sessionId })) && addToInbox(tx, from.sessionId, passedOn);
    return journal.append([{ ...about, kind: "approval", passedOn: true }], { taking: row, write });
  }
  const isApproval = open.question?.wants === "approval";
  const refusal = isApproval ? "The user denied this call, so it was not run." : "The user declined to answer.";
  const entry: NewEntry = !accepted
    ? { ...about, kind: "tool_result", status: "not_run", text: text ? `${refusal} They said: ${text}` : refusal }
    : isApproval
      ? { ...about, kind: "approval" }
      : { ...about, kind: "tool_result", status: "ok", text: text ?? "" };
  return journal.append([entry], { taking: row });
}
