import { existsSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { markChanged } from "../../src/store/coordination/changes.ts";
import { sessionResource } from "../../src/store/coordination/resources.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";

/** Subscribes to everything, and returns once a notice from `sender` has come through. */
async function listenTo(sender, store) {
  const heard = [];
  store.changes.subscribeToAll((topic) => topic && heard.push(topic));
  await until(() => {
    markChanged(sender.db, "hello");
    return heard.includes("hello");
  });
  return () => heard.filter((topic) => topic !== "hello");
}

describe.each(dialects)("changes on %s", (dialect) => {
  test("reach this store and another once each, after the commit and never after a rollback", async () => {
    await using database = await createDatabase(dialect);
    const [ours, theirs] = [await database.open(), await database.open()];
    const [here, there] = [await listenTo(ours, ours), await listenTo(ours, theirs)];
    const onlyTasks = [];
    theirs.changes.subscribe("tasks", (topic) => topic && onlyTasks.push(topic));

    const failing = ours.transaction(async (tx) => {
      markChanged(tx, "undone");
      throw new Error("No.");
    });
    await expect(failing).rejects.toThrow("No.");
    await ours.transaction(async (tx) => {
      for (const topic of ["tasks", "tasks", "other"]) markChanged(tx, topic);
      await sql`select 1`.execute(tx);
      expect(here()).toEqual([]);
    });
    expect(here()).toEqual(["tasks", "other"]);
    await until(() => there().includes("other"));
    expect([there(), onlyTasks]).toEqual([["tasks", "other"], ["tasks"]]);
  });

  test("tell when a session's lease is taken and let go", async () => {
    await using database = await createDatabase(dialect);
    const [ours, theirs] = [await database.open(), await database.open()];
    const heard = await listenTo(ours, theirs);
    const lease = await ours.leases.tryAcquire(sessionResource("a"));
    await until(() => heard().length === 1);
    await lease[Symbol.asyncDispose]();
    await until(() => heard().length === 2);
    expect(heard()).toEqual(["session:a", "session:a"]);
  });

  test("go on after the way that they travel has been cut", async () => {
    await using database = await createDatabase(dialect);
    const [ours, theirs] = [await database.open(), await database.open()];
    await listenTo(ours, theirs);
    if (dialect === "postgres") {
      const listeners = sql`pg_stat_activity where datname = current_database() and query = 'listen offshoot'`;
      expect((await sql`select pg_terminate_backend(pid) from ${listeners}`.execute(ours.db)).rows).toHaveLength(1);
    } else {
      markChanged(ours.db, "x".repeat(2 ** 20));
      expect(existsSync(join(database.where.home, "changes"))).toBe(false);
    }
    await listenTo(ours, theirs);
  });
});
