// Input becomes durable here, before anyone is told that it was taken.

import { isDeepStrictEqual } from "node:util";
import type { Entry, QuestionBody } from "../../core/entries.ts";
import { conflict, refused } from "../../core/errors.ts";
import { isSettledIn } from "../../core/fold.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { type AnswerInput, type InboxRow, isKind, type PromptInput } from "../../core/inbox.ts";
import { isGivenModel } from "../../core/model-references.ts";
import type { Settings } from "../../core/settings.ts";
import { titleOf } from "../../core/text/text.ts";
import { addToInbox, readInbox, replaceInInbox } from "../../store/conversation/inbox.ts";
import { lockSession, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import { getEntry, readEntries } from "../../store/conversation/threads.ts";
import { addTimedPrompt, getTimedPrompt, replaceTimedPrompt } from "../../store/conversation/timed-prompts.ts";
import { markServed } from "../../store/coordination/served-runs.ts";
import type { Db } from "../../store/db/schema.ts";
import { hashOf, putBlobs } from "../../store/files/blobs.ts";
import type { Message } from "./message.ts";

interface Placement {
  readonly settings?: PromptInput["settings"];
  readonly steer?: boolean;
  readonly source?: PromptInput["source"];
  /** The run whose holder was found dead. If it is still open, it is closed, and the new prompt takes over. */
  readonly supersedes?: string | null;
  readonly timing?: PromptInput["timing"];
  /** A live process holds the session. */
  readonly isHeld?: boolean;
}

export async function acceptPrompt(
  tx: Db,
  sessionId: string,
  message: Message,
  placement: Placement = {},
): Promise<InboxRow> {
  const session = await lockSession(tx, sessionId);
  const { idempotencyKey: key, body } = message;
  const { settings, source, timing } = placement;
  const entryId = key === undefined ? newId() : entryIdFor(sessionId, key);
  const timed = key === undefined ? undefined : await getTimedPrompt(tx, entryId);
  const earlier = key === undefined ? undefined : (timed ?? (await acceptedEarlier(tx, sessionId, key)));
  const hasOtherText = earlier && !earlier.input.message.rewritten && earlier.input.message.text !== body.text;
  if (hasOtherText || (timed && !timing)) {
    throw conflict("That idempotency key has been used for another prompt.", "Give each prompt a key of its own.");
  }
  if (earlier && timing && !timed) return earlier;
  if (earlier) return acceptRepeat(tx, session, earlier, message, placement);

  if (!session.title) await updateSession(tx, sessionId, { title: titleOf(message.body.text) });
  const { phase, runId: latest, isSuspended } = session.summary;
  const open = phase === "open" || phase === "waiting" ? latest : null;
  // A run that has come to a question since then did not lose its holder, which released the lease on purpose.
  if (open && phase === "open" && !isSuspended && open === placement.supersedes && !placement.steer)
    await addToInbox(tx, sessionId, open, { kind: "stop", keepQueued: true });

  const joins = placement.steer ? (open ?? (await readInbox(tx, sessionId)).find(isKind("prompt"))?.runId) : undefined;
  await putBlobs(tx, message.blobs);
  const input = {
    kind: "prompt",
    message: body,
    template: message.template,
    settings,
    source,
    sender: message.sender,
  } as const;
  const runId = joins ?? newId();
  if (timing) return addTimedPrompt(tx, sessionId, { entryId, runId, input: { ...input, timing } });
  // The run that a subagent was made for is its parent's to resume.
  const isForParent = key !== undefined && key === session.parent?.callKey;
  if (message.serverId && !isForParent) await markServed(tx, { sessionId, runId, serverId: message.serverId });
  return addToInbox(tx, sessionId, runId, input, entryId);
}

/** The first sender has probably gone, and its model object with it. The prompt is now to run where it was sent again. */
async function acceptRepeat(
  tx: Db,
  session: SessionRecord,
  earlier: InboxRow<PromptInput>,
  { sender }: Message,
  { settings: { model } = {}, timing, isHeld }: Placement,
): Promise<InboxRow> {
  const withModel = <Kept extends Partial<Settings> | undefined>(kept: Kept): Kept =>
    isGivenModel(kept?.model) && isGivenModel(model) ? { ...kept, model } : kept;
  const row = { ...earlier, input: { ...earlier.input, sender, settings: withModel(earlier.input.settings) } };
  await (timing ? replaceTimedPrompt(tx, row) : replaceInInbox(tx, session.id, row));
  const isInterrupted = !isHeld && session.summary.phase === "open" && session.summary.runId === earlier.runId;
  if (isInterrupted) await updateSession(tx, session.id, { settings: withModel(session.settings) });
  return row;
}

/** A key needs no table: it decides the id of its prompt's entry, and there can be only one of those. */
const entryIdFor = (sessionId: string, key: string) =>
  hashOf(Buffer.from(JSON.stringify([sessionId, key]))).slice(0, 20);

/** The prompt that was sent with this key, whether it is still in the inbox or has reached the thread. */
export async function acceptedEarlier(
  db: Db,
  sessionId: string,
  key: string,
): Promise<InboxRow<PromptInput> | undefined> {
  const entryId = entryIdFor(sessionId, key);
  const row = (await readInbox(db, sessionId)).filter(isKind("prompt")).find((each) => each.entryId === entryId);
  const entry = row ? undefined : await getEntry(db, entryId);
  return entry?.kind === "user"
    ? { entryId, runId: entry.runId ?? "", input: { kind: "prompt", message: entry } }
    : row;
}

/** The first answer to a question stands. A different answer is refused, or a denial would be taken and the call still run. */
export async function acceptAnswer(
  tx: Db,
  { id, name }: SessionRecord,
  question: Entry<QuestionBody>,
  input: AnswerInput,
): Promise<InboxRow> {
  const session = await lockSession(tx, id);
  const first = (await readInbox(tx, id))
    .filter(isKind("answer"))
    .find((row) => row.input.questionId === input.questionId);
  const said = ({ accepted, text, always }: AnswerInput) => [accepted, text, always];
  if (first && isDeepStrictEqual(said(first.input), said(input))) return first;
  // Since the question was read, another answer may have been acted on, and the run may wait at its next question.
  const later = await readEntries(tx, question.threadId, { after: question.seq });
  const isOpen = session.threadId === question.threadId && !isSettledIn(later, question);
  if (!first && isOpen) return addToInbox(tx, id, question.runId ?? newId(), input);
  const hint = phrase`Continue with ${action("resume", name)}, or end the run with ${action("stop", name)}.`;
  throw refused(`What ${name} asked has been settled already.`, hint);
}
