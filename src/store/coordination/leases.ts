import { hostname } from "node:os";
import { OffshootError } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import type { Liveness } from "../db/backend.ts";
import { prepared } from "../db/prepared.ts";
import { findRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { markChanged, sessionTopic } from "./changes.ts";
import { idOf, kindOf, type Resource, type ResourceKind } from "./resources.ts";

export interface Holder {
  readonly pid: number;
  readonly host: string;
  /** No process holds the lease just now: the session has been handed over, and waits for a worker. */
  readonly isQueue?: true;
}

const queue: Holder = { pid: 0, host: "", isQueue: true };

interface AcquireOptions {
  /** On release, the lease names its dead holder again, so that the next holder still inherits it. */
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
  /** False once another holder has taken the lease. Only `fence` keeps that from happening next. */
  isCurrent(): Promise<boolean>;
  /** Releases the lease as part of `tx`, and takes the session out of the workers' queue. */
  release(tx: Db): Promise<void>;
}

export interface LiveLease {
  readonly resource: Resource;
  readonly holder: Holder;
  readonly acquiredAt: number;
}

/** A session's lease says that it runs, and its recorder's that it is in a terminal. Others come and go at every step, and nobody watches them. */
function markIfSession(db: Db, resource: Resource): void {
  if (kindOf(resource) === "session" || kindOf(resource) === "recorder") markChanged(db, sessionTopic(idOf(resource)));
}

const retryMs = 1000;

/** This is an update and not a read, so that on PostgreSQL the row stays locked. */
const touchLease = prepared((db, held: { resource: Resource; epoch: number; holder_id: string }) =>
  db
    .updateTable("leases")
    .set({ epoch: held.epoch })
    .where("resource", "=", held.resource)
    .where("epoch", "=", held.epoch)
    .where("holder_id", "=", held.holder_id)
    .returning("epoch"),
);

const heldRows = (db: Db) =>
  db
    .selectFrom("leases")
    .selectAll()
    .where((where) => where.or([where("holder_id", "is not", null), where("needs", "is not", null)]));

const selectHeld = prepared((db, { resource }: { resource?: Resource }) =>
  resource === undefined ? heldRows(db) : heldRows(db).where("resource", "=", resource),
);

export class Leases {
  /** Names this open store to other processes. */
  readonly holderId = newId();
  readonly #db: Db;
  readonly #liveness: Liveness;
  /** What we hold. A row that names us and is not here is one whose release could not be written. */
  readonly #held = new Set<Resource>();
  #announced: Promise<void> | undefined;
  #isClosed = false;

  constructor(db: Db, liveness: Liveness) {
    this.#db = db;
    this.#liveness = liveness;
  }

  /** Gives `holderId`, once other processes can tell that it is live. */
  async announce(): Promise<string> {
    this.#announced ??= this.#liveness.announce(this.holderId).catch((error: unknown) => {
      this.#announced = undefined;
      throw error;
    });
    await this.#announced;
    return this.holderId;
  }

  isLive(holderId: string): Promise<boolean> {
    return this.#liveness.isLive(holderId);
  }

  /** The lease, or undefined while a live holder has it. */
  async tryAcquire(resource: Resource, options: AcquireOptions = {}): Promise<Lease | undefined> {
    await this.announce();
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

  async #take(resource: Resource, { borrow, fromQueue }: AcquireOptions): Promise<Lease | undefined> {
    const db = this.#db;
    const row = await findRow(db, "leases", { resource });
    if (row?.needs && !fromQueue) return undefined;
    const other = row?.holder_id === this.holderId ? undefined : row?.holder_id;
    if (other && (await this.#liveness.isLive(other))) return undefined;
    if (other) await this.#liveness.evict?.(other);

    const epoch = (row?.epoch ?? 0) + 1;
    const holder = JSON.stringify({ pid: process.pid, host: hostname() } satisfies Holder);
    const ours = { epoch, holder_id: this.holderId, holder, acquired_at: Date.now() };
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

  #lease(resource: Resource, epoch: number, inherited: boolean, nextHolderId: string | null): Lease {
    const ours = { resource, epoch, holder_id: this.holderId };
    const nobody = { holder_id: nextHolderId, holder: null };
    // Others see a live holder until this is written, so the write is retried for as long as the store is open.
    const retry = () => setTimeout(() => this.#isClosed || release(), retryMs).unref();
    const release = (): Promise<unknown> => updateRows(this.#db, "leases", ours, nobody).catch(retry);
    let disposed = false;
    return {
      epoch,
      inherited,
      release: async (tx) => void (await updateRows(tx, "leases", ours, { ...nobody, needs: null })),
      isCurrent: async () => (await findRow(this.#db, "leases", { resource }))?.epoch === epoch,
      async fence(tx) {
        if ((await touchLease(tx, ours)).length > 0) return;
        const hint = phrase`See where it stands with ${action("list")}.`;
        throw new OffshootError("lease_lost", "Another process has taken this session over.", hint);
      },
      [Symbol.asyncDispose]: async () => {
        if (disposed) return;
        disposed = true;
        await release();
        this.#held.delete(resource);
        // Waiters are woken last, since until now nobody in this process could take the lease.
        markIfSession(this.#db, resource);
      },
    };
  }

  /** Whether this open store holds the lease. */
  holds(resource: Resource): boolean {
    return this.#held.has(resource);
  }

  /** The leases that live processes, or the workers' queue, hold: all of them, or only the one on `resource`. */
  async live(resource?: Resource): Promise<LiveLease[]> {
    return this.#liveOf(await selectHeld(this.#db, { resource }));
  }

  async liveAmong(resources: readonly Resource[]): Promise<LiveLease[]> {
    return this.#liveOf(await heldRows(this.#db).where("resource", "in", resources).execute());
  }

  async #liveOf(rows: Awaited<ReturnType<typeof selectHeld>>): Promise<LiveLease[]> {
    const answers = new Map<string, boolean>();
    const isLive = async (holderId: string) =>
      answers.get(holderId) ?? answers.set(holderId, await this.#liveness.isLive(holderId)).get(holderId);
    const leases: LiveLease[] = [];
    for (const { resource, holder_id, holder, needs, acquired_at } of rows) {
      const ours = holder_id === this.holderId;
      if (holder_id && holder && (ours ? this.#held.has(resource) : await isLive(holder_id)))
        leases.push({ resource, holder: JSON.parse(holder), acquiredAt: acquired_at });
      else if (needs) leases.push({ resource, holder: queue, acquiredAt: Date.now() });
    }
    return leases;
  }

  async liveOfKind(kind: ResourceKind): Promise<LiveLease[]> {
    return (await this.live()).filter(({ resource }) => kindOf(resource) === kind);
  }

  async holderOf(resource: Resource): Promise<Holder | undefined> {
    return (await this.live(resource))[0]?.holder;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    await this.#liveness[Symbol.asyncDispose]();
  }
}
