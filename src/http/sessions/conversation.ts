// Reading a session's conversation, stored and live, and the files that were attached to it.
import { z } from "zod";
import { notFound } from "../../core/errors.ts";
import { clip, formatBytes, looksBinary } from "../../core/text/text.ts";
import { findEntry, visibleLabels } from "../../sessions/find.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { fileIdOf, putUploadedFile } from "../../store/conversation/uploads.ts";
import { type PackedBlob, packBlob, putBlobs, readBlob } from "../../store/files/blobs.ts";
import { maxAttachedTextBytes, maxAttachmentBytes, prepareAttachment } from "../../tools/attachments.ts";
import { mediaTypeOf } from "../../tools/media/media-type.ts";
import { itemFrames } from "../omnigent/frames.ts";
import { flatten, pageOfItems } from "../omnigent/items.ts";
import { FlatItem, ItemFrame } from "../omnigent/wire.ts";
import { HttpError } from "../routing/errors.ts";
import type { Upload } from "../routing/route.ts";
import { seconds } from "../routing/snake.ts";
import { eventStream, eventStreamType } from "../routing/sse.ts";
import { maxSeq, pageOf, pageQuery, Seq } from "../routing/wire.ts";
import { presentEntry, presentQueued } from "./entries.ts";
import { entryFrames } from "./entry-frames.ts";
import { sessionRoute } from "./find.ts";
import { startOf, updatesOf } from "./updates.ts";
import { Entries, EntriesQuery, EntryFrame } from "./wire/entries.ts";
import { UploadedFile } from "./wire/sessions.ts";

export const conversationRoutes = [
  sessionRoute({
    on: "GET /v1/sessions/{id}/entries",
    summary: "Read its entries",
    query: EntriesQuery,
    reply: Entries,
    async handle({ runtime, session, query }) {
      const { db } = runtime.store;
      const end = query.at === undefined ? undefined : await findEntry(runtime, session, query.at);
      const inbox = end ? [] : await readInbox(db, session.id);
      const { after, before = maxSeq, limit } = query;
      const threadId = end?.threadId ?? session.threadId;
      const upTo = Math.min(before - 1, end?.seq ?? maxSeq);
      // Reading one more entry than was asked for shows whether there are more.
      const range =
        after === undefined ? { upTo, last: limit + 1 } : { after, upTo: Math.min(upTo, after + limit + 1) };
      const found = await readEntries(db, threadId, range);
      const entries = after === undefined ? found.slice(-limit) : found.slice(0, limit);
      const labels = new Map<string, string[]>();
      for (const [name, id] of await visibleLabels(runtime.store.db, session))
        labels.set(id, [...(labels.get(id) ?? []), name]);
      return {
        thread_id: threadId,
        entries: entries.map((entry) => presentEntry(entry, runtime.caller, labels.get(entry.id))),
        queued: presentQueued(inbox, entries),
        has_more: found.length > limit,
      };
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/items",
    summary: "Read its items",
    query: pageQuery(100, "asc"),
    reply: pageOf(FlatItem),
    async handle({ runtime, session, query }) {
      const page = await pageOfItems(runtime.store.db, session, query);
      return { ...page, data: page.data.map(flatten) };
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/stream",
    summary: "Stream what happens in it",
    query: z.object({
      format: z.enum(["items", "entries"]).default("items"),
      after: Seq.optional().describe("Start with the entries after this seq. Last-Event-ID outranks it."),
    }),
    reply: z.union([ItemFrame, EntryFrame]),
    replyType: eventStreamType,
    async handle(call) {
      const { runtime, session, query, request } = call;
      const { db } = runtime.store;
      const { format, after } = query;
      const start = await startOf(db, session, request.headers.get("last-event-id") ?? undefined, after);
      const frames = (signal: AbortSignal) => {
        const updates = updatesOf(call, session.id, start, signal);
        const { caller } = runtime;
        return format === "entries" ? entryFrames(updates, caller) : itemFrames(db, session, start, updates, caller);
      };
      return eventStream(call, frames, start.id);
    },
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/resources/files",
    summary: "Upload text, an image or a PDF, for a message to name",
    upload: "file",
    status: 201,
    reply: UploadedFile,
    async handle({ runtime, session, upload }) {
      const { name, bytes } = checkKind(upload as Upload);
      const blobs: PackedBlob[] = [];
      const attachment = await prepareAttachment(name, bytes, async (content) => {
        const blob = await packBlob(content);
        blobs.push(blob);
        return blob.hash;
      });
      await runtime.store.transaction(async (tx) => {
        await putBlobs(tx, blobs);
        await putUploadedFile(tx, session.id, attachment);
      });
      const created_at = seconds(Date.now());
      const metadata = { filename: name, media_type: attachment.mediaType, bytes: bytes.length, created_at };
      const id = fileIdOf(attachment);
      return { id, object: "session.resource", type: "file", session_id: session.id, name, metadata } as const;
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/entries/{entry}/attachments/{index}",
    summary: "Get the bytes of an entry's attachment",
    replyType: "*/*",
    async handle({ runtime, session, params }) {
      const entry = await findEntry(runtime, session, params.entry);
      const file = "attachments" in entry && /^\d+$/.test(params.index) && entry.attachments?.[Number(params.index)];
      if (!file) {
        const message = `Entry ${entry.seq} has no attachment '${clip(params.index, 20)}'.`;
        throw notFound(message, "They are counted from 0.");
      }
      const type = file.mediaType === "text/plain" ? "text/plain; charset=utf-8" : file.mediaType;
      return new Response(await readBlob(runtime.store.db, file.blob), { headers: { "content-type": type } });
    },
  }),
];

/** Checks a file's kind by its bytes, whatever the client calls it. */
function checkKind({ name: given, bytes }: Upload): Upload {
  const name = clip(given, 255) || "file";
  const isText = mediaTypeOf(bytes) === undefined;
  const hint = "Convert it to text, PDF, JPEG, PNG, GIF or WebP.";
  if (isText && looksBinary(bytes)) throw new HttpError(415, `${name} is not text, an image or a PDF.`, hint);
  const limit = isText ? maxAttachedTextBytes : maxAttachmentBytes;
  if (bytes.length > limit) throw new HttpError(413, `${name} is over ${formatBytes(limit)}.`, "Attach a part of it.");
  return { name, bytes };
}
