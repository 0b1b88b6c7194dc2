import { Yielder } from "../core/async/event-loop.ts";
import { disposeOnError } from "../core/async/scope-stack.ts";
import { crashPoint } from "../core/crash-point.ts";
import type { Entry, EntryBody, EntryHead } from "../core/entries.ts";
import { busy } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { recordRepository } from "../sandbox/git/repository.ts";
import { waitForLease } from "../sandbox/system/wait-for-lease.ts";
import { type SessionPlan, storeSession } from "../sessions/lifecycle/store-session.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { recordImport } from "../store/conversation/imports.ts";
import { indexEntry } from "../store/conversation/search-index.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { dropStaged, handOverStaged } from "../store/conversation/staging.ts";
import { createThread, getEntry, insertEntry } from "../store/conversation/threads.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { importResource, type Resource } from "../store/coordination/resources.ts";
import type { Db } from "../store/db/schema.ts";
import { BlobBatch } from "../store/files/batch.ts";
import { hashOf, readBlob } from "../store/files/blobs.ts";
import { insertCheckpoint, type NewCheckpoint } from "../store/files/checkpoints.ts";
import type { Repository, RepositoryLocation } from "../store/files/repositories.ts";

/** What one transaction takes, so that other writers wait for a fraction of a second. */
const batch = { rows: 200, bytes: 512 * 1024 };

/** Where an entry is, or will be. */
export type Placed = Pick<EntryHead, "id" | "seq" | "threadId">;

export type Unplaced = EntryBody & Omit<EntryHead, "seq" | "threadId">;

/**
 * A session on its way into the store. Nothing shows what is written here until `establish`, and it is deleted if that
 * never comes: on disposal, or after a kill by the next import or `gc`. A repository has one import at a time.
 */
export class StagedImport implements AsyncDisposable {
  readonly repository: Repository;
  readonly #runtime: Runtime;
  readonly #lease: Lease;
  readonly #blobs: BlobBatch;
  readonly #yielder = new Yielder();
  #writes: ((tx: Db) => Promise<unknown>)[] = [];
  #bytes = 0;
  #latest: Placed | undefined;

  private constructor(runtime: Runtime, repository: Repository, lease: Lease) {
    this.repository = repository;
    this.#runtime = runtime;
    this.#lease = lease;
    this.#blobs = new BlobBatch(runtime.store);
  }

  static async open(runtime: Runtime, location: RepositoryLocation): Promise<StagedImport> {
    const repository = await recordRepository(runtime, location);
    // Holding a lease also keeps `gc` from the blobs and checkpoints that nothing refers to yet.
    const lease = await waitForLease(runtime, importResource(repository.id), "an import into this repository");
    await disposeOnError(lease, () => dropStaged(runtime.store.db, importResource(repository.id)));
    return new StagedImport(runtime, repository, lease);
  }

  get #owner(): Resource {
    return importResource(this.repository.id);
  }

  async addBlob(bytes: Uint8Array, hash = hashOf(bytes)): Promise<string> {
    await this.#blobs.add(bytes, hash);
    return hash;
  }

  async readBlob(hash: string): Promise<Buffer> {
    await this.#blobs.flush();
    return readBlob(this.#runtime.store.db, hash);
  }

  /** `bytes` is the checkpoint's approximate size. */
  addCheckpoint(record: NewCheckpoint, bytes: number): Promise<void> {
    return this.#write(bytes, (tx) => insertCheckpoint(tx, record));
  }

  /** Adds an entry after `parent`: on its thread if it was the last one added, and otherwise on a fork. */
  async addEntry(unplaced: Unplaced, parent: Placed | undefined, bytes: number): Promise<Placed> {
    const isSameThread = parent && parent.id === this.#latest?.id;
    const placed = { id: unplaced.id, seq: (parent?.seq ?? 0) + 1, threadId: isSameThread ? parent.threadId : newId() };
    const entry: Entry = { ...unplaced, ...placed };
    this.#latest = placed;
    await this.#write(bytes, async (tx) => {
      if (!isSameThread) await threadAfter(tx, this.#owner, parent, placed.threadId);
      await indexEntry(tx, this.#runtime.store.dialect, await insertEntry(tx, entry), entry);
    });
    return placed;
  }

  /** Turns what is staged into a session whose conversation ends at `last`. */
  async establish(blueprint: SessionPlan, last: Placed | undefined, digest: string): Promise<SessionRecord> {
    await this.#flush();
    await this.#blobs.flush();
    crashPoint("import_staged");
    const { session } = await storeSession(this.#runtime, {
      ...blueprint,
      thread: (tx, sessionId) => threadAfter(tx, sessionId, last),
      along: async (tx, established) => {
        const { id } = established.session;
        await this.#lease.fence(tx);
        await handOverStaged(tx, this.#owner, id);
        await recordImport(tx, digest, id);
        await blueprint.along?.(tx, established);
      },
    });
    return (await getSession(this.#runtime.store.db, { id: session.id })) ?? session;
  }

  async #write(bytes: number, write: (tx: Db) => Promise<unknown>): Promise<void> {
    this.#writes.push(write);
    this.#bytes += bytes;
    if (this.#writes.length >= batch.rows || this.#bytes >= batch.bytes) await this.#flush();
  }

  async #flush(): Promise<void> {
    const writes = this.#writes;
    [this.#writes, this.#bytes] = [[], 0];
    if (writes.length === 0) return;
    await this.#runtime.store.transaction(async (tx) => {
      await this.#lease.fence(tx);
      for (const write of writes) await write(tx);
    });
    crashPoint("import_batch_stored");
    if (this.#yielder.isDue) await this.#yielder.yield();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { store } = this.#runtime;
    // If the lease is lost, the staged rows are another import's. A failure here must not hide an earlier error.
    await store
      .transaction((tx) => this.#lease.fence(tx))
      .then(() => dropStaged(store.db, this.#owner))
      .catch(() => {});
    await this.#lease[Symbol.asyncDispose]();
  }
}

/**
 * Creates a thread that continues from `last`. It inherits entries but no work, so a session that is put on one never
 * takes up a run or a call that an import left open.
 */
export async function threadAfter(tx: Db, sessionId: string, last: Placed | undefined, id?: string): Promise<string> {
  const entry = last && (await getEntry(tx, last.id));
  if (entry || !last) return createThread(tx, sessionId, entry, id);
  throw busy("An earlier import of this session was removed meanwhile.", "Import it again.");
}
