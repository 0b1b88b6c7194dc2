// Messages on their way to a session. Each has its key before it leaves the box, and is sent with that key until the
// server answers, over reloads too. So it is neither lost nor run twice.
import type { Content } from "offshoot/client";
import { useEffect } from "react";
import { client } from "../../api/client.ts";
import { isUnanswered, newKey } from "../../api/send.ts";
import { forgetFile, readFile } from "../../ui/draft-files.ts";
import { drafts, toastError, useDraft } from "../../ui/index.ts";
import { describeError } from "../../ui/notice.tsx";
import { type Attached, giveBack, type Message, readBox, writeBox } from "./box.ts";
import { type Moment, watchQueued } from "./queued.ts";

export interface Outgoing extends Message {
  readonly key: string;
  readonly steer: boolean;
  readonly since: Moment;
  /** A try has had no answer. */
  readonly isDelayed?: true;
}

const [firstRetryMs, lastRetryMs] = [200, 3000];

const nameOf = (sessionId: string) => `outbox ${sessionId}`;
const refusalOf = (sessionId: string) => `refusal ${sessionId}`;
const read = (sessionId: string) => drafts.get<Outgoing[]>(nameOf(sessionId)) ?? [];
const write = (sessionId: string, all: Outgoing[]) => drafts.set(nameOf(sessionId), all.length > 0 ? all : undefined);

export const useOutbox = (sessionId: string) => useDraft<Outgoing[]>(nameOf(sessionId))[0] ?? [];

/** The sessions whose message box is on the page. */
const onPage = new Set<string>();

/** Why the last message came back to the box. */
export function useRefusal(sessionId: string) {
  useEffect(() => {
    onPage.add(sessionId);
    return () => void onPage.delete(sessionId);
  }, [sessionId]);
  return useDraft<ReturnType<typeof describeError>>(refusalOf(sessionId));
}

function giveBackRefused(sessionId: string, message: Outgoing, error: unknown): void {
  const refusal = describeError(error);
  takeBack(sessionId, message);
  drafts.set(refusalOf(sessionId), refusal);
  if (!onPage.has(sessionId))
    toastError({ message: `A message was not sent. ${refusal.message}`, hint: "It is back in its session's box." });
}

export function sendBox(sessionId: string, options: Pick<Outgoing, "steer" | "since">): void {
  const message = readBox(sessionId);
  writeBox(sessionId);
  write(sessionId, [...read(sessionId), { ...message, ...options, key: message.key ?? newKey() }]);
  drafts.set(refusalOf(sessionId), undefined);
  void flush(sessionId);
}

/** False if the message has left the outbox already. */
function remove(sessionId: string, { key }: Outgoing): boolean {
  const all = read(sessionId);
  const others = all.filter((other) => other.key !== key);
  write(sessionId, others);
  return others.length < all.length;
}

export function takeBack(sessionId: string, message: Outgoing): void {
  const { text, files, key } = message;
  if (remove(sessionId, message)) giveBack(sessionId, [{ text, files, key }]);
}

/** Continues with what an earlier page left unsent, whichever session this one shows. */
export function flushOutboxes(): void {
  for (const sessionId of drafts.namesAfter(nameOf(""))) void flush(sessionId);
}

const flushing = new Set<string>();

/** Sends one message at a time, so that they arrive in the order in which they were written. */
async function flush(sessionId: string): Promise<void> {
  if (flushing.has(sessionId)) return;
  flushing.add(sessionId);
  let waitMs = firstRetryMs;
  for (let [next] = read(sessionId); next; [next] = read(sessionId)) {
    try {
      await deliver(sessionId, next);
    } catch (error) {
      if (isUnanswered(error)) {
        const delayed = read(sessionId).map((message): Outgoing => ({ ...message, isDelayed: true }));
        write(sessionId, delayed);
        await new Promise((resolve) => setTimeout(resolve, waitMs));
        waitMs = Math.min(waitMs * 2, lastRetryMs);
      } else {
        giveBackRefused(sessionId, next, error);
      }
    }
  }
  flushing.delete(sessionId);
}

async function deliver(sessionId: string, message: Outgoing): Promise<void> {
  const { text, steer, key, since } = message;
  const files: Attached[] = [];
  for (const file of message.files) files.push(await upload(sessionId, file));
  const content: Content[] = text.trim() ? [{ type: "input_text", text }] : [];
  for (const { id } of files) content.push({ type: "input_file", file_id: id });
  const { item_id: id } = await client.sessions.prompt(sessionId, content, { steer, idempotencyKey: key });

  if (id) watchQueued(sessionId, [{ id, text, files, since }]);
  // It may have been taken back while this try was under way.
  const isStillWanted = remove(sessionId, message);
  if (readBox(sessionId).key === key) writeBox(sessionId);
  if (isStillWanted) for (const file of message.files) forgetFile(file.id);
}

/** The same file gets the same id again, so this needs no key. */
async function upload(sessionId: string, file: Attached): Promise<Attached> {
  if (file.isUploaded) return file;
  const { name } = file;
  const bytes = await readFile(file.id);
  if (!bytes) throw new Error(`The browser cannot read ${name}. Remove it, and attach it again.`);
  return { name, id: (await client.sessions.upload(sessionId, bytes, name)).id, isUploaded: true };
}
