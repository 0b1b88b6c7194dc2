import { hostname } from "node:os";
import { OffshootError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { Presence } from "./backend.ts";
import { markChanged, sessionOfTopic, sessionTopic } from "./changes.ts";
import type { Db } from "./schema.ts";

export interface Holder {
  readonly pid: number;
  readonly host: string;
}

/** The sole right to something. It ends when it is disposed of, or when its process dies. */
export interface Lease extends AsyncDisposable {
  readonly epoch: number;
  /** The holder before this one died with it, and may have left work half done. */
  readonly inherited: boolean;
  /** Fails `tx` unless this is still the lease, and keeps it so until `tx` ends. */
  fence(tx: Db): Promise<void>;
  /** Lets go as part of `tx`. */
  release(tx: Db): Promise<void>;
}

export interface LiveLease {
  readonly resource: string;
  readonly holder: Holder;
  readonly acquiredAt: number;
}

export const sessionResource = sessionTopic;

/** Locks come and go at every step, and nobody watches them. */
function markIfSession(db: Db, resource: string): void {
  if (sessionOfTopic(resource)) markChanged(db, resource);
}

export class Leases {
  readonly #db: Db;
  readonly #presence: Presence;
  readonly #holderId = newId();
  /** What we hold. A row that names us and is not here is one whose release could not be written. */
  readonly #held = new Set<string>();
  #announced: Promise<void> | undefined;

  constructor(db: Db, presence: Presence) {
    this.#db = db;
    this.#presence = presence;
  }

  /** The lease, or undefined while a live holder has it. One that is borrowed goes back to its dead holder's name. */
  async tryAcquire(resource: string, { borrow = false } = {}): Promise<Lease | undefined> {
    this.#announced ??= this.#presence.announce(this.#holderId);
    await this.#announced;
    if (this.#held.has(resource)) return undefined;
    this.#held.add(resource);
    let lease: Lease | undefined;
    try {
      lease = await this.#take(resource, borrow);
      return lease;
    } finally {
      if (!lease) this.#held.delete(resource);
    }
  }

  async #take(resource: string, borrow: boolean): Promise<Lease | undefined> {
    const db = this.#db;
    const row = await db.selectFrom("leases").selectAll().where("resource", "=", resource).executeTakeFirst();
    const other = row?.holder_id === this.#holderId ? undefined : row?.holder_id;
    if (other && (await this.#presence.isLive(other))) return undefined;

    const epoch = (row?.epoch ?? 0) + 1;
    const holder = JSON.stringify({ pid: process.pid, host: hostname() } satisfies Holder);
    const ours = { epoch, holder_id: this.#holderId, holder, acquired_at: Date.now() };
    const taken = await db
      .insertInto("leases")
      .values({ resource, ...ours })
      .onConflict((conflict) =>
        conflict
          .column("resource")
          .doUpdateSet(ours)
          .where("leases.epoch", "=", epoch - 1),
      )
      .executeTakeFirst();
    if (!taken.numInsertedOrUpdatedRows) return undefined;
    markIfSession(db, resource);
    return this.#lease(resource, epoch, Boolean(other), (borrow && other) || null);
  }

  #lease(resource: string, epoch: number, inherited: boolean, nextHolderId: string | null): Lease {
    const update = (db: Db) =>
      db
        .updateTable("leases")
        .where("resource", "=", resource)
        .where("epoch", "=", epoch)
        .where("holder_id", "=", this.#holderId);
    const release = async (db: Db) => void (await update(db).set({ holder_id: nextHolderId, holder: null }).execute());
    let disposed = false;
    return {
      epoch,
      inherited,
      release,
      async fence(tx) {
        // An update and not a read, so that on PostgreSQL the row stays locked.
        if ((await update(tx).set({ epoch }).executeTakeFirst()).numUpdatedRows > 0n) return;
        const hint = "See where it stands with 'offshoot list'.";
        throw new OffshootError("lease_lost", "Another process has taken this session over.", hint);
      },
      [Symbol.asyncDispose]: async () => {
        if (disposed) return;
        disposed = true;
        // If this cannot be written, the lease still ends with the process; the error that led here matters more.
        await release(this.#db).catch(() => {});
        this.#held.delete(resource);
        // Not before now, since until now nobody in this process could take it.
        markIfSession(this.#db, resource);
      },
    };
  }

  /** Whether this very store has it. */
  holds(resource: string): boolean {
    return this.#held.has(resource);
  }

  /** The leases that live processes hold: all of them, or only the one on `resource`. */
  async live(resource?: string): Promise<LiveLease[]> {
    let query = this.#db.selectFrom("leases").selectAll().where("holder_id", "is not", null);
    if (resource) query = query.where("resource", "=", resource);
    const leases: LiveLease[] = [];
    for (const row of await query.execute()) {
      if (!row.holder_id || !row.holder) continue;
      const ours = row.holder_id === this.#holderId;
      if (ours ? !this.#held.has(row.resource) : !(await this.#presence.isLive(row.holder_id))) continue;
      leases.push({ resource: row.resource, holder: JSON.parse(row.holder), acquiredAt: row.acquired_at });
    }
    return leases;
  }

  async holderOf(resource: string): Promise<Holder | undefined> {
    return (await this.live(resource))[0]?.holder;
  }
}
