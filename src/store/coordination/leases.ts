import { hostname } from "node:os";
import { OffshootError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Presence } from "../db/backend.ts";
import { prepared } from "../db/prepared.ts";
import type { Db } from "../db/schema.ts";
import { markChanged, sessionOfTopic, sessionTopic } from "./changes.ts";

export interface Holder {
  readonly pid: number;
  readonly host: string;
  /** No process has it just now: the session has been handed over, and waits for a worker. */
  readonly isQueue?: true;
}

const queue: Holder = { pid: 0, host: "", isQueue: true };

interface AcquireOptions {
  /** It goes back to its dead holder's name. */
  readonly borrow?: boolean;
  /** Take a session that has been handed over to the workers, which otherwise counts as held. */
  readonly fromQueue?: boolean;
}

/** The sole right to something. It ends when it is disposed of, or when its process dies. */
export interface Lease extends AsyncDisposable {
  readonly epoch: number;
  /** The holder before this one died with it, and may have left work half done. */
  readonly inherited: boolean;
  /** Fails `tx` unless this is still the lease, and keeps it so until `tx` ends. */
  fence(tx: Db): Promise<void>;
  /** False once another holder has had it. Only `fence` keeps that from happening next. */
  isCurrent(): Promise<boolean>;
  /** Lets go as part of `tx`, with nothing left to do: a session that was handed over no longer is. */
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

const retryMs = 1000;

interface Held {
  readonly resource: string;
  readonly epoch: number;
  readonly holderId: string;
}

const updateHeld = (db: Db, { resource, epoch, holderId }: Held) =>
  db
    .updateTable("leases")
    .where("resource", "=", resource)
    .where("epoch", "=", epoch)
    .where("holder_id", "=", holderId);

/** An update and not a read, so that on PostgreSQL the row stays locked. */
const touchLease = prepared((db, held: Held) => updateHeld(db, held).set({ epoch: held.epoch }).returning("epoch"));

const selectHeld = prepared((db, { resource }: { resource?: string }) => {
  const query = db
    .selectFrom("leases")
    .selectAll()
    .where((where) => where.or([where("holder_id", "is not", null), where("needs", "is not", null)]));
  return resource === undefined ? query : query.where("resource", "=", resource);
});

export class Leases {
  readonly #db: Db;
  readonly #presence: Presence;
  readonly #holderId = newId();
  /** What we hold. A row that names us and is not here is one whose release could not be written. */
  readonly #held = new Set<string>();
  #announced: Promise<void> | undefined;
  #isClosed = false;

  constructor(db: Db, presence: Presence) {
    this.#db = db;
    this.#presence = presence;
  }

  /** The lease, or undefined while a live holder has it. */
  async tryAcquire(resource: string, options: AcquireOptions = {}): Promise<Lease | undefined> {
    this.#announced ??= this.#presence.announce(this.#holderId).catch((error: unknown) => {
      this.#announced = undefined;
      throw error;
    });
    await this.#announced;
    if (this.#held.has(resource)) return undefined;
    this.#held.add(resource);
    let lease: Lease | undefined;
    try {
      lease = await this.#take(resource, options);
      return lease;
    } finally {
      if (!lease) this.#held.delete(resource);
    }
  }

  async #take(resource: string, { borrow, fromQueue }: AcquireOptions): Promise<Lease | undefined> {
    const db = this.#db;
    const row = await db.selectFrom("leases").selectAll().where("resource", "=", resource).executeTakeFirst();
    if (row?.needs && !fromQueue) return undefined;
    const other = row?.holder_id === this.#holderId ? undefined : row?.holder_id;
    if (other && (await this.#presence.isLive(other))) return undefined;
    if (other) await this.#presence.evict?.(other);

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
    const ours = { resource, epoch, holderId: this.#holderId };
    const update = (db: Db) => updateHeld(db, ours);
    const nobody = { holder_id: nextHolderId, holder: null };
    // Others see a live holder until this is written, so it is tried for as long as the store is open.
    const letGo = (): Promise<unknown> =>
      update(this.#db)
        .set(nobody)
        .execute()
        .catch(() => setTimeout(() => this.#isClosed || letGo(), retryMs).unref());
    let disposed = false;
    return {
      epoch,
      inherited,
      release: async (tx) =>
        void (await update(tx)
          .set({ ...nobody, needs: null })
          .execute()),
      isCurrent: async () =>
        (await this.#db.selectFrom("leases").select("epoch").where("resource", "=", resource).executeTakeFirst())
          ?.epoch === epoch,
      async fence(tx) {
        if ((await touchLease(tx, ours)).length > 0) return;
        const hint = "See where it stands with 'offshoot list'.";
        throw new OffshootError("lease_lost", "Another process has taken this session over.", hint);
      },
      [Symbol.asyncDispose]: async () => {
        if (disposed) return;
        disposed = true;
        await letGo();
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

  /** The leases that live processes, or the workers' queue, hold: all of them, or only the one on `resource`. */
  async live(resource?: string): Promise<LiveLease[]> {
    const rows = await selectHeld(this.#db, { resource });
    const answers = new Map<string, boolean>();
    const isLive = async (holderId: string) =>
      answers.get(holderId) ?? answers.set(holderId, await this.#presence.isLive(holderId)).get(holderId);
    const leases: LiveLease[] = [];
    for (const { resource, holder_id, holder, needs, acquired_at } of rows) {
      const ours = holder_id === this.#holderId;
      if (holder_id && holder && (ours ? this.#held.has(resource) : await isLive(holder_id)))
        leases.push({ resource, holder: JSON.parse(holder), acquiredAt: acquired_at });
      else if (needs) leases.push({ resource, holder: queue, acquiredAt: Date.now() });
    }
    return leases;
  }

  async holderOf(resource: string): Promise<Holder | undefined> {
    return (await this.live(resource))[0]?.holder;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    await this.#presence[Symbol.asyncDispose]();
  }
}
