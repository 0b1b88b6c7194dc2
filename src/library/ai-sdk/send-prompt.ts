// A client's message becomes a prompt: a new one, one in the place of an earlier one, or none if the request is a repeat.
import { setTimeout as sleep } from "node:timers/promises";
import type { Attachment, Entry, UserBody } from "../../core/entries.ts";
import { toFailure } from "../../core/errors.ts";
import { type InboxRow, isKind } from "../../core/inbox.ts";
import { readSessionSnapshot } from "../../runs/engines/goal.ts";
import { acceptedEarlier } from "../../runs/input/accept.ts";
import type { Prompt } from "../../runs/input/send.ts";
import { checkCanContinue } from "../../runs/resume.ts";
import { changedSettings } from "../../runs/settings.ts";
import { rewindSession } from "../../sessions/rewind/rewind.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { addToInbox, readInbox, takeFromInbox } from "../../store/conversation/inbox.ts";
import { readSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { hashOf, putBlobs } from "../../store/files/blobs.ts";
import { RequestError, reloadHint } from "./failures.ts";
import { prepareFiles } from "./files.ts";
import type { PromptRequest } from "./request.ts";
import { messageIdOf } from "./transcript.ts";

/** The run that a request is about, and the input that it stored, unless it was a repeat. */
export interface Sent {
  readonly runId: string;
  readonly row?: InboxRow;
}

/** A prompt that the session has, in its thread or as a `row` of its inbox. */
type StoredPrompt = UserBody & Pick<Entry, "id"> & { readonly runId: string; readonly row?: InboxRow };

/** The caller holds the chat's lease. `settings` is the prompt's options. */
export async function sendPrompt(
  runtime: Runtime,
  session: SessionRecord,
  request: PromptRequest,
  settings: Prompt,
): Promise<Sent> {
  const { db } = runtime.store;
  const { kind, messageId } = request;
  const prompts = await promptsOf(db, session);
  const stored = prompts.findLast((each) => messageIdOf(each) === messageId);
  // The key of a new message outlives its place in the thread, so a late repeat cannot bring back what was taken out.
  const idempotencyKey = settings.idempotencyKey ?? (kind === "new" ? `chat message ${messageId}` : undefined);
  if (idempotencyKey !== undefined && (await acceptedEarlier(db, session.id, idempotencyKey))) {
    if (!stored) throw new RequestError("conflict", "That message has been sent before.", reloadHint);
    if (kind !== "new") return { runId: stored.runId };
  }
  // A retry of a message that never arrived looks like an edit or a regeneration of it.
  const last = prompts.at(-1);
  const isNext = request.previousId === undefined || request.previousId === (last ? messageIdOf(last) : null);
  if (!stored && kind !== "new" && !isNext)
    throw new RequestError("not_found", "This conversation has no such message.", reloadHint);

  const again = kind === "regenerate" ? stored : undefined;
  const { attachments = [], blobs = [] } = again
    ? { ...again, blobs: [] }
    : await prepareFiles(runtime, session, request.files);
  // What an extension made of the text would be rewritten a second time.
  const text = again && !again.rewritten ? again.text : request.text;
  const digest = digestOf(text, attachments);
  if (stored && isRepeat(request, digest, stored, { session, isLast: stored === last })) return { runId: stored.runId };
  if (stored && kind === "new")
    throw new RequestError("conflict", "Another message has that id.", "Give each message an id of its own.");

  const prompt: Prompt = {
    ...settings,
    ...{ text, attach: attachments, idempotencyKey, messageId },
    request: { digest, ...(kind !== "new" && { resent: true }) },
    async along(tx, { runId }) {
      await putBlobs(tx, blobs);
      await dismissQuestion(tx, session.id, runId);
    },
  };
  if (stored) {
    // Nothing is taken back for a prompt that would be refused.
    const changes = await changedSettings(runtime, session, prompt);
    await checkCanContinue(runtime, { ...session, settings: { ...session.settings, ...changes } }, prompt.maxCostUsd);
    if (!(stored.row && (await takeFromInbox(db, stored.row)))) await rewindBefore(runtime, session.id, stored.id);
  }
  const row = await runtime.runs.accept(await readSession(db, session.id), prompt);
  return { runId: row.runId, row };
}

/** A person who writes a message has passed over the open question. Its run ends, or the message would wait behind it unseen. */
export async function dismissQuestion(db: Db, sessionId: string, queuedRunId: string): Promise<void> {
  const { inbox, session } = await readSessionSnapshot(db, sessionId);
  const { phase, runId } = session.summary;
  const isBehind = runId !== queuedRunId && inbox.some((row) => row.runId === queuedRunId);
  if (phase === "waiting" && runId && isBehind && inbox.every(isKind("prompt")))
    await addToInbox(db, sessionId, runId, { kind: "stop", keepQueued: true });
}

async function promptsOf(db: Db, { id, threadId }: SessionRecord): Promise<StoredPrompt[]> {
  // The inbox is read first, so that a prompt on its way to the thread is seen twice rather than never.
  const inbox = (await readInbox(db, id)).filter(isKind("prompt"));
  const delivered = (await readEntries(db, threadId)).filter((entry) => entry.kind === "user");
  const queued = inbox.filter(({ entryId }) => !delivered.some((entry) => entry.id === entryId));
  return [
    ...delivered.map((entry) => ({ ...entry, runId: entry.runId ?? `reply-${entry.id}` })),
    ...queued.map((row) => ({ ...row.input.message, id: row.entryId, runId: row.runId, row })),
  ];
}

const digestOf = (text: string, attachments: readonly Attachment[]): string =>
  hashOf(Buffer.from(JSON.stringify([text, attachments.map(({ blob }) => blob)])));

/** `useChat` gives a request no id, so a repeat is known by what it would do. */
function isRepeat(
  { kind, messageId, namedId }: PromptRequest,
  digest: string,
  stored: StoredPrompt,
  { session: { summary }, isLast }: { session: SessionRecord; isLast: boolean },
): boolean {
  const isSame = digest === (stored.request?.digest ?? digestOf(stored.text, stored.attachments ?? []));
  const wasResent = stored.request?.resent === true;
  switch (kind) {
    case "new":
      return isSame;
    case "edit":
      return isSame && (wasResent || isLast);
    case "regenerate":
      if (namedId !== undefined && namedId !== messageId) return wasResent && namedId !== stored.runId;
      // A request for the last message that comes after later ones is late, and must not take those back.
      if (namedId === undefined && wasResent && !isLast) return true;
      // Once the new reply is there, the same request is how a person asks for yet another.
      return stored.row !== undefined || (wasResent && summary.runId === stored.runId && summary.phase === "open");
  }
}

const maxBusyMs = 5000;

/** Stops the session's run, and takes the conversation and the files back to just before a prompt. */
async function rewindBefore(runtime: Runtime, sessionId: string, before: string): Promise<void> {
  for (const deadline = Date.now() + maxBusyMs; ; await sleep(25)) {
    const session = await readSession(runtime.store.db, sessionId);
    try {
      await runtime.runs.stop(session);
      return void (await rewindSession(runtime, session, { before }));
    } catch (error) {
      // The holder of a run that has ended keeps the session for a moment longer.
      if (toFailure(error).code !== "busy" || Date.now() > deadline) throw error;
    }
  }
}
