import { crashPoint } from "../../core/crash-point.ts";
import { nonEmpty } from "../../core/groups.ts";
import type { InboxRow, PromptInput } from "../../core/inbox.ts";
import { titleOf } from "../../core/text/text.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { endIfCutOff } from "../../sandbox/services/network.ts";
import { withActiveSpan } from "../../tracing/carrier.ts";
import { environmentAfter } from "../background/environment.ts";
import type { StepContext } from "../context.ts";
import type { NewEntry } from "../journal.ts";
import { reviseInput } from "../listeners/revisions.ts";
import { editNotes } from "../notes/edit-notes.ts";
import { sandboxNotes } from "../notes/sandbox-notes.ts";
import { outputRequest } from "../structured-output.ts";

/** Moves a prompt from the inbox to the thread. A prompt that starts a run is preceded by a checkpoint. */
export async function deliver(context: StepContext, sent: InboxRow<PromptInput>): Promise<void> {
  const { journal } = context;
  const filled = sent.input.template
    ? await (await import("./fill-template.ts")).fillTemplate(context, sent.input)
    : sent.input;
  const { input, error } = await reviseInput(context.listeners, filled);
  // The title was taken from the prompt as it was sent, which may hold what an extension has removed.
  const isTitle = input !== filled && !journal.state.run && journal.session.title === titleOf(sent.input.message.text);
  const session = isTitle ? { title: titleOf(input?.message.text ?? "") } : undefined;
  if (!input) return journal.append([], { taking: sent, session });
  if (session) await journal.append([], { session });
  const row = { ...sent, input };
  if (error) return appendPrompt(context, row, [], [{ kind: "end", status: "failed", error }]);
  if (await context.driver.leaveMessage(context, row)) return;
  const isSteering = row.runId === journal.state.run?.id;
  const notes = isSteering ? [] : await saveBeforeRun(context);
  const { agent } = { ...journal.session.settings, ...input.settings };
  const background = isSteering ? undefined : nonEmpty(await environmentAfter(context, agent, journal.entries));
  // If the sender had no trace, the run's own is stored, so that it stays in one after a restart.
  const carried = input.message.carried?.parentSpan ? input.message.carried : withActiveSpan(input.message.carried);
  const message = { ...input.message, ...(background && { background }), ...(carried && { carried }) };
  const { output } = message;
  await appendPrompt(
    context,
    { ...row, input: { ...input, message } },
    output ? [...notes, outputRequest(output)] : notes,
  );
  crashPoint("prompt_delivered");
}

export async function appendPrompt(
  { runtime, journal }: StepContext,
  row: InboxRow<PromptInput>,
  before: NewEntry[] = [],
  after: NewEntry[] = [],
): Promise<void> {
  const entries = [...before, { ...row.input.message, id: row.entryId }, ...after];
  const { session } = journal;
  const settings = { ...session.settings, ...row.input.settings };
  await journal.append(
    entries.map((entry) => ({ ...entry, runId: row.runId })),
    { taking: row, session: { settings, closing: true } },
  );
  await endIfCutOff(runtime, session, settings);
}

/** Takes a checkpoint, and returns notes about what has happened to the files since the last entry. */
export async function saveBeforeRun({ runtime, journal, signal }: StepContext): Promise<NewEntry[]> {
  const { sandboxId } = journal.session;
  if (!sandboxId) return [];
  await using lock = await lockSandbox(runtime, sandboxId, signal);
  const { written, sourceId } = lock.sandbox.record;
  const hadFolder = lock.sandbox.hasFolder;
  // A fork, or a session whose folder was freed, gets one only when a tool needs it.
  if (written ? !written.freed : !sourceId) await ensureFolder(lock, signal);
  if (hadFolder) await save(lock);
  return [...(await sandboxNotes(journal.state, lock.sandbox)), ...(await editNotes(journal, lock.sandbox))];
}
