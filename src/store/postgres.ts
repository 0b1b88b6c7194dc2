import { PostgresDialect } from "kysely";
import pg from "pg";
import { messageOf, OffshootError } from "../core/errors.ts";
import type { Backend, Presence } from "./backend.ts";
import { NotifyRelay } from "./postgres-relay.ts";

export async function postgresBackend(url: string): Promise<Backend> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^postgres(ql)?:$/.test(parsed.protocol)) {
    const hint = "Write it as postgres://user:password@host/database, or unset it to use SQLite.";
    throw new OffshootError("bad_input", "OFFSHOOT_DATABASE_URL is not a PostgreSQL URL.", hint);
  }
  const location = `postgres://${parsed.host}${parsed.pathname}`;

  // Our bigints are times and row numbers, which fit a number.
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const config = { connectionString: url, types, connectionTimeoutMillis: 10_000 };
  const pool = new pg.Pool(config);
  pool.on("error", () => {}); // An idle connection broke; the pool makes another.
  try {
    (await pool.connect()).release();
  } catch (cause) {
    await pool.end();
    const hint = "Check OFFSHOOT_DATABASE_URL, and that the server is running.";
    throw new OffshootError("store_failed", `Cannot connect to ${location}: ${messageOf(cause)}.`, hint, { cause });
  }
  return {
    name: "postgres",
    location,
    dialect: new PostgresDialect({ pool }),
    presence: advisoryLocks(pool, config),
    relay: new NotifyRelay(pool, config),
  };
}

/** Each holder keeps an advisory lock on a connection of its own, which the server frees when that closes. */
function advisoryLocks(pool: pg.Pool, config: pg.ClientConfig): Presence {
  let own: pg.Client | undefined;
  return {
    async announce(holderId) {
      own = new pg.Client(config);
      own.on("error", () => {}); // Others may now take our leases, and their epochs then keep us out.
      await own.connect();
      await own.query("select pg_advisory_lock(hashtextextended($1, 0))", [holderId]);
    },
    async isLive(holderId) {
      const probe = "select pg_try_advisory_xact_lock_shared(hashtextextended($1, 0)) as free";
      const { rows } = await pool.query<{ free: boolean }>(probe, [holderId]);
      return rows[0]?.free === false;
    },
    async [Symbol.asyncDispose]() {
      await own?.end();
    },
  };
}
