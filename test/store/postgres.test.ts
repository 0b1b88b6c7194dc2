// What only a store that several machines share must do.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { sql } from "kysely";
import { describe, expect, onTestFinished, test } from "vitest";
import { createThread, findThread } from "../../src/store/conversation/threads.ts";
import { claimUnattended, handOver, readHandover } from "../../src/store/coordination/handovers.ts";
import { sessionResource } from "../../src/store/coordination/resources.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";

describe.runIf(dialects.includes("postgres"))("PostgreSQL", () => {
  test("a frozen holder's lease expires, though it froze in a transaction, and it can then commit nothing", async () => {
    await using database = await createDatabase("postgres");
    const { leases, db } = await database.open();
    const built = (file) => JSON.stringify(new URL(`../../dist/store/${file}.js`, import.meta.url).href);
    const script = `
      const store = await (await import(${built("store")})).openStore(${JSON.stringify({ ...database.where, leaseMs: 1000 })});
      const { createThread } = await import(${built("conversation/threads")});
      const lease = await store.leases.tryAcquire("r");
      const outcome = await store.transaction(async (tx) => {
        await lease.fence(tx);
        await createThread(tx, "s", undefined, "late");
        // Stands for a freeze in the middle of a statement, which the server's own timeout does not cover.
        await tx.executeQuery({ sql: "set idle_in_transaction_session_timeout = 0", parameters: [], query: { kind: "RawNode" } });
        console.log("in");
        process.kill(process.pid, "SIGSTOP");
        await lease.fence(tx);
      }).catch((error) => error.code);
      process.exit(outcome === "lease_lost" ? 0 : 1);`;
    const holder = spawn(process.execPath, ["--input-type=module", "-e", script], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    onTestFinished(() => void holder.kill("SIGKILL"));
    await once(holder.stdout, "data");

    expect(await until(() => leases.tryAcquire("r"))).toMatchObject({ epoch: 2, inherited: true });
    holder.kill("SIGCONT");
    expect(await once(holder, "exit")).toEqual([0, null]);
    expect(await findThread(db, "late")).toBeUndefined();
  });

  test("a holder that loses its connections keeps its lease, and its transaction is done once", async () => {
    await using database = await createDatabase("postgres");
    const [ours, theirs] = [await database.open(), await database.open()];
    const lease = await ours.leases.tryAcquire("r");
    let attempts = 0;
    await ours.transaction(async (tx) => {
      await createThread(tx, "s");
      const [{ name }] = (await sql`select current_setting('application_name') as name`.execute(tx)).rows;
      const cut = sql`select pg_terminate_backend(pid, 60000) from pg_stat_activity where application_name = ${name}`;
      if (++attempts === 1) await cut.execute(theirs.db);
      await lease.fence(tx);
    });
    expect(attempts).toBe(2);
    expect(await theirs.db.selectFrom("threads").selectAll().execute()).toHaveLength(1);
    await until(() => theirs.leases.holderOf("r"));
    expect(await theirs.leases.tryAcquire("r")).toBeUndefined();
  });

  test("a database that cannot hold all text, or is another program's, is refused with the next step", async () => {
    await using latin = await createDatabase("postgres", "encoding 'LATIN1' locale 'C' template template0");
    await expect(latin.open()).rejects.toMatchObject({ code: "store_failed", hint: expect.stringContaining("UTF8") });

    await using taken = await createDatabase("postgres");
    await sql`drop table migrations`.execute((await taken.open()).db);
    await expect(taken.open()).rejects.toMatchObject({ code: "store_failed", hint: expect.stringContaining("own") });
  });
});

test.each(dialects)("on %s, a session that is handed over counts as held until its holder rests", async (dialect) => {
  await using database = await createDatabase(dialect);
  const [sender, worker] = [await database.open(), await database.open()];
  const resource = sessionResource("a");
  await handOver(sender.db, "a", ["agent x"]);
  expect(await sender.leases.holderOf(resource)).toMatchObject({ isQueue: true });
  expect(await sender.leases.tryAcquire(resource)).toBeUndefined();
  expect(await claimUnattended(worker, 3600_000)).toEqual([]);
  expect(await claimUnattended(worker, -1000)).toEqual(["a"]);

  const first = await worker.leases.tryAcquire(resource, { fromQueue: true });
  expect(await claimUnattended(sender, -1000)).toEqual([]);
  await first[Symbol.asyncDispose]();
  expect(await readHandover(sender.db, "a")).toEqual({ needs: ["agent x"] });

  await using second = await worker.leases.tryAcquire(resource, { fromQueue: true });
  expect([await first.isCurrent(), await second.isCurrent()]).toEqual([false, true]);
  await worker.transaction((tx) => second.release(tx));
  expect(await sender.leases.holderOf(resource)).toBeUndefined();
});
