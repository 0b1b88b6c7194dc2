import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { doctorResource } from "../../src/store/coordination/resources.ts";
import { openStore } from "../../src/store/store.ts";
import { has } from "../support/needs.ts";
import { hang } from "../support/provider/index.ts";
import { createWorld, until } from "../support/world.ts";
import { hasServers, startServers } from "./postgres-servers.ts";

describe.skipIf(!has("PostgreSQL's server, pgbouncer and openssl", hasServers))("connecting to PostgreSQL", () => {
  let servers: Awaited<ReturnType<typeof startServers>>;
  beforeAll(async () => {
    servers = await startServers();
    mkdirSync(join(servers.folder, ".postgresql"));
    copyFileSync(join(servers.folder, "other.crt"), join(servers.folder, ".postgresql/root.crt"));
  }, 120_000);
  afterAll(() => servers?.stop());

  /** `~` stands for the folder with the certificates. */
  async function outcomeOf(login, query, variables = {}) {
    const inFolder = (text) => text.replaceAll("~", servers.folder);
    const env = Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, inFolder(value)]));
    const databaseUrl = `postgres://${login}:${servers.port}/postgres?${inFolder(query)}`;
    try {
      await using store = await openStore({ home: undefined, databaseUrl, env });
      const { rows } = await sql`select ssl from pg_stat_ssl where pid = pg_backend_pid()`.execute(store.db);
      return rows[0].ssl ? "TLS" : "plain";
    } catch (error) {
      return `${error.message} ${error.hint}`;
    }
  }

  const [byName, byAddress] = ["offshoot@localhost", "offshoot@127.0.0.1"];
  test.each([
    [byName, "", {}, /^TLS$/],
    [byName, "sslmode=disable", { PGSSLMODE: "require" }, /^plain$/],
    [byName, "sslmode=allow", {}, /^plain$/],
    ["secure@localhost", "sslmode=allow", {}, /^TLS$/],
    [byName, "sslmode=prefer&sslrootcert=~/other.crt", {}, /^plain$/],
    [byAddress, "sslmode=require", {}, /^TLS$/],
    [byName, "sslmode=require&sslrootcert=~/other.crt", {}, /certificate.*sslrootcert/],
    [byName, "sslmode=require", { HOME: "~" }, /certificate.*sslrootcert/],
    [byAddress, "sslmode=verify-ca&sslrootcert=~/root.crt", {}, /^TLS$/],
    [byName, "sslmode=verify-ca", {}, /needs a root certificate/],
    [byName, "", { PGSSLMODE: "verify-full", PGSSLROOTCERT: "~/root.crt" }, /^TLS$/],
    [byAddress, "sslmode=verify-full&sslrootcert=~/root.crt", {}, /does not match/],
    [byName, "sslmode=verify-full", {}, /certificate.*sslrootcert/],
    [byName, "ssl=true", {}, /certificate.*sslrootcert/],
    [byName, "sslrootcert=system", { SSL_CERT_FILE: "~/root.crt" }, /^TLS$/],
    [byAddress, "sslrootcert=system", { SSL_CERT_FILE: "~/root.crt" }, /does not match/],
    [byName, "sslrootcert=system", {}, /certificate.*sslrootcert/],
    [byName, "sslrootcert=system&sslmode=require", {}, /Use sslmode=verify-full/],
    ["certified@localhost", "sslcert=~/client.crt&sslkey=~/client.key", {}, /^TLS$/],
    ["certified@localhost", "", {}, /requires a valid client certificate/],
    [byName, "host=~&sslmode=require", {}, /^plain$/],
    [byName, "sslmode=required", {}, /sslmode cannot be 'required'/],
    [byName, "sslrootcert=~/none.crt", {}, /sslrootcert cannot be read/],
    [byName, "sslrootcert=~/pgbouncer.ini", {}, /not in PEM format/],
  ])("%s with '%s' and %j gives %s", async (login, query, env, outcome) => {
    expect(await outcomeOf(login, query, env)).toMatch(outcome);
  });

  const pooled = () => `postgres://offshoot@127.0.0.1:${servers.pooledPort}/postgres`;

  test("a server with no TLS is refused where TLS is required", async () => {
    const opening = openStore({ home: undefined, databaseUrl: `${pooled()}?sslmode=require` });
    await expect(opening).rejects.toThrow("does not support SSL");
  });

  test("PgBouncer in transaction mode is refused", async () => {
    const opening = openStore({ home: undefined, databaseUrl: pooled().replace(/postgres$/, "shared") });
    await expect(opening).rejects.toMatchObject({ hint: expect.stringContaining("session mode") });
  });

  test("through PgBouncer in session mode, a lease excludes others and an idle transaction has its limit", async () => {
    const open = () => openStore({ home: undefined, databaseUrl: pooled(), leaseMs: 30_000 });
    await using first = await open();
    await using second = await open();
    await using _ = await first.leases.tryAcquire(doctorResource);
    expect(await second.leases.tryAcquire(doctorResource)).toBeUndefined();
    const { rows } = await sql`show idle_in_transaction_session_timeout`.execute(first.db);
    expect(rows).toEqual([{ idle_in_transaction_session_timeout: "30s" }]);
  });

  test("through PgBouncer, a killed run is resumed without waiting for its lease", async () => {
    await using world = await createWorld({ env: { OFFSHOOT_DATABASE_URL: pooled(), OFFSHOOT_LEASE_SECONDS: "3600" } });
    world.provider.reply(hang(), "Resumed.");
    const run = world.start("run", "go", "--name", "s");
    await until(() => world.provider.requests.length === 1);
    run.kill();
    await run.done;
    expect(await world.json("resume", "s")).toMatchObject({ status: "completed", text: "Resumed." });
  });
});
