// The bytes of the files that drafts name. They are too large for the drafts' own storage.
import { createStore, del, delMany, get, keys, set } from "idb-keyval";

/** The server's limit for an attachment. */
export const maxFileBytes = 50 * 1024 * 1024;
/** A draft can be abandoned with its tab, which leaves nobody to forget its files. */
const keptMs = 30 * 24 * 60 * 60 * 1000;

const store = createStore("offshoot", "draft-files");
const inMemory = new Map<string, Promise<ArrayBuffer>>();

/** The file can be read by its `id` at once. It lasts over a reload once `kept` resolves. */
export function keepFile(file: Blob): { id: string; kept: Promise<void> } {
  const id = `${Date.now()} ${Math.random()}`;
  // A browser refuses to send a picked file that has changed on disk since, so it is copied now.
  const bytes = file.arrayBuffer();
  inMemory.set(id, bytes);
  async function keep() {
    await set(id, await bytes, store);
    const isOld = (other: string) => Number.parseInt(other, 10) < Date.now() - keptMs;
    await delMany((await keys<string>(store)).filter(isOld), store);
  }
  return { id, kept: keep() };
}

export async function readFile(id: string): Promise<Blob | undefined> {
  const bytes = await (inMemory.get(id) ?? get<ArrayBuffer>(id, store)).catch(() => undefined);
  return bytes && new Blob([bytes]);
}

export function forgetFile(id: string): void {
  inMemory.delete(id);
  // What cannot be deleted now goes when it is old.
  del(id, store).catch(() => {});
}
