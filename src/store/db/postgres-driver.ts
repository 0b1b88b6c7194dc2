// Kysely's own driver fails when the server restarts. This one waits, so that the result of a tool in flight is not lost.
import { setTimeout as sleep } from "node:timers/promises";
import { CompiledQuery, type DatabaseConnection, type Driver, type QueryResult } from "kysely";
import pg from "pg";
import { diskFull, messageOf, OffshootError } from "../../core/errors.ts";
import { action, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { maxAttempts, RetryableTransaction } from "./backend.ts";

const reconnectTimeoutMs = 60_000;
const states = { deadlock: "40P01", diskFull: "53100", readOnly: "25006", notAllowed: "42501", tableExists: "42P07" };
/** The connection's own errors, the server's going down or coming up, too many clients, and an idle transaction's end. */
const unavailableStates = /^(08...|57P0[1235]|53300|25P03)$/;

const stateOf = (error: unknown) => (error instanceof pg.DatabaseError ? error.code : undefined);

/** An error that the server did not send comes from the socket. A server that is read-only has been failed over from. */
const isUnavailable = (error: unknown): boolean =>
  error instanceof pg.DatabaseError
    ? unavailableStates.test(error.code ?? "") || error.code === states.readOnly
    : !(error instanceof TypeError || error instanceof RangeError);

const hint = phrase`Check that the server is running. Then continue with ${action("resume")}, or try again.`;
const ownHint = "Give Offshoot a database of its own, that its user owns: 'createdb --owner USER NAME'.";

export function cannotConnect(location: string, cause: unknown, hint: string | Phrase): OffshootError {
  // A name with several addresses, as `localhost` often has, fails with an error for each and no message of its own.
  const reason = messageOf(cause instanceof AggregateError ? cause.errors.at(-1) : cause);
  return new OffshootError("store_failed", `Cannot connect to ${location}: ${reason}.`, hint, { cause });
}

export class PostgresDriver implements Driver {
  readonly #pool: pg.Pool;
  readonly location: string;

  constructor(pool: pg.Pool, location: string) {
    this.#pool = pool;
    this.location = location;
  }

  /** Waits for a server that is unavailable. */
  async connect(): Promise<pg.PoolClient> {
    const deadline = Date.now() + reconnectTimeoutMs;
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#pool.connect();
      } catch (cause) {
        if (!isUnavailable(cause) || this.#pool.ending || Date.now() > deadline)
          throw cannotConnect(this.location, cause, hint);
        await sleep(Math.min(attempt * 50, 500));
      }
    }
  }

  async query<Row>(sql: string, parameters: unknown[]): Promise<Row[]> {
    const connection = new Connection(this);
    try {
      return (await connection.executeQuery<Row>(CompiledQuery.raw(sql, parameters))).rows;
    } finally {
      connection.release();
    }
  }

  async init(): Promise<void> {}
  acquireConnection = async (): Promise<DatabaseConnection> => new Connection(this);
  beginTransaction = (connection: Connection) => connection.begin();
  commitTransaction = (connection: Connection) => connection.commit();
  rollbackTransaction = (connection: Connection) => connection.rollBack();
  releaseConnection = async (connection: Connection) => connection.release();
  destroy = () => this.#pool.end();
}

class Connection implements DatabaseConnection {
  readonly #driver: PostgresDriver;
  #client: pg.PoolClient | undefined;
  #isInTransaction = false;

  constructor(driver: PostgresDriver) {
    this.#driver = driver;
  }

  async begin(): Promise<void> {
    await this.executeQuery(CompiledQuery.raw("begin"));
    this.#isInTransaction = true;
  }

  async commit(): Promise<void> {
    await this.executeQuery(CompiledQuery.raw("commit"));
    this.#isInTransaction = false;
  }

  async rollBack(): Promise<void> {
    // Losing the connection rolls back too.
    await this.#client?.query("rollback").catch(() => this.release({ isBroken: true }));
    this.#isInTransaction = false;
  }

  async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    for (let attempt = 1; ; attempt++) {
      // On a new connection, the rest of a transaction would commit without its start.
      if (this.#isInTransaction && !this.#client)
        throw this.#failure(RetryableTransaction, new Error("the connection was lost"));
      this.#client ??= await this.#driver.connect();
      try {
        const { rows, rowCount, command } = await this.#client.query(sql, [...parameters]);
        return { rows, numAffectedRows: command === "SELECT" ? undefined : BigInt(rowCount ?? 0) };
      } catch (error) {
        const explained = this.#explain(error, sql);
        if (isUnavailable(error)) this.release({ isBroken: true });
        if (!(explained instanceof RetryableTransaction) || this.#isInTransaction || attempt === maxAttempts)
          throw explained;
      }
    }
  }

  async *streamQuery<Row>(query: CompiledQuery): AsyncIterableIterator<QueryResult<Row>> {
    yield await this.executeQuery(query);
  }

  #explain(cause: unknown, sql: string): unknown {
    const state = stateOf(cause);
    if (state === states.diskFull) return diskFull(cause);
    if (state === states.deadlock) return this.#failure(RetryableTransaction, cause);
    if (state === states.notAllowed || state === states.tableExists)
      return this.#failure(OffshootError, cause, ownHint);
    if (!isUnavailable(cause)) return cause;
    // A commit that got no answer may or may not have happened. That is left to recovery, as after a crash.
    const commits = this.#isInTransaction ? sql === "commit" : !/^\s*(select|with recursive|begin)\b/.test(sql);
    return this.#failure(commits ? OffshootError : RetryableTransaction, cause);
  }

  #failure(Kind: typeof OffshootError, cause: unknown, next: string | Phrase = hint): OffshootError {
    const message = `Cannot use the store ${this.#driver.location}: ${messageOf(cause)}.`;
    return new Kind("store_failed", message, next, { cause });
  }

  release({ isBroken = false } = {}): void {
    this.#client?.release(isBroken);
    this.#client = undefined;
  }
}
