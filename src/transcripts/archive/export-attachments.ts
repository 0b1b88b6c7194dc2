// The blobs that an export's entries name: attachments, and the whole output of commands.
import { writeFileSync } from "node:fs";
import type { Attachment, Entry } from "../../core/entries.ts";
import { blobsOfAttachment } from "../../core/entry-blobs.ts";
import type { Db } from "../../store/db/schema.ts";
import { hashOf, readBlob } from "../../store/files/blobs.ts";
import type { SecretGuard } from "../privacy/guard.ts";

export class AttachedBlobs {
  /** The blobs that are exported unchanged. */
  readonly stored = new Set<string>();
  /** Copies with their secrets replaced, each in the file that `at` gives for its hash. */
  readonly masked = new Set<string>();
  readonly #db: Db;
  readonly #guard: SecretGuard | undefined;
  readonly #at: (name: string) => string;

  constructor(db: Db, guard: SecretGuard | undefined, at: (name: string) => string) {
    this.#db = db;
    this.#guard = guard;
    this.#at = at;
  }

  /** Returns the entry with the hashes that its blobs have in the export. */
  async add(entry: Entry): Promise<Entry> {
    if (entry.kind !== "user" && entry.kind !== "tool_result") return entry;
    const attachments: Attachment[] = [];
    for (const attachment of entry.attachments ?? [])
      attachments.push(await this.#addAttachment(attachment, entry.seq));
    const attached = entry.attachments ? { ...entry, attachments } : entry;
    if (attached.kind !== "tool_result" || !attached.output) return attached;
    return { ...attached, output: (await this.#addText(attached.output)).blob };
  }

  async #addAttachment(attachment: Attachment, seq: number): Promise<Attachment> {
    if (attachment.mediaType.startsWith("text/"))
      return { ...attachment, ...(await this.#addText(attachment.blob)), original: undefined };
    for (const hash of blobsOfAttachment(attachment)) {
      await this.#guard?.check(`${attachment.name}, attached to entry ${seq}`, await readBlob(this.#db, hash));
      this.stored.add(hash);
    }
    return attachment;
  }

  async #addText(hash: string): Promise<Pick<Attachment, "blob" | "bytes">> {
    const bytes = await readBlob(this.#db, hash);
    const masked = (await this.#guard?.maskText(bytes)) ?? bytes;
    const blob = masked === bytes ? hash : hashOf(masked);
    if (masked !== bytes) writeFileSync(this.#at(blob), masked);
    (masked === bytes ? this.stored : this.masked).add(blob);
    return { blob, bytes: masked.length };
  }
}
