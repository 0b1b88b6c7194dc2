import { userInfo } from "node:os";
import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from "kysely";
import pg from "pg";
import type { Environment } from "../../core/environment.ts";
import { badInput, messageOf, OffshootError, orUndefined } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Backend } from "./backend.ts";
import { cannotConnect, PostgresDriver } from "./postgres-driver.ts";
import { AdvisoryLocks } from "./postgres-holders.ts";
import { checkPooler } from "./postgres-pooler.ts";
import { NotifyRelay } from "./postgres-relay.ts";
import { planTls } from "./postgres-tls.ts";

export async function postgresBackend(url: string, leaseMs: number, env: Environment): Promise<Backend> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^postgres(ql)?:$/.test(parsed.protocol)) {
    const hint =
      "Write it as postgres://user:password@host/database, with any # / ? in the password percent-encoded. Or unset it to use SQLite.";
    throw badInput("OFFSHOOT_DATABASE_URL is not a PostgreSQL URL.", hint);
  }
  const location = `postgres://${parsed.host}${parsed.pathname}`;
  // pg takes its default from $USER, which containers do not set. PostgreSQL's own clients ask the system.
  pg.defaults.user ??= systemUser();

  // Our bigints are times and row numbers, which fit a number.
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const { connectionString, choices } = planTls(parsed, env);
  const common = {
    connectionString,
    types,
    connectionTimeoutMillis: 10_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: leaseMs,
    // By this name, whoever takes over our leases can end our transactions.
    application_name: `offshoot ${newId()}`,
  };
  const { pool, config } = await openPool(
    choices.map((ssl) => ({ ...common, ssl })),
    location,
    leaseMs,
  );
  const driver = new PostgresDriver(pool, location);
  return {
    name: "postgres",
    location,
    dialect: {
      createDriver: () => driver,
      createAdapter: () => new PostgresAdapter(),
      createQueryCompiler: () => new PostgresQueryCompiler(),
      createIntrospector: (db) => new PostgresIntrospector(db),
    },
    liveness: new AdvisoryLocks(driver, config, leaseMs),
    relay: new NotifyRelay(pool, config),
  };
}

/** A container can run as an id that has no name. */
const systemUser = () => orUndefined(() => userInfo().username);

/** Connects with the first of `configs` that the server accepts. That one is kept for all later connections. */
async function openPool(configs: readonly pg.ClientConfig[], location: string, leaseMs: number) {
  const failures: unknown[] = [];
  for (const config of configs) {
    // A process that is frozen in a transaction must not keep its rows locked. PgBouncer refuses this at start-up.
    const onConnect = (client: pg.ClientBase) => client.query(`set idle_in_transaction_session_timeout = ${leaseMs}`);
    const pool = new pg.Pool({ ...config, onConnect });
    // A connection that breaks fails its next query, or is replaced by the pool.
    pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    try {
      await checkEncoding(pool, location);
      await checkPooler(pool, location);
      return { pool, config };
    } catch (error) {
      await pool.end();
      if (error instanceof OffshootError) throw error;
      failures.push(error);
      // A server that is down or silent has not declined TLS, and must not be tried without it.
      if (!(error instanceof pg.DatabaseError) && !isAboutTls(error)) break;
    }
  }
  const cause = failures.find((error) => !/does not support SSL/.test(messageOf(error))) ?? failures[0];
  const hint = isAboutTls(cause)
    ? "Check sslmode and sslrootcert in OFFSHOOT_DATABASE_URL. They mean what they do in psql."
    : "Check OFFSHOOT_DATABASE_URL, and that the server is running.";
  throw cannotConnect(location, cause, hint);
}

/** Neither pg nor Node has one code for these. */
const isAboutTls = (error: unknown): boolean => /SSL|certificate|no encryption/i.test(messageOf(error));

async function checkEncoding(pool: pg.Pool, location: string): Promise<void> {
  const { rows } = await pool.query<{ server_encoding: string }>("show server_encoding");
  const encoding = rows[0]?.server_encoding;
  // SQL_ASCII keeps any bytes. Another encoding would fail a run at the first character that it lacks.
  if (encoding === "UTF8" || encoding === "SQL_ASCII") return;
  const hint = "Make one with 'createdb --encoding UTF8 --template template0 NAME'.";
  throw new OffshootError("store_failed", `The database ${location} is in ${encoding}, and must be in UTF8.`, hint);
}
