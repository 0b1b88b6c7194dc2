import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { defineAgent, open } from "../../src/index.ts";
import { sessionTables } from "../../src/store/conversation/removed.ts";
import { call, say } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { createWorld, write } from "../support/world.ts";

test("every table whose rows go with a session is saved for its undo", async () => {
  await using database = await createDatabase("sqlite");
  const { rows } = await sql`select tables.name from sqlite_schema tables, pragma_foreign_key_list(tables.name) keys
    where tables.type = 'table' and keys."table" = 'sessions'`.execute((await database.open()).db);
  expect(rows.map(({ name }) => name).sort()).toEqual([...sessionTables, "served_runs", "session_metadata"].sort());
});

describe.each(dialects)("on %s", (dialect) => {
  test("an undo gives back the rows of a race, its entrant and their subagent, and gc leaves none", async () => {
    await using database = await createDatabase(dialect);
    await using world = await createWorld();
    const { home, databaseUrl } = database.where;
    const env = { ...world.env, OFFSHOOT_HOME: home, OFFSHOOT_DATABASE_URL: databaseUrl };
    const lead = defineAgent({ name: "lead", subagents: [defineAgent({ name: "helper" })] });
    await using offshoot = await open({ env, agents: [lead] });
    const { db } = await database.open();
    const tables = ["sessions", "races", "entrants", "labels", "threads", "entries", "checkouts"];
    const read = async () => {
      const all = await Promise.all(tables.map((table) => db.selectFrom(table).selectAll().execute()));
      return all.map((rows) => rows.map((row) => JSON.stringify(row)).sort());
    };
    world.provider.respond(say("Done."));
    await offshoot.race("Do it", { repo: world.repo, count: 2, check: "true" });
    const names = (await offshoot.listSessions()).map(({ name }) => name);
    const entrant = await offshoot.getSession(names[0]);
    await entrant.label(1, "start");
    await entrant.configure({ agent: "lead" });
    world.provider.reply(call("subagent", { agent: "helper", prompt: "Help" }), write("a", "1\n"), say("Helped."));
    await entrant.prompt("Delegate");
    const [child] = await entrant.children();
    const before = await read();

    await offshoot.removeSessions(names, { force: true });
    expect([await offshoot.listSessions(), await offshoot.listRaces(), await offshoot.search("Do it")]).toEqual([
      [],
      [],
      [],
    ]);
    await expect(offshoot.undoRemove(child)).rejects.toThrow(`belongs to ${names[0]}`);
    for (const name of names) await offshoot.undoRemove(name);
    expect(await read()).toEqual(before);

    await offshoot.removeSessions(names, { force: true });
    expect((await offshoot.gc()).erased.map(({ name }) => name).sort()).toEqual(names.sort());
    tables.push("removed", "erasures", "sandboxes", "checkpoints", "objects", "shared_commits");
    expect((await read()).flat()).toEqual([]);
  });
});
