// The blobs that an export's entries name: attachments, and the whole output of commands.
import { writeFileSync } from "node:fs";
import type { Attachment, Entry } from "../../core/entries.ts";
import { blobsOfAttachment } from "../../core/entries.ts";
import type { Db } from "../../store/db/schema.ts";
import { hashOf, readBlob } from "../../store/files/blobs.ts";
import type { SecretGuard } from "../privacy/guard.ts";

/**
 * Collects the blobs of the entries that are added. `stored` has those that are exported unchanged. `masked` has copies
 * with their secrets replaced, each in the file that `at` gives for its hash.
 */
export function attachedBlobs(db: Db, guard: SecretGuard | undefined, at: (name: string) => string) {
  const blobs = { stored: new Set<string>(), masked: new Set<string>(), add };

  /** Returns the entry with the hashes that its blobs have in the export. */
  async function add(entry: Entry): Promise<Entry> {
    if (entry.kind !== "user" && entry.kind !== "tool_result") return entry;
    const attachments: Attachment[] = [];
    for (const attachment of entry.attachments ?? []) attachments.push(await addAttachment(attachment, entry.seq));
    const attached = entry.attachments ? { ...entry, attachments } : entry;
    if (attached.kind !== "tool_result" || !attached.output) return attached;
    return { ...attached, output: (await addText(attached.output)).blob };
  }

  async function addAttachment(attachment: Attachment, seq: number): Promise<Attachment> {
    if (attachment.mediaType.startsWith("text/"))
      return { ...attachment, ...(await addText(attachment.blob)), original: undefined };
    for (const hash of blobsOfAttachment(attachment)) {
      await guard?.check(`${attachment.name}, attached to entry ${seq}`, await readBlob(db, hash));
      blobs.stored.add(hash);
    }
    return attachment;
  }

  async function addText(hash: string): Promise<Pick<Attachment, "blob" | "bytes">> {
    const bytes = await readBlob(db, hash);
    const masked = (await guard?.maskText(bytes)) ?? bytes;
    const blob = masked === bytes ? hash : hashOf(masked);
    if (masked !== bytes) writeFileSync(at(blob), masked);
    (masked === bytes ? blobs.stored : blobs.masked).add(blob);
    return { blob, bytes: masked.length };
  }

  return blobs;
}
