// What happens to a timed prompt once it is stored: it is listed, cancelled, or moved to the inbox when it is due.
import { notFound } from "../../core/errors.ts";
import type { InboxRow } from "../../core/inbox.ts";
import { clip } from "../../core/text/text.ts";
import { addToInbox } from "../../store/conversation/inbox.ts";
import { lockSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { readTimedPrompts, type TimedRow, takeTimedPrompt } from "../../store/conversation/timed-prompts.ts";
import type { WithStore } from "../../store/store.ts";

export interface TimedPrompt {
  /** The id that its entry will have. */
  readonly id: string;
  readonly runId: string;
  readonly text: string;
  /** ISO 8601. */
  readonly at: string;
}

const view = ({ entryId, runId, input }: TimedRow): TimedPrompt => ({
  id: entryId,
  runId,
  text: input.message.text,
  at: new Date(input.timing.dueAt).toISOString(),
});

export async function listTimedPrompts({ store }: WithStore, session: SessionRecord): Promise<TimedPrompt[]> {
  return (await readTimedPrompts(store.db, session.id)).map(view);
}

export async function cancelTimedPrompt(
  { store }: WithStore,
  session: SessionRecord,
  id: string,
): Promise<TimedPrompt> {
  const row = await takeTimedPrompt(store.db, session.id, id);
  if (row) return view(row);
  throw notFound(
    `${session.name} has no timed prompt '${clip(id, 80)}' that still waits.`,
    "If its time has come, it is queued or has run. Stopping the session ends it then.",
  );
}

/** Moves the prompt to the inbox, for this process to run. Undefined if it was cancelled, or another was quicker. */
export async function queueTimedPrompt(
  { store }: WithStore,
  sessionId: string,
  entryId: string,
): Promise<InboxRow | undefined> {
  const sender = await store.leases.announce();
  return store.transaction(async (tx) => {
    // Under this lock, a prompt that repeats the key finds the row in one table or the other.
    await lockSession(tx, sessionId);
    const row = await takeTimedPrompt(tx, sessionId, entryId);
    return row && addToInbox(tx, sessionId, row.runId, { ...row.input, sender }, entryId);
  });
}
