import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from "kysely";
import pg from "pg";
import { messageOf, OffshootError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { Backend } from "./backend.ts";
import { PostgresDriver } from "./postgres-driver.ts";
import { Holders } from "./postgres-holders.ts";
import { NotifyRelay } from "./postgres-relay.ts";

export async function postgresBackend(url: string, leaseMs: number): Promise<Backend> {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^postgres(ql)?:$/.test(parsed.protocol)) {
    const hint = "Write it as postgres://user:password@host/database, or unset it to use SQLite.";
    throw new OffshootError("bad_input", "OFFSHOOT_DATABASE_URL is not a PostgreSQL URL.", hint);
  }
  const location = `postgres://${parsed.host}${parsed.pathname}`;

  // Our bigints are times and row numbers, which fit a number.
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const config = {
    ...{ connectionString: url, types, connectionTimeoutMillis: 10_000 },
    ...{ keepAlive: true, keepAliveInitialDelayMillis: leaseMs },
    // By this name, whoever takes over our leases can end our transactions.
    application_name: `offshoot ${newId()}`,
    // A process that is frozen in a transaction must not keep its rows locked.
    idle_in_transaction_session_timeout: leaseMs,
  };
  const pool = new pg.Pool(config);
  // A connection that breaks fails its next query, or is replaced by the pool.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  try {
    (await pool.connect()).release();
  } catch (cause) {
    await pool.end();
    const hint = "Check OFFSHOOT_DATABASE_URL, and that the server is running.";
    throw new OffshootError("store_failed", `Cannot connect to ${location}: ${messageOf(cause)}.`, hint, { cause });
  }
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
    presence: new Holders(driver, config, leaseMs),
    relay: new NotifyRelay(pool, config),
  };
}
