import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { open } from "../../src/index.ts";
import { readBlobs } from "../../src/store/files/blobs.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { hang, say } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { bash, createWorld, until, writeFiles } from "../support/world.ts";

const marker = "zqxjmarker";

/** Where the marker is: in a name or the bytes of any file, in a git object, in an object of ours, or in a row. */
async function traces(world, { db, dialect }) {
  // Closing a file drops this process's locks on it, so other processes read them.
  const output = (program, ...args) => spawnSync(program, args, { cwd: world.home, encoding: "utf8" }).stdout;
  const lines = (...command) =>
    output(...command)
      .split("\n")
      .filter(Boolean);
  const found = [...lines("grep", "-rlai", marker, "."), ...lines("find", ".", "-name", `*${marker}*`)];
  for (const head of lines("find", ".", "-name", "HEAD", "-not", "-path", "*/logs/*")) {
    const all = ["--git-dir", join(world.home, head, ".."), "cat-file", "--batch-all-objects", "--batch"];
    if (execFileSync("git", all, { maxBuffer: Infinity }).includes(marker)) found.push(`git objects of ${head}`);
  }
  const hashes = (await db.selectFrom("objects").select("hash").execute()).map(({ hash }) => hash);
  for (const [hash, bytes] of await readBlobs(db, hashes)) if (bytes.includes(marker)) found.push(`object ${hash}`);
  for (const { name } of dialect === "postgres" ? await db.introspection.getTables() : []) {
    const { rows } = await sql`select 1 from ${sql.table(name)} t where t::text like ${`%${marker}%`}`.execute(db);
    if (rows.length > 0) found.push(`table ${name}`);
  }
  return found;
}

const everywhere = `set -e; echo ${marker} | tee work ${marker}.txt; mkdir -p out; yes ${marker} | head -n 30000 > out/large
  git init -q inner; cd inner; echo ${marker} > a; git add a; git commit -qm ${marker}`;

const cases = [...dialects.map((dialect) => ["files", dialect]), ["a repository", "sqlite"]];

test.each(cases)("after remove and gc, nothing is left of a session from %s on %s", async (from, dialect) => {
  await using database = await createDatabase(dialect);
  const shared = { a: "0\n", ".gitignore": "out\n.env*\n" };
  await using world = await createWorld({ files: shared, env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
  writeFiles(world.home, { "config.yaml": "limits: {database: 100KiB}\n" });
  await using offshoot = await open({ env: world.env });
  const { store } = scopeOf(offshoot).runtime;
  const start = (more) => (from === "files" ? { files: { ...shared, ...more } } : { repo: world.repo });
  const [idle, running] = [await offshoot.createSession(start({})), await offshoot.createSession(start({}))];
  world.provider.reply(bash("echo kept > a"), "Done");
  await idle.prompt("Keep this");

  const own = { [`given-${marker}`]: marker, [`.env.${marker}`]: `KEY=${marker}-given\n` };
  // A branch's name stays in the copies that other sessions took of the repository's refs.
  const name = from === "files" ? marker : "s";
  const session = await offshoot.createSession({ ...start(own), name, metadata: { [marker]: marker } });
  world.provider.reply(bash(everywhere), say(`Wrote ${marker}.`));
  await session.prompt(`Write ${marker}`, { idempotencyKey: marker });
  await session.diff();
  await session.restore({ at: (await session.restore({ at: 1 })).previousSeq });
  const fork = await session.fork();
  await fork.path();
  await session.export(join(world.root, "kept.offshoot"), { keepSecrets: true });

  // A run in the same repository that began before the removal may be reading the session's objects, so they would be spared.
  if (from !== "files") await offshoot.removeSessions([session, fork], { force: true });
  world.provider.reply(hang());
  const result = running.prompt("Keep running");
  await until(() => world.provider.requests.length === 5);
  if (from === "files") await offshoot.removeSessions([session, fork]);
  const before = (await traces(world, store)).join(" ");
  for (const place of [dialect === "sqlite" ? ".db" : "table entries", "objects/", "git objects", "object "])
    expect(before).toContain(place);
  await offshoot.gc();
  expect(await traces(world, store)).toEqual([]);

  expect([(await running.info()).status, (await idle.exec("cat a")).output]).toEqual(["running", "kept\n"]);
  const repositories = await store.db.selectFrom("repositories").select("id").execute();
  expect(repositories).toHaveLength(from === "files" ? 2 : 1);
  await running.stop();
  await result;
});

test.runIf(has("bubblewrap", hasBubblewrap))(
  "what gc spares for runs in that repository, it reports and a later one erases",
  async () => {
    await using world = await createWorld({ files: { ".gitignore": "out\n" } });
    await using offshoot = await open({ env: world.env, isolation: "strict" });
    const { store } = scopeOf(offshoot).runtime;
    const session = await offshoot.createSession({ repo: world.repo, name: marker });
    world.provider.reply(bash(everywhere), "Done");
    await session.prompt("Write");
    const other = await offshoot.createSession({ repo: world.repo });
    async function during(calls, work) {
      const asked = world.provider.requests.length;
      world.provider.reply(...calls, hang());
      const result = other.prompt("Keep running");
      await until(() => world.provider.requests.length > asked + calls.length);
      await work();
      expect((await offshoot.gc()).unfinished).toBe("other sessions were at work");
      await other.stop();
      await result;
    }

    await during([], () => session.remove({ force: true }));
    // The sessions' nested commits share a pool, which is left alone while a run is adding to it.
    await during([bash("git init -q lib; git -C lib commit -q --allow-empty -m Own")], () => {});
    expect((await offshoot.gc()).unfinished).toBeUndefined();
    expect(await traces(world, store)).toEqual([]);
  },
);
