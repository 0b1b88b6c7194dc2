// What is in a session's message box.
import type { Entry } from "offshoot/client";
import { client } from "../../api/client.ts";
import { keepFile, maxFileBytes } from "../../ui/draft-files.ts";
import { drafts, toastError, useDraft } from "../../ui/index.ts";

export interface Attached {
  readonly name: string;
  /** The id of a file that the browser keeps, or with `isUploaded` of one that the server has. */
  readonly id: string;
  readonly isUploaded?: true;
}

export interface Message {
  readonly text: string;
  readonly files: readonly Attached[];
  /** The idempotency key of a try that may have arrived. An edit drops it. */
  readonly key?: string;
}

const empty: Message = { text: "", files: [] };
const nameOf = (sessionId: string) => `message ${sessionId}`;

export const readBox = (sessionId: string) => drafts.get<Message>(nameOf(sessionId)) ?? empty;
export const useBox = (sessionId: string) => useDraft<Message>(nameOf(sessionId))[0] ?? empty;

export function writeBox(sessionId: string, message = empty): void {
  drafts.set(nameOf(sessionId), message.text || message.files.length > 0 ? message : undefined);
}

export function editBox(sessionId: string, change: Partial<Message>): void {
  writeBox(sessionId, { ...readBox(sessionId), key: undefined, ...change });
}

/** Puts messages back in the box, ahead of whatever is being written. */
export function giveBack(sessionId: string, messages: readonly Message[]): void {
  const all = [...messages, readBox(sessionId)].filter(({ text, files }) => text || files.length > 0);
  const text = all.flatMap((message) => message.text || []).join("\n\n");
  writeBox(sessionId, all.length === 1 ? all[0] : { text, files: all.flatMap(({ files }) => files) });
}

/** Puts a prompt that a rewind has taken back in the box. Its files are fetched, since they may not have come by upload. */
export async function giveBackPrompt(sessionId: string, entry: Entry, text = ""): Promise<void> {
  giveBack(sessionId, [{ text, files: [] }]);
  for (const [index, { name }] of (entry.attachments ?? []).entries())
    await attach(sessionId, new File([await client.sessions.attachment(sessionId, entry.id, index)], name));
}

/** Adds the file at once. Resolves when it would outlast a reload, or the page has said that it would not. */
export async function attach(sessionId: string, file: File): Promise<void> {
  const { name, size } = file;
  if (size > maxFileBytes)
    return toastError({ message: `${name} is over ${maxFileBytes / 2 ** 20} MiB.`, hint: "Attach a part of it." });
  const { id, kept } = keepFile(file);
  editBox(sessionId, { files: [...readBox(sessionId).files, { name, id }] });
  await kept.catch(() =>
    toastError({ message: `The browser could not keep ${name}.`, hint: "After a reload, attach it again." }),
  );
}
