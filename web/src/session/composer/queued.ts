// Hands queued messages back to the box when a stop or a rewind takes them, whoever asked for it. The page notes each
// one that it sends or sees queued, so it need not be open at that moment.
import type { QueuedPrompt } from "offshoot/client";
import { useEffect, useEffectEvent } from "react";
import { client } from "../../api/client.ts";
import { useIsReconnecting } from "../../api/connection.ts";
import { drafts, isGone, useDraft } from "../../ui/index.ts";
import { type Conversation, lastSeq } from "../conversation.ts";
import { giveBack, type Message } from "./box.ts";

/** A point in a session before which a message was certainly not an entry. */
export interface Moment {
  readonly threadId: string;
  readonly seq: number;
}

interface Queued extends Message {
  /** The id that its entry will have. */
  readonly id: string;
  readonly since: Moment;
}

export const momentIn = (conversation: Conversation): Moment => ({
  threadId: conversation.session.thread_id,
  seq: lastSeq(conversation),
});

const nameOf = (sessionId: string) => `queued ${sessionId}`;
const read = (sessionId: string) => drafts.get<Queued[]>(nameOf(sessionId)) ?? [];

/** The messages whose fate is known. A frame that is late must not have one watched, and handed back, again. */
const settled = new Set<string>();

export function watchQueued(sessionId: string, messages: readonly Queued[]): void {
  const known = read(sessionId);
  const added = messages.filter(({ id }) => !settled.has(id) && !known.some((other) => other.id === id));
  if (added.length > 0) drafts.set(nameOf(sessionId), [...known, ...added]);
}

/** Stops watching these, and gives those that were still watched. */
function settle(sessionId: string, messages: readonly Queued[]): Queued[] {
  const fresh = messages.filter(({ id }) => !settled.has(id));
  for (const { id } of fresh) settled.add(id);
  const rest = read(sessionId).filter(({ id }) => !settled.has(id));
  if (fresh.length > 0) drafts.set(nameOf(sessionId), rest.length > 0 ? rest : undefined);
  return fresh;
}

const messageOf = ({ id, text, preface, attachments = [] }: QueuedPrompt, since: Moment): Queued => ({
  ...{ id, text: preface ?? text, since },
  files: attachments.map(({ name, file_id }) => ({ name, id: file_id, isUploaded: true })),
});

export function useHandBack(conversation: Conversation): void {
  const { session, queued } = conversation;
  const [watched] = useDraft<Queued[]>(nameOf(session.id));
  const isReconnecting = useIsReconnecting();
  const update = useEffectEvent(() => {
    const since = momentIn(conversation);
    const seen = queued.map((prompt) => messageOf(prompt, since));
    watchQueued(session.id, seen);
    const missing = read(session.id).filter(({ id }) => !queued.some((prompt) => prompt.id === id));
    // If the server cannot be asked now, it is asked again when the page has reconnected.
    if (missing.length > 0) handBackCancelled(session.id, missing).catch(() => {});
  });
  useEffect(() => update(), [watched, queued, isReconnecting]);
}

/** The page's own view can be behind, so the server is asked. */
async function handBackCancelled(sessionId: string, missing: readonly Queued[]): Promise<void> {
  const after = Math.min(...missing.map(({ since }) => since.seq));
  const { thread_id, entries, queued } = await client.sessions.entries(sessionId, { after });
  const gone = missing.filter(({ id }) => !queued.some((prompt) => prompt.id === id));
  const cancelled: Queued[] = [];
  for (const message of gone.filter(({ id }) => !entries.some((entry) => entry.id === id))) {
    // A rewind takes the stop's own entry away. With neither, an extension has taken the message.
    const isCancelled =
      thread_id === message.since.threadId
        ? entries.some((entry) => entry.kind === "end" && entry.status === "stopped" && entry.seq > message.since.seq)
        : !(await wasDelivered(sessionId, message));
    if (isCancelled) cancelled.push(message);
  }
  const back = settle(sessionId, gone).filter((message) => cancelled.includes(message));
  const messages = back.map(({ text, files }) => ({ text, files }));
  if (messages.length > 0) giveBack(sessionId, messages);
}

/** This finds an entry in an attempt that a rewind left, too. */
const wasDelivered = (sessionId: string, { id }: Queued) =>
  client.sessions.entries(sessionId, { at: id, limit: 1 }).then(
    () => true,
    (error: unknown) => (isGone(error) ? false : Promise.reject(error)),
  );
