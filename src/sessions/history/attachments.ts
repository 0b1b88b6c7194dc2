import { getEntry } from "../../store/conversation/threads.ts";
import { readBlob } from "../../store/files/blobs.ts";
import type { WithStore } from "../../store/store.ts";
import type { NamedBytes } from "../files/mentions.ts";

/** The images that came with a prompt, as they arrived, so that it can be sent again. */
export async function imagesOfPrompt({ store: { db } }: WithStore, entryId: string): Promise<NamedBytes[]> {
  const entry = await getEntry(db, entryId);
  const attached = (entry?.kind === "user" && entry.attachments) || [];
  return Promise.all(
    attached
      .filter(({ mediaType }) => mediaType.startsWith("image/"))
      .map(async ({ name, blob, original }) => ({ name, bytes: await readBlob(db, original ?? blob) })),
  );
}
