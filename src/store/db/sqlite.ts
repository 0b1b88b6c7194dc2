// The only file that knows the SQLite package, whose API is that of `node:sqlite`.
import { mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync, type DatabaseSyncInstance, type StatementSyncInstance } from "@photostructure/sqlite";
import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import { shareEventLoop } from "../../core/async/event-loop.ts";
import { diskFull, messageOf, OffshootError } from "../../core/errors.ts";
import type { Backend, Liveness } from "./backend.ts";
import { isDiskFull } from "./reserve.ts";

const busyTimeoutMs = 60_000;
const maxCachedStatements = 300;
const settings = [
  "journal_mode = wal",
  // Every commit is synced, so that an intent is on the disk before its tool starts. On macOS that takes both.
  "synchronous = full",
  "fullfsync = on",
  "foreign_keys = on",
  "journal_size_limit = 67108864",
];
const resultCodes = { busy: 5, readOnly: 8, io: 10, corrupt: 11, full: 13, cannotOpen: 14, notADatabase: 26 };

/** Queries are synchronous, so with many sessions at work they would follow each other and let nothing else be served. */
const giveWay = shareEventLoop({ maxMs: 2, batch: 8 });

export function sqliteBackend(home: string | undefined): Backend {
  const location = home ? join(home, "offshoot.db") : ":memory:";
  return {
    name: "sqlite",
    location,
    dialect: {
      createDriver: () => new SqliteDriver(location),
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (db) => new SqliteIntrospector(db),
    },
    liveness: home ? new LockFiles(join(home, "holders")) : singleProcess,
  };
}

/** Opens another program's database. */
export function openSqliteReadOnly(path: string): DatabaseSyncInstance {
  return new DatabaseSync(path, { readOnly: true, timeout: 5000 });
}

/** No other process can reach a store in memory. */
const singleProcess: Liveness = { async announce() {}, isLive: async () => false, async [Symbol.asyncDispose]() {} };

/** Kysely's own driver starts transactions deferred, which fails at once under contention, and prepares each query anew. */
class SqliteDriver implements Driver, DatabaseConnection {
  readonly #path: string;
  readonly #statements = new Map<string, { statement: StatementSyncInstance; columns: string[] }>();
  #open: DatabaseSyncInstance | undefined;
  #queue: Promise<void> = Promise.resolve();
  #releaseQueue = () => {};

  constructor(path: string) {
    this.#path = path;
  }

  get #db(): DatabaseSyncInstance {
    this.#open ??= new DatabaseSync(this.#path);
    return this.#open;
  }

  async init(): Promise<void> {
    // Incremental vacuuming lets `gc` give space back, and can be chosen only before the first table is made.
    if (!statSync(this.#path, { throwIfNoEntry: false })?.size) await this.#run("pragma auto_vacuum = incremental");
    for (const setting of settings) await this.#run(`pragma ${setting}`);
  }

  async acquireConnection(): Promise<DatabaseConnection> {
    const ahead = this.#queue;
    let leave = () => {};
    this.#queue = new Promise((resolve) => {
      leave = resolve;
    });
    await ahead;
    await giveWay();
    this.#releaseQueue = leave;
    return this;
  }

  async releaseConnection(): Promise<void> {
    this.#releaseQueue();
  }

  beginTransaction = () => this.#run("begin immediate");
  commitTransaction = () => this.#run("commit");

  async rollbackTransaction(): Promise<void> {
    // After some errors, a full disk among them, SQLite has rolled back by itself.
    if (this.#open?.isTransaction) await this.#run("rollback");
  }

  async destroy(): Promise<void> {
    await this.acquireConnection();
    // SQLite keeps the files open while any statement exists, and the package frees a statement only when it is garbage.
    this.#statements.clear();
    this.#open?.close();
    await this.releaseConnection();
  }

  /** Waits for other writers here and not in SQLite's busy handler, which would block the event loop. */
  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    const deadline = Date.now() + busyTimeoutMs;
    for (let attempt = 1; ; attempt++) {
      try {
        return this.#execute(query);
      } catch (error) {
        if (resultCode(error) !== resultCodes.busy || Date.now() > deadline) throw explain(error, this.#path);
        await sleep(Math.random() * Math.min(attempt, 20));
      }
    }
  }

  async *streamQuery<Row>(query: CompiledQuery): AsyncIterableIterator<QueryResult<Row>> {
    yield await this.executeQuery(query);
  }

  async #run(statement: string): Promise<void> {
    await this.executeQuery(CompiledQuery.raw(statement));
  }

  #execute<Row>({ sql, parameters }: CompiledQuery): QueryResult<Row> {
    let prepared = this.#statements.get(sql);
    if (!prepared) {
      if (this.#statements.size >= maxCachedStatements) this.#statements.clear();
      const statement = this.#db.prepare(sql);
      // The package takes twice as long to make each row an object as we do.
      statement.setReturnArrays(true);
      prepared = { statement, columns: statement.columns().map(({ name }) => name) };
      this.#statements.set(sql, prepared);
    }
    const { statement, columns } = prepared;
    if (columns.length === 0 && !sql.startsWith("pragma"))
      return { rows: [], numAffectedRows: BigInt(statement.run(...parameters).changes) };
    return { rows: statement.all(...parameters).map((values) => toRow(columns, values)) };
  }
}

function toRow<Row>(columns: readonly string[], values: readonly unknown[]): Row {
  const row: Record<string, unknown> = {};
  let index = 0;
  for (const name of columns) row[name] = values[index++];
  return row as Row;
}

/** The package's `all` throws without a result code, which leaves only SQLite's fixed text for each. */
const codesByText: Readonly<Record<string, number>> = {
  "database is locked": resultCodes.busy,
  "attempt to write a readonly database": resultCodes.readOnly,
  "disk I/O error": resultCodes.io,
  "database disk image is malformed": resultCodes.corrupt,
  "database or disk is full": resultCodes.full,
  "unable to open database file": resultCodes.cannotOpen,
  "file is not a database": resultCodes.notADatabase,
};

/** The primary result code, without the detail that an extended one adds in its upper bits. */
function resultCode(error: unknown): number | undefined {
  const { errcode } = (error ?? {}) as { errcode?: unknown };
  return typeof errcode === "number" ? errcode & 0xff : codesByText[messageOf(error)];
}

function explain(cause: unknown, path: string): unknown {
  const failed = (hint: string) =>
    new OffshootError("store_failed", `Cannot use the store ${path}: ${messageOf(cause)}.`, hint, { cause });
  switch (resultCode(cause)) {
    case resultCodes.full:
      return diskFull(cause);
    case resultCodes.busy:
      return failed("Another process has kept it locked for a minute. End that process, then try again.");
    case resultCodes.io:
    case resultCodes.cannotOpen:
      // SQLite reports a full disk in these ways too, when it cannot make or grow the files beside the database.
      if (isDiskFull(dirname(path))) return diskFull(cause);
      return failed("Check that the disk is not full, and that you can write to that folder.");
    case resultCodes.readOnly:
      return failed("Check that you can write to that folder.");
    case resultCodes.corrupt:
    case resultCodes.notADatabase:
      return failed("Restore it from a backup, or move it away to start afresh. Sandboxes' folders are not affected.");
    default:
      return cause;
  }
}

/**
 * Each holder keeps an exclusive transaction open on an empty database of its own. Nothing may open these files
 * through `fs`: closing any descriptor of a file drops the process's locks on it.
 */
class LockFiles implements Liveness {
  readonly #folder: string;
  #own: { db: DatabaseSyncInstance; path: string } | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async announce(holderId: string): Promise<void> {
    mkdirSync(this.#folder, { recursive: true });
    for (const other of readdirSync(this.#folder).filter((name) => /^[0-9a-f]+$/.test(name))) {
      // A young file may belong to a process that has made it and is about to lock it.
      const path = join(this.#folder, other);
      const ageMs = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
      if (ageMs > 60_000) await this.isLive(other);
    }
    const path = join(this.#folder, holderId);
    try {
      this.#own = { db: new DatabaseSync(path), path };
      // The journal must not be a second file in the folder. `off` would not do: defensive mode ignores it.
      this.#own.db.exec("pragma journal_mode = memory; begin exclusive");
    } catch (error) {
      throw explain(error, path);
    }
  }

  /** Also removes the file of a holder that it finds dead. */
  async isLive(holderId: string): Promise<boolean> {
    const path = join(this.#folder, holderId);
    let probe: DatabaseSyncInstance | undefined;
    try {
      probe = new DatabaseSync(path, { readOnly: true });
      probe.exec("pragma schema_version");
    } catch (error) {
      if (resultCode(error) === resultCodes.busy) return true;
      if (statSync(path, { throwIfNoEntry: false })) throw explain(error, path);
    } finally {
      probe?.close();
    }
    rmSync(path, { force: true });
    return false;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#own) return;
    const { db, path } = this.#own;
    this.#own = undefined;
    if (db.isTransaction) db.exec("rollback");
    db.close();
    rmSync(path, { force: true });
  }
}
