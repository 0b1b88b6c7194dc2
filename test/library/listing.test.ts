import { describe, expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { open } from "../../src/index.ts";
import { addToInbox } from "../../src/store/conversation/inbox.ts";
import { indexAllMetadata } from "../../src/store/conversation/session-metadata.ts";
import { call, hang, outOfQuota } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { createWorld, until } from "../support/world.ts";

describe.each(dialects)("on %s", (dialect) => {
  async function createStore() {
    const database = await createDatabase(dialect);
    const world = await createWorld({ git: false, env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    const offshoot = await open({ env: world.env });
    return {
      ...{ offshoot, provider: world.provider, db: scopeOf(offshoot).runtime.store.db },
      names: async (options) => (await offshoot.listSessions(options)).map(({ name }) => name),
      async [Symbol.asyncDispose]() {
        for (const each of [offshoot, world, database]) await each[Symbol.asyncDispose]();
      },
    };
  }

  test("another customer's session is not found, in the words for one that is missing or removed", async () => {
    await using store = await createStore();
    const { offshoot } = store;
    const get = (metadata) => offshoot.getSession("a", { metadata }).catch(({ code, message }) => ({ code, message }));
    const missing = await get({ user: 1 });
    expect(missing.code).toBe("not_found");
    const session = await offshoot.createSession({ name: "a", metadata: { user: 1, team: { x: 1, y: 2 } } });
    for (const metadata of [{ user: 1 }, { team: { y: 2, x: 1 } }]) expect((await get(metadata)).id).toBe(session.id);
    for (const metadata of [{ user: 2 }, { user: "1" }, { user: 1, plan: null }])
      expect(await get(metadata)).toEqual(missing);
    expect((await get({ user: undefined })).code).toBe("bad_input");
    await session.remove();
    expect(await get({ user: 1 })).toEqual(missing);
  });

  test("sessions are found by equal metadata, whatever its text, through forks, changes and removals", async () => {
    await using store = await createStore();
    const { offshoot, db } = store;
    const found = async (metadata) => (await store.names({ metadata })).sort();
    const odd = { "a'.\"$[0]\0": `%_' or 1=1 --\0\ud800${"x".repeat(20_000)}` };
    const given = {
      a: { user: 1, plan: "pro" },
      b: { user: "1", plan: "pro" },
      c: { ...odd, deep: { x: 1, y: null } },
    };
    for (const [name, metadata] of Object.entries(given)) await offshoot.createSession({ name, metadata });
    expect((await (await offshoot.createSession({ name: "none" })).info()).metadata).toEqual({});
    expect(await offshoot.listSessions({ metadata: odd })).toMatchObject([{ name: "c", metadata: given.c }]);
    for (const [metadata, names] of [
      [{ user: 1 }, ["a"]],
      [{ plan: "pro" }, ["a", "b"]],
      [{ plan: "pro", user: "1" }, ["b"]],
      [{ plan: "pro", ...odd }, []],
      [{ plan: "p%" }, []],
      [{ plan: null }, []],
      [{ deep: { y: null, x: 1 } }, ["c"]],
      [{}, ["a", "b", "c", "none"]],
    ])
      expect(await found(metadata)).toEqual(names);

    const a = await offshoot.getSession("a");
    await a.fork({ name: "fork" });
    await offshoot.createSession({ thread: { mode: "continue", threadId: a.threadId }, metadata: { user: 2 } });
    expect([await found({ user: 1 }), await found({ user: 2 })]).toEqual([["fork"], ["a"]]);
    await a.remove();
    expect(await found({ user: 2 })).toEqual([]);
    await offshoot.undoRemove(a);
    expect(await found({ user: 2 })).toEqual(["a"]);

    await db.deleteFrom("session_metadata").execute();
    await indexAllMetadata(db);
    expect(await found({ plan: "pro" })).toEqual(["b", "fork"]);
  });

  test("pages give each session once, though they were made in one millisecond and are removed meanwhile", async () => {
    await using store = await createStore();
    const { offshoot, db } = store;
    for (let count = 0; count < 9; count++) await offshoot.createSession({ metadata: { isEven: count % 2 === 0 } });
    for (const table of ["sessions", "session_metadata"]) await db.updateTable(table).set({ created_at: 1 }).execute();
    await offshoot.createSession({ name: "newest", metadata: { isEven: true } });

    for (const [metadata, count] of [
      [{ isEven: true }, 6],
      [undefined, 4],
    ]) {
      const all = await store.names({ metadata });
      const paged = [];
      for (let page = await offshoot.listSessions({ metadata, limit: 3 }); page.length > 0; ) {
        expect(page.length).toBeLessThanOrEqual(3);
        paged.push(...page.map(({ name }) => name));
        await offshoot.removeSessions(page.map(({ id }) => id));
        page = await offshoot.listSessions({ metadata, limit: 3, after: page.at(-1).id });
      }
      expect([paged, paged.length]).toEqual([all, count]);
      if (metadata) expect(all[0]).toBe("newest");
    }
  });

  test("each status finds its sessions, and a page is filled past those that only seemed to have it", async () => {
    await using store = await createStore();
    const { offshoot, provider, db } = store;
    const create = (name) => offshoot.createSession({ name, metadata: { team: "a" } });
    await create("idle");
    provider.reply(call("ask", { question: "Which?" }), outOfQuota(), hang());
    await (await create("waiting")).prompt("Ask");
    await (await create("failed")).prompt("Fail");
    const running = await create("running");
    const result = running.prompt("Hang");
    await until(() => provider.requests.length === 3);
    await addToInbox(db, (await create("interrupted")).id, "run", { kind: "prompt", message: { text: "Lost" } });
    await offshoot.removeSessions(["failed"]);
    await offshoot.undoRemove("failed");

    for (const status of ["idle", "waiting", "failed", "running", "interrupted"])
      for (const more of [{}, { limit: 1 }, { limit: 1, metadata: { team: "a" } }])
        expect(await store.names({ status, ...more })).toEqual([status]);
    await running.stop();
    await result;
  });
});

test("a filter that would list more than was meant is refused", async () => {
  await using world = await createWorld({ git: false });
  await using offshoot = await open({ env: world.env });
  for (const options of [
    ...[{ customer: undefined }, new Map([["customer", "ada"]]), "ada", null, { n: 1n }].map((metadata) => ({
      metadata,
    })),
    ...[{ status: "done" }, { limit: 0 }, { limit: "20" }, { after: 3 }, { after: "nobody\0" }],
  ])
    await expect(offshoot.listSessions(options)).rejects.toMatchObject({ code: "bad_input", hint: expect.any(String) });
});
