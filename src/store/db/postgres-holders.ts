// Which lease holders are alive, on PostgreSQL.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { Wakeup } from "../../core/async/wakeup.ts";
import type { Liveness } from "./backend.ts";
import type { PostgresDriver } from "./postgres-driver.ts";

const reconnectMs = 100;

const renew = `
  insert into holders values ($1, current_setting('application_name'), pg_postmaster_start_time(), now(), $2)
  on conflict (id) do update set server_started_at = excluded.server_started_at, renewed_at = excluded.renewed_at`;

// A restart of the server frees every lock. Each holder then has the length of a lease to come back.
const probe = `
  select case
    when server_started_at = pg_postmaster_start_time() and pg_try_advisory_xact_lock_shared(hashtextextended(id, 0))
    then false
    else greatest(renewed_at, pg_postmaster_start_time()) + lease_ms * interval '1 millisecond' > now()
  end as live from holders where id = $1`;

const endTransactions = `
  select pg_terminate_backend(pid) from pg_stat_activity, holders
  where holders.id = $1 and application_name = connections and connections like 'offshoot %'
    and usename = current_user and xact_start is not null`;

// A pooler may have given that backend to another of our connections since, and it then holds no such lock.
const endLastConnection = `
  select pg_terminate_backend(pid) from pg_stat_activity
  where pid = $1 and pid <> pg_backend_pid() and application_name = current_setting('application_name')
    and pid in (select pid from pg_locks where locktype = 'advisory' and mode = 'ExclusiveLock')`;

/**
 * A holder keeps an advisory lock on a connection of its own, which the server frees the moment that its process dies.
 * A machine that dies, or a process that is frozen, closes no connection. So a holder also renews a row, and is taken
 * for dead once that is as old as a lease. Only the database's clock is asked.
 */
export class AdvisoryLocks implements Liveness {
  readonly #driver: PostgresDriver;
  readonly #config: pg.ClientConfig;
  readonly #leaseMs: number;
  readonly #closing = new AbortController();
  #backendPid: number | undefined;
  #renewing: Promise<void> | undefined;

  constructor(driver: PostgresDriver, config: pg.ClientConfig, leaseMs: number) {
    this.#driver = driver;
    this.#config = { ...config, query_timeout: leaseMs };
    this.#leaseMs = leaseMs;
  }

  async announce(holderId: string): Promise<void> {
    // The first query goes through the driver, which waits for the server, and explains if it stays unavailable.
    await this.#driver.query("delete from holders where renewed_at < now() - interval '1 day'", []);
    this.#renewing = this.#keepAlive(holderId, await this.#connect(holderId));
  }

  async #connect(holderId: string): Promise<pg.Client> {
    const client = new pg.Client(this.#config).on("error", () => {});
    try {
      await client.connect();
      // The server may not have noticed that our last connection is gone, and would keep its lock.
      if (this.#backendPid) await client.query(endLastConnection, [this.#backendPid]);
      const lock = "select pg_advisory_lock(hashtextextended($1, 0)), pg_backend_pid() as pid";
      this.#backendPid = (await client.query<{ pid: number }>(lock, [holderId])).rows[0]?.pid;
      await client.query(renew, [holderId, this.#leaseMs]);
      return client;
    } catch (error) {
      await client.end().catch(() => {});
      throw error;
    }
  }

  async #keepAlive(holderId: string, first: pg.Client): Promise<void> {
    const { signal } = this.#closing;
    let client: pg.Client | undefined = first;
    do {
      if (client) await this.#renewWhileConnected(client, holderId);
      await sleep(reconnectMs, undefined, { signal }).catch(() => {});
      // Meanwhile others may take our leases, and their epochs then keep us out. What they leave is still ours.
      client = signal.aborted ? undefined : await this.#connect(holderId).catch(() => undefined);
    } while (client || !signal.aborted);
  }

  async #renewWhileConnected(client: pg.Client, holderId: string): Promise<void> {
    const { signal } = this.#closing;
    const lost = new Wakeup();
    client.on("error", lost.wake).on("end", lost.wake);
    const timer = setInterval(() => client.query(renew, [holderId, this.#leaseMs]).catch(lost.wake), this.#leaseMs / 4);
    await lost.wait({ signal });
    clearInterval(timer);
    if (signal.aborted) await client.query("delete from holders where id = $1", [holderId]).catch(() => {});
    await client.end().catch(() => {});
  }

  async isLive(holderId: string): Promise<boolean> {
    const [row] = await this.#driver.query<{ live: boolean }>(probe, [holderId]);
    return row?.live === true;
  }

  async evict(holderId: string): Promise<void> {
    await this.#driver.query(endTransactions, [holderId]);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closing.abort();
    await this.#renewing;
  }
}
