import type { Attachment } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { wellFormed } from "../../core/text/text.ts";
import { findEntry } from "../../sessions/find.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { type PackedBlob, packBlob } from "../../store/files/blobs.ts";
import type { WithStore } from "../../store/store.ts";
import { RequestError } from "./failures.ts";
import type { PromptRequest } from "./request.ts";
import { attachmentScheme } from "./transcript.ts";

/** Checks a message's files, and stores nothing. No address is fetched: it would be a stranger's, from inside the network. */
export async function prepareFiles(
  runtime: WithStore,
  session: SessionRecord,
  files: PromptRequest["files"],
): Promise<{ attachments: Attachment[]; blobs: PackedBlob[] }> {
  const attachments: Attachment[] = [];
  const blobs: PackedBlob[] = [];
  async function keep(bytes: Uint8Array): Promise<string> {
    const blob = await packBlob(bytes);
    blobs.push(blob);
    return blob.hash;
  }
  for (const { url, filename } of files) {
    const name = wellFormed(filename || `file-${attachments.length + 1}`);
    const isStored = url.startsWith(attachmentScheme);
    attachments.push(await (isStored ? findStored(runtime, session, name, url) : prepare(name, url, keep)));
  }
  return { attachments, blobs };
}

async function prepare(name: string, url: string, keep: (bytes: Uint8Array) => Promise<string>): Promise<Attachment> {
  const [, base64] = /^data:[^,]*;base64,([A-Za-z0-9+/]*={0,2})$/.exec(url) ?? [];
  if (base64 === undefined)
    throw new RequestError("bad_input", `The url of ${name} is not a base64 data URL.`, "Send the file's content.");
  const { prepareAttachment } = await import("../../tools/attachments.ts");
  try {
    return await prepareAttachment(name, Buffer.from(base64, "base64"), keep);
  } catch (cause) {
    if (!(cause instanceof OffshootError) || cause.code !== "bad_input") throw cause;
    throw new RequestError(cause.code, cause.message, cause.hint, { cause });
  }
}

/** Only this session's entries are found. */
async function findStored(runtime: WithStore, session: SessionRecord, name: string, url: string): Promise<Attachment> {
  const [entryId = "", index] = url.slice(attachmentScheme.length).split("/");
  const entry = await findEntry(runtime, session, entryId).catch((error: unknown) => {
    if (!(error instanceof OffshootError) || error.code !== "not_found") throw error;
  });
  const attachment = entry?.kind === "user" && entry.attachments?.[Number(index)];
  if (attachment) return attachment;
  throw new RequestError("not_found", `This conversation has no file ${name}.`, "Attach it again.");
}
