import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { emptySummary } from "../../src/core/fold.ts";
import { newId } from "../../src/core/ids.ts";
import { addToInbox, readInbox, takeFromInbox } from "../../src/store/conversation/inbox.ts";
import { searchEntries, sessionsHolding } from "../../src/store/conversation/search.ts";
import { indexAllEndings, indexEntry } from "../../src/store/conversation/search-index.ts";
import {
  deleteSession,
  getSession,
  insertSession,
  sessionsByPrefix,
  updateSession,
} from "../../src/store/conversation/sessions.ts";
import {
  createThread,
  entryAt,
  insertEntry,
  lastEntry,
  pageSize,
  readEntries,
} from "../../src/store/conversation/threads.ts";
import { packBlob, putBlobs, readBlob } from "../../src/store/files/blobs.ts";
import { insertCheckpoint, readCheckpointChain } from "../../src/store/files/checkpoints.ts";
import { pruneThreads } from "../../src/store/maintenance/prune-threads.ts";
import { schemaVersion } from "../../src/store/migrations/migrate.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";

async function addSession(db, name, after) {
  const id = newId();
  const session = {
    ...{
      id,
      name,
      title: "",
      repositoryId: null,
      sandboxId: null,
      previousThreadId: null,
      forkedFrom: null,
      parent: null,
    },
    ...{
      settings: { model: "chat/m", agent: { name: "default" } },
      summary: emptySummary,
      crashes: null,
      closing: false,
    },
    ...{ threadId: await createThread(db, id, after), createdAt: Date.now(), updatedAt: Date.now() },
  };
  return (await insertSession(db, session)) && session;
}

async function append(store, threadId, text, db = store.db) {
  const seq = ((await lastEntry(db, threadId))?.seq ?? 0) + 1;
  const entry = {
    id: newId(),
    seq,
    threadId,
    runId: null,
    checkpointId: null,
    changed: [],
    changedLocal: [],
    createdAt: Date.now(),
    kind: "user",
    text,
  };
  await indexEntry(db, store.dialect, await insertEntry(db, entry), entry);
  return entry;
}

const textsOf = async (db, threadId, range) => (await readEntries(db, threadId, range)).map(({ text }) => text);
const count = async (db, table) => (await db.selectFrom(table).selectAll().execute()).length;

/** Runs `body` in a process of its own, with `store` open. */
function inProcess(where, body) {
  const built = (file) => JSON.stringify(new URL(`../../dist/store/${file}.js`, import.meta.url).href);
  const script = `const store = await (await import(${built("store")})).openStore(${JSON.stringify(where)});
    const threads = await import(${built("conversation/threads")}); ${body}`;
  return spawn(process.execPath, ["--input-type=module", "-e", script], { stdio: ["pipe", "pipe", "inherit"] });
}

test("holders on SQLite that are old, dead or alive, stand in nobody's way", async () => {
  await using database = await createDatabase("sqlite");
  const hold = async (resource) => {
    const holder = inProcess(
      database.where,
      `await store.leases.tryAcquire("${resource}"); console.log("held"); process.stdin.resume();`,
    );
    await once(holder.stdout, "data");
    return holder;
  };
  const [alive, dead] = [await hold("alive"), await hold("dead")];
  dead.kill("SIGKILL");
  await once(dead, "exit");
  const folder = join(database.where.home, "holders");
  expect(readdirSync(folder)).toHaveLength(2);
  for (const name of readdirSync(folder)) utimesSync(join(folder, name), 0, 0);

  const { leases } = await database.open();
  expect(await leases.tryAcquire("alive")).toBeUndefined();
  expect(readdirSync(folder)).toHaveLength(2); // The dead one's file has gone, and ours has come.
  expect(await leases.tryAcquire("dead")).toMatchObject({ inherited: true });
  alive.kill("SIGKILL");
});

describe.each(dialects)("the %s store", (dialect) => {
  test("gives back what it was given, whatever the text", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const session = await addSession(store.db, "a");
    const entry = await append(store, session.threadId, "nul \0, half \ud83d, 🌱, '; drop table entries; --");
    expect(await readEntries(store.db, session.threadId)).toEqual([entry]);
    expect(await getSession(store.db, { name: "a" })).toEqual(session);
  });

  test("reads any tree of forks as if each had been a copy", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const step = fc.record({ forks: fc.boolean(), thread: fc.nat(), at: fc.nat() });
    const range = fc.record({ after: fc.nat(6), upTo: fc.nat(12), last: fc.nat(6) }, { requiredKeys: [] });
    const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), range, async (steps, range) => {
      const copies = [{ id: await createThread(store.db, "s"), texts: [] }];
      for (const [number, { forks, thread, at }] of steps.entries()) {
        const { id, texts } = copies[thread % copies.length];
        const seq = (at % (texts.length || 1)) + 1;
        if (!forks || texts.length === 0) texts.push((await append(store, id, `entry ${number}`)).text);
        else
          copies.push({
            id: await createThread(store.db, "s", await entryAt(store.db, id, seq)),
            texts: texts.slice(0, seq),
          });
      }
      for (const { id, texts } of copies) {
        expect((await readEntries(store.db, id)).map(({ seq, text }) => [seq, text])).toEqual(
          texts.map((text, at) => [at + 1, text]),
        );
        const within = texts.slice(0, range.upTo).slice(range.after);
        expect(await textsOf(store.db, id, range)).toEqual(
          within.slice(Math.max(0, within.length - (range.last ?? Infinity))),
        );
      }
    });
    await fc.assert(property, { seed: 20, numRuns: 15 });
  });

  test("reads a fork of a long thread whole, wherever a range cuts its pages", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const texts = Array.from({ length: 2 * pageSize + 1 }, (_, index) => `entry ${index + 1}`);
    const id = await store.transaction(async (tx) => {
      let threadId = await createThread(tx, "s");
      for (const [index, text] of texts.entries()) {
        const entry = {
          id: newId(),
          seq: index + 1,
          threadId,
          changed: [],
          changedLocal: [],
          createdAt: 0,
          kind: "user",
          text,
        };
        await insertEntry(tx, entry);
        if (entry.seq === pageSize) threadId = await createThread(tx, "s", entry);
      }
      return threadId;
    });
    expect(await textsOf(store.db, id)).toEqual(texts);
    for (const count of [1, pageSize - 1, pageSize, pageSize + 1, pageSize + 2]) {
      expect(await textsOf(store.db, id, { last: count })).toEqual(texts.slice(-count));
      expect(await textsOf(store.db, id, { after: count })).toEqual(texts.slice(count));
      expect(await textsOf(store.db, id, { upTo: count })).toEqual(texts.slice(0, count));
    }
  });

  test("forks without copying, and keeps for a fork what it inherits from a removed session", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const source = await addSession(store.db, "source");
    const first = await append(store, source.threadId, "kept");
    await append(store, source.threadId, "dropped");
    const fork = await addSession(store.db, "fork", first);
    expect(await count(store.db, "entries")).toBe(2);

    const remove = (session) => store.transaction((tx) => deleteSession(tx, session.id).then(() => pruneThreads(tx)));
    await remove(source);
    expect(await textsOf(store.db, fork.threadId)).toEqual(["kept"]);
    expect(await searchEntries(store, "dropped", { limit: 9 })).toEqual([]);
    await remove(fork);
    expect([await count(store.db, "entries"), await count(store.db, "threads")]).toEqual([0, 0]);
  });

  test("commits all of a transaction or none", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const { threadId } = await addSession(store.db, "a");
    const failing = store.transaction(async (tx) => {
      const entry = await append(store, threadId, "one", tx);
      await insertEntry(tx, { ...entry, id: newId() });
    });
    await expect(failing).rejects.toThrow(/unique/i);
    expect(await textsOf(store.db, threadId)).toEqual([]);
  });

  test("keeps names unique, and takes a prefix literally", async () => {
    await using database = await createDatabase(dialect);
    const { db } = await database.open();
    for (const name of ["x_z", "xyz", "Xyz", "𝒳a"]) await addSession(db, name);
    expect(await addSession(db, "xyz")).toBe(false);
    const names = async (prefix) => (await sessionsByPrefix(db, prefix)).map(({ name }) => name);
    expect([await names("x_"), await names("%"), await names("X"), await names("𝒳")]).toEqual([
      ["x_z"],
      [],
      ["Xyz"],
      ["𝒳a"],
    ]);
  });

  test("stores a blob once, compressed where that helps", async () => {
    await using database = await createDatabase(dialect);
    const { db } = await database.open();
    const contents = [Buffer.alloc(0), Buffer.alloc(1 << 20, "ab\0"), randomBytes(300_000)];
    const blobs = await Promise.all(contents.map((bytes) => packBlob(bytes)));
    await putBlobs(db, [...blobs, ...blobs]);
    expect(await count(db, "objects")).toBe(3);
    expect(blobs[1].data.length).toBeLessThan(20_000);
    for (const [at, { hash }] of blobs.entries()) expect((await readBlob(db, hash)).equals(contents[at])).toBe(true);
  });

  test("reads a checkpoint's chain oldest first, without its siblings", async () => {
    await using database = await createDatabase(dialect);
    const { db } = await database.open();
    const chain = [
      ["z", null],
      ["m", "z"],
      ["other", "z"],
      ["a", "m"],
    ];
    for (const [id, parentId] of chain) await insertCheckpoint(db, { id, parentId, author: "session", checkouts: [] });
    expect((await readCheckpointChain(db, "a")).map(({ id }) => id)).toEqual(["z", "m", "a"]);
  });

  test("keeps the inbox in order, and gives each row to one taker", async () => {
    await using database = await createDatabase(dialect);
    const [one, two] = [await database.open(), await database.open()];
    const { id } = await addSession(one.db, "a");
    const rows = ["z", "a", "m"].map((entryId) => ({ entryId, runId: "r", input: { kind: "stop" } }));
    for (const { runId, input, entryId } of rows) await addToInbox(one.db, id, runId, input, entryId);
    expect(await readInbox(two.db, id)).toEqual(rows);
    expect((await Promise.all([one, two].map(({ db }) => takeFromInbox(db, rows[0])))).sort()).toEqual([false, true]);
  });

  test("searches for words, never for query syntax", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const { threadId } = await addSession(store.db, "a");
    for (const text of ["Fix src/cache.ts or not", "the cache of ts files", "缓存已经修复", "Größe"])
      await append(store, threadId, text);
    const find = async (text) => (await searchEntries(store, text, { limit: 9 })).map(({ entry }) => entry.seq);
    expect(await find("CACHE")).toEqual([2, 1]);
    expect(await find("cache.ts")).toEqual([1]);
    expect(await find("fix OR nothing")).toEqual([]);
    expect(await find('-fix "cache NOT (or* ')).toEqual([1]);
    expect([await find("修复"), await find("größe"), await find("*:()")]).toEqual([[3], [4], []]);
  });

  test("finds the start of a word, and any run of a camel-case word's parts, also in an older store", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const { threadId } = await addSession(store.db, "a");
    await append(store, threadId, "See util.parseDurationMs(text) in readHTTPHeader.ts, and utf8Decode");
    const terms = [
      "Duration",
      "durationms",
      "ParseDur",
      "util.parseDurationMs(text",
      "http",
      "Header.ts",
      "decode",
      "uti",
    ];
    const missed = async (...texts) => {
      const counts = await Promise.all(texts.map(async (text) => (await sessionsHolding(store, text)).size));
      return texts.filter((_, index) => counts[index] === 0);
    };
    expect(await missed(...terms, "ut", "Durations", "Header.js")).toEqual(["ut", "Durations", "Header.js"]);

    await store.db.deleteFrom("entry_words").execute();
    await store.transaction((tx) => indexAllEndings(tx, dialect));
    expect(await missed(...terms)).toEqual([]);

    // Encoded data has many parts, and must not outgrow what PostgreSQL can index.
    await append(store, threadId, `${randomBytes(150_000).toString("base64").slice(0, 199_000)} lastWord`);
    expect(await missed("lastWord")).toEqual([]);
  });

  test("finds a session by words in different entries, by what it inherits, and behind any number of hits", async () => {
    await using database = await createDatabase(dialect);
    const store = await database.open();
    const old = await addSession(store.db, "old");
    const first = await append(store, old.threadId, "a heron");
    const second = await append(store, old.threadId, "a badger");
    const fork = await addSession(store.db, "fork", first);
    const grandchild = await addSession(store.db, "grandchild", await append(store, fork.threadId, "an otter"));
    const noisy = await addSession(store.db, "noisy");
    await store.transaction(async (tx) => {
      for (let count = 0; count < 1001; count++) await append(store, noisy.threadId, "heron", tx);
    });
    for (const [updatedAt, { id }] of [grandchild, fork, old, noisy].entries())
      await updateSession(store.db, id, { updatedAt });
    const find = async (text, limit = 9) =>
      (await searchEntries(store, text, { limit })).map(
        ({ sessionName, entry, abandoned }) => `${sessionName}:${entry.seq}${abandoned ? " abandoned" : ""}`,
      );
    expect(await find("heron", 5)).toEqual(["noisy:1001", "noisy:1000", "old:1", "fork:1", "grandchild:1"]);
    expect(await find("heron badger")).toEqual(["old:2"]);
    expect(await find("otter heron")).toEqual(["fork:2", "grandchild:2"]);
    expect([await find("otter badger"), (await sessionsHolding(store, "heron")).size]).toEqual([[], 4]);

    // A rewind to the first entry. What the session still has is preferred.
    await append(store, old.threadId, "the heron again");
    await updateSession(store.db, old.id, { threadId: await createThread(store.db, old.id, first) });
    expect(await find("badger")).toEqual([`old:${second.seq} abandoned`]);
    expect(await find("heron", 1)).toEqual(["old:1"]);
  });

  test("gives a lease to one of those who race for it, and a higher epoch to the next", async () => {
    await using database = await createDatabase(dialect);
    const stores = [await database.open(), await database.open(), await database.open()];
    const racing = [...stores, ...stores].map(({ leases }) => leases.tryAcquire("r"));
    const [winner, ...others] = (await Promise.all(racing)).filter(Boolean);
    expect(others).toEqual([]);
    expect(await stores[2].leases.holderOf("r")).toMatchObject({ pid: process.pid });

    await winner[Symbol.asyncDispose]();
    expect(await stores[2].leases.holderOf("r")).toBeUndefined();
    const next = await stores[1].leases.tryAcquire("r");
    expect(next).toMatchObject({ epoch: winner.epoch + 1, inherited: false });
    await expect(stores[0].transaction((tx) => winner.fence(tx))).rejects.toMatchObject({ code: "lease_lost" });
    await stores[1].transaction((tx) => next.fence(tx));
  });

  test("frees a lease when its holder is killed, and not when it is only frozen", async () => {
    await using database = await createDatabase(dialect);
    const { leases } = await database.open();
    const holder = inProcess(
      database.where,
      `await store.leases.tryAcquire("r"); console.log("held"); process.stdin.resume();`,
    );
    await once(holder.stdout, "data");
    holder.kill("SIGSTOP");
    expect(await leases.tryAcquire("r")).toBeUndefined();
    expect(await leases.holderOf("r")).toMatchObject({ pid: holder.pid });

    holder.kill("SIGKILL");
    await once(holder, "exit");
    // PostgreSQL learns of the death when it next looks at the connection.
    const lease = dialect === "sqlite" ? await leases.tryAcquire("r") : await until(() => leases.tryAcquire("r"));
    expect(lease).toMatchObject({ epoch: 2, inherited: true });
  });

  test("is made once, and loses no write, when many processes start on it together", async () => {
    await using database = await createDatabase(dialect);
    const writer = `const id = await threads.createThread(store.db, "s");
      for (let seq = 1; seq <= 40; seq++) {
        await store.transaction(async (tx) => {
          await threads.lastEntry(tx, id);
          await threads.insertEntry(tx, { id: id + seq, seq, threadId: id, changed: [], changedLocal: [], createdAt: 0, kind: "user", text: "" });
        });
      }
      await store[Symbol.asyncDispose]();`;
    const exits = await Promise.all(Array.from({ length: 6 }, () => once(inProcess(database.where, writer), "exit")));
    expect(exits.map(([code]) => code)).toEqual([0, 0, 0, 0, 0, 0]);
    const { db } = await database.open();
    expect([await count(db, "entries"), await count(db, "migrations")]).toEqual([240, schemaVersion]);
  });

  test("refuses, by name, a store that a newer version wrote", async () => {
    await using database = await createDatabase(dialect);
    const { db } = await database.open();
    await db
      .insertInto("migrations")
      .values({ version: schemaVersion + 1, name: "time travel" })
      .execute();
    await expect(database.open()).rejects.toMatchObject({
      code: "store_too_new",
      message: expect.stringContaining("time travel"),
    });
  });
});
