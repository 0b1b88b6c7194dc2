import type { Attachment, Entry as Stored } from "../../core/entries.ts";
import type { Reader } from "../../core/hints/phrase.ts";
import { type InboxRow, isKind } from "../../core/inbox.ts";
import { fileIdOf } from "../../store/conversation/uploads.ts";
import { viewEntry } from "../../views/entry.ts";
import { seconds, snake } from "../routing/snake.ts";
import type { Entry, QueuedPrompt } from "./wire/entries.ts";

const presentAttachment = (attachment: Attachment) => {
  const { name, mediaType, bytes } = attachment;
  return { file_id: fileIdOf(attachment), name, media_type: mediaType, bytes };
};

export function presentEntry(entry: Stored, reader: Reader, labels?: readonly string[]): Entry {
  const view = viewEntry(entry, reader);
  return {
    ...snake(view),
    labels,
    created_at: seconds(entry.createdAt),
    usage: view.usage && snake(view.usage),
    attachments: "attachments" in entry ? entry.attachments?.map(presentAttachment) : undefined,
  } as Entry;
}

/** The inbox is read before the entries, so a prompt on its way to the thread can be in both. */
export const queuedPrompts = (inbox: readonly InboxRow[], entries: readonly Stored[]) =>
  inbox.filter(isKind("prompt")).filter(({ entryId }) => !entries.some(({ id }) => id === entryId));

export const presentQueued = (inbox: readonly InboxRow[], entries: readonly Stored[]): QueuedPrompt[] =>
  queuedPrompts(inbox, entries).map(({ entryId, runId, input: { message, review } }) => ({
    id: entryId,
    run_id: runId,
    text: message.text,
    preface: review?.preface,
    attachments: message.attachments?.map(presentAttachment),
  }));
