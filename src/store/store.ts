import { existsSync } from "node:fs";
import { Kysely } from "kysely";
import { disposeOnError } from "../core/async/scope-stack.ts";
import type { Environment } from "../core/environment.ts";
import { badInput } from "../core/errors.ts";
import { Changes } from "./coordination/changes.ts";
import { Leases } from "./coordination/leases.ts";
import { runnerIdOf } from "./coordination/runner-id.ts";
import { type Backend, maxAttempts, RetryableTransaction } from "./db/backend.ts";
import { fileRelay, noRelay } from "./db/changes-file.ts";
import { keepReserve, releaseReserve } from "./db/reserve.ts";
import type { Db, DialectName, Schema } from "./db/schema.ts";
import { migrate } from "./migrations/migrate.ts";

export interface Store extends AsyncDisposable {
  readonly dialect: DialectName;
  readonly location: string;
  readonly db: Db;
  readonly leases: Leases;
  readonly changes: Changes;
  /** Whether other machines may be using the store too. */
  readonly isShared: boolean;
  /** Names this process's home among the homes that use the store. */
  readonly runnerId: string;
  /** How long a holder that has gone silent keeps its leases, where the store is shared. */
  readonly leaseMs: number;
  /**
   * Commits all of `work` or none. Use only `tx` inside: on SQLite, `db` waits for the transaction to end. On PostgreSQL,
   * `work` is run again after a deadlock or a lost connection.
   */
  transaction<Result>(work: (tx: Db) => Promise<Result>): Promise<Result>;
  /** Makes room on a full disk for an operation that frees space, until the result is disposed of. */
  releaseReserve(): Disposable | undefined;
}

const defaultLeaseMs = 10_000;

/** A runtime, for a function that needs only its store. */
export type WithStore = { readonly store: Store };

export interface StoreOptions {
  readonly home: string | undefined;
  readonly databaseUrl?: string;
  /** For the settings that PostgreSQL's own clients read, such as `PGSSLMODE`. */
  readonly env?: Environment;
  readonly leaseMs?: number;
  /** The store is opened in order to free space. On a full disk even opening takes the reserve's room. */
  readonly freesSpace?: boolean;
}

/** `OFFSHOOT_LEASE_SECONDS`, if it is set. */
export function leaseMsOf({ OFFSHOOT_LEASE_SECONDS: given }: Environment): number | undefined {
  if (!given?.trim()) return undefined;
  if (Number(given) >= 1 && Number(given) <= 3600) return Math.round(Number(given) * 1000);
  const hint = `Give a number from 1 to 3600, or unset it for ${defaultLeaseMs / 1000}.`;
  throw badInput(`OFFSHOOT_LEASE_SECONDS cannot be '${given}'.`, hint);
}

/** Opens SQLite in `home`, or in memory without one; or PostgreSQL at `databaseUrl`. Any number of processes may do so at once. */
export async function openStore(where: StoreOptions): Promise<Store> {
  const { leaseMs = defaultLeaseMs } = where;
  const backend = await backendOf(where, leaseMs);
  const db = new Kysely<Schema>({ dialect: backend.dialect });
  const changes = new Changes(db, backend.relay ?? (where.home ? fileRelay(where.home) : noRelay));
  const leases = new Leases(db, backend.liveness);
  let runnerId: string | undefined;
  const store: Store = {
    dialect: backend.name,
    location: backend.location,
    db,
    leases,
    changes,
    isShared: backend.name === "postgres",
    get runnerId() {
      runnerId ??= runnerIdOf(where.home);
      return runnerId;
    },
    leaseMs,
    releaseReserve: () => (where.home ? releaseReserve(where.home) : undefined),
    async transaction(work) {
      for (let attempt = 1; ; attempt++) {
        try {
          return await changes.transaction(db, work);
        } catch (error) {
          if (!(error instanceof RetryableTransaction) || attempt === maxAttempts) throw error;
        }
      }
    },
    async [Symbol.asyncDispose]() {
      await leases[Symbol.asyncDispose]();
      await changes[Symbol.asyncDispose]();
      await db.destroy();
      released?.[Symbol.dispose]();
    },
  };
  const released = where.freesSpace ? store.releaseReserve() : undefined;
  return disposeOnError(store, async () => {
    await migrate(db, backend.name, backend.location);
    if (where.home && !released) keepReserve(where.home);
    return store;
  });
}

/** Reads the store as it is. None is made or migrated, and without one the result is undefined. */
export async function peekAtStore<Result>(
  where: StoreOptions,
  read: (db: Db) => Promise<Result>,
): Promise<Result | undefined> {
  const backend = await backendOf(where, defaultLeaseMs);
  if (backend.name === "sqlite" && !existsSync(backend.location)) return undefined;
  await using db = new Kysely<Schema>({ dialect: backend.dialect });
  return await read(db);
}

const backendOf = async ({ databaseUrl, env = {}, home }: StoreOptions, leaseMs: number): Promise<Backend> =>
  databaseUrl
    ? (await import("./db/postgres.ts")).postgresBackend(databaseUrl, leaseMs, env)
    : (await import("./db/sqlite.ts")).sqliteBackend(home);
