import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { backUp } from "../../src/admin/backup.ts";
import { verifyStore } from "../../src/admin/verify.ts";
import { audit } from "../../src/store/files/audit.ts";
import { hashOf } from "../../src/store/files/blobs.ts";
import { createBench, refused } from "../files/bench.ts";
import { snapshot } from "../files/disk.ts";
import { has } from "../support/needs.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";

const hasPgDump = () => has("pg_dump", spawnSync("pg_dump", ["--version"]).status === 0);

describe.each(dialects.filter((dialect) => dialect === "sqlite" || hasPgDump()))("on %s", (dialect) => {
  test("a backup made while another process writes has what was committed, and is whole when restored", async () => {
    await using database = await createDatabase(dialect);
    await using empty = await createDatabase(dialect);
    await using bench = await createBench({
      files: { a: "0\n", ".gitignore": "out\n" },
      env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl },
    });
    await bench.create("s");
    await bench.run("s", "echo 1 > a; mkdir out; echo 2 > out/result");
    const [, objects] = await bench.open(verifyStore);
    const file = join(bench.root, "backup");
    await bench.open(({ store }) =>
      store.transaction(async (tx) => {
        await tx.updateTable("sessions").set({ name: "uncommitted" }).execute();
        expect(await bench.open((runtime) => backUp(runtime, file))).toMatchObject({ format: dialect });
        await tx.updateTable("sessions").set({ name: "later" }).execute();
      }),
    );

    rmSync(bench.home, { recursive: true });
    mkdirSync(bench.home);
    bench.env.OFFSHOOT_DATABASE_URL = empty.where.databaseUrl;
    if (dialect === "sqlite") copyFileSync(file, join(bench.home, "offshoot.db"));
    else bench.sh(`pg_restore --dbname '${empty.where.databaseUrl}' '${file}'`);
    expect(await bench.open(verifyStore)).toMatchObject([
      { name: "chains", status: "ok", message: expect.stringMatching(/^4 entries/) },
      { name: "blobs", status: "ok", message: objects.message },
      { name: "pins", status: "ok", message: expect.stringMatching(/^1 commit/) },
    ]);
    expect(bench.sh("cat a out/result", await bench.fork("s", "f"))).toBe("1\n2");
  });
});

test("verifying names each thing that is missing or damaged", async () => {
  await using bench = await createBench();
  await bench.create("s");
  await bench.run("s", "echo 1 > a; git commit -qam One");
  const hash = hashOf(Buffer.from("1\n"));
  await bench.open(async ({ store }) => {
    for (const [damage, fault] of [
      [sql`delete from entries where seq = 2`, "entry 2 of s is missing"],
      [sql`update entries set payload = '{' where seq = 3`, "entry 3 of s cannot be read"],
      [sql`delete from checkpoints where parent_id is null`, "a checkpoint that entry 1 of s needs is missing"],
      [sql`update checkpoints set parent_id = id`, "form a cycle"],
      [sql`insert into threads select 'x', id, 9, session_id, null, 0 from threads`, "entry 9, which s inherits, is"],
      [sql`delete from objects where hash = ${hash}`, "the content of a at entry 3 of s is missing"],
      [sql`update objects set data = x'32' where hash = ${hash}`, "the content of a at entry 3 of s is damaged"],
    ]) {
      const undone = store.transaction(async (tx) => {
        await damage.execute(tx);
        throw Object.values((await audit(tx, "sqlite", bench.home)).faults).flat();
      });
      await expect(undone).rejects.toEqual([expect.stringContaining(fault)]);
    }
  });

  const head = bench.git("rev-parse", "session/s");
  bench.git("update-ref", "-d", bench.git("for-each-ref", "--format=%(refname)", `refs/offshoot/*/${head}`));
  const { ok, checks } = await bench.json("doctor", "--verify", { exit: 1 });
  expect([ok, checks.at(-1).message]).toEqual([false, expect.stringContaining(`no longer pinned: ${head}`)]);
  const blob = bench.git("rev-parse", "session/s:a");
  rmSync(join(bench.repo, ".git/objects", blob.slice(0, 2), blob.slice(2)));
  expect((await bench.open(verifyStore)).at(-1)).toMatchObject({
    status: "error",
    message: expect.stringContaining(blob),
  });
});

test("a backup replaces only an earlier one, and one that is killed leaves that and nothing else", async () => {
  await using bench = await createBench({ git: false, files: { notes: "mine" } });
  const backUpTo = (file) => bench.open((runtime) => backUp(runtime, file));
  await refused(backUpTo("notes"), "refused", "notes exists, and is not an earlier backup");
  const theirs = new DatabaseSync(join(bench.root, "theirs.db"));
  theirs.exec("create table orders (id)");
  theirs.close();
  await refused(backUpTo(join(bench.root, "theirs.db")), "refused", "is not an earlier backup");
  await backUpTo("backup");
  await backUpTo("backup");
  expect(bench.notices).toEqual(["It has replaced the earlier backup of that name."]);

  const before = snapshot(bench.repo);
  await bench.create("s", { here: true });
  const killed = await bench.offshoot("backup", "backup", { env: { OFFSHOOT_CRASH_AT: "backup_written" } });
  expect(killed.signal).toBe("SIGKILL");
  await until(() => readdirSync(bench.repo).length === 2);
  expect(snapshot(bench.repo)).toEqual(before);
});
