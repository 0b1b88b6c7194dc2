import { Kysely } from "kysely";
import type { Backend } from "./backend.ts";
import { Changes } from "./changes.ts";
import { fileRelay, noRelay } from "./changes-file.ts";
import { Leases } from "./leases.ts";
import { migrate } from "./migrations.ts";
import type { Db, DialectName, Schema } from "./schema.ts";

export interface Store extends AsyncDisposable {
  readonly dialect: DialectName;
  readonly location: string;
  readonly db: Db;
  readonly leases: Leases;
  readonly changes: Changes;
  /** Commits all of `work` or none. Use only `tx` inside: on SQLite, `db` waits for the transaction to end. */
  transaction<Result>(work: (tx: Db) => Promise<Result>): Promise<Result>;
}

/** Opens SQLite in `home`, or in memory without one; or PostgreSQL at `databaseUrl`. Any number of processes may do so at once. */
export async function openStore(where: { home: string | undefined; databaseUrl?: string }): Promise<Store> {
  const backend: Backend = where.databaseUrl
    ? await (await import("./postgres.ts")).postgresBackend(where.databaseUrl)
    : (await import("./sqlite.ts")).sqliteBackend(where.home);
  const db = new Kysely<Schema>({ dialect: backend.dialect });
  const changes = new Changes(db, backend.relay ?? (where.home ? fileRelay(where.home) : noRelay));
  const store: Store = {
    dialect: backend.name,
    location: backend.location,
    db,
    leases: new Leases(db, backend.presence),
    changes,
    transaction: (work) => changes.transaction(db, work),
    async [Symbol.asyncDispose]() {
      await backend.presence[Symbol.asyncDispose]();
      await changes[Symbol.asyncDispose]();
      await db.destroy();
    },
  };
  try {
    await migrate(db, backend.name, backend.location);
    return store;
  } catch (error) {
    await store[Symbol.asyncDispose]();
    throw error;
  }
}
