// Ignored SQLite databases, at rest and while another process has them open.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, onTestFinished, test } from "vitest";
import { textAt, writeFiles } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { snapshot } from "./disk.ts";

const files = { a: "0\n", ".gitignore": "dev.db\nvar/\n" };
const opening = `const db = new (require(${JSON.stringify(createRequire(import.meta.url).resolve("@photostructure/sqlite"))}).DatabaseSync)(process.argv[1]);`;

/** A command that runs `statements` on `dev.db`. */
const migrate = (statements) => `'${process.execPath}' -e '${opening} db.exec(process.argv[2])' dev.db '${statements}'`;

/** In a process of its own, since this one would keep the file open until its statements were collected. */
function query(file, statement) {
  const script = `${opening} console.log(JSON.stringify(process.argv.slice(2).map((each) => db.prepare(each).get())))`;
  const printed = execFileSync(process.execPath, ["-e", script, file, "pragma integrity_check", statement]);
  const [check, row] = JSON.parse(printed);
  expect(check).toEqual({ integrity_check: "ok" });
  return row;
}

const rowsIn = (file) => query(file, "select count(*) as count from rows").count;

/** A server that holds `file` open in WAL mode. It commits a row when it is asked to, and `alone` as that says. */
async function startServer(file, alone = "") {
  const script = `${opening}
    db.exec("pragma journal_mode = wal; pragma synchronous = off; create table rows (data)");
    let count = 0;
    const add = () => (db.exec("insert into rows values (randomblob(500))"), ++count);
    ${alone}
    process.stdin.on("data", () => console.log(add())).on("end", () => (db.close(), process.exit()));`;
  const child = spawn(process.execPath, ["-e", script, file], { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const server = {
    pid: child.pid,
    /** Gives the number of rows that it has committed. */
    async add() {
      child.stdin.write("\n");
      return Number((await lines.next()).value);
    },
    async stop() {
      child.stdin.end();
      expect(await once(child, "close")).toEqual([0, null]);
    },
  };
  await server.add();
  return server;
}

test("a fork from before a column was dropped has it, and the undo of a rewind drops it again", async () => {
  await using bench = await createBench({ files });
  await bench.create("s");
  const at = await bench.run("s", migrate("create table users (id, age); insert into users values (1, 30)"));
  await bench.run("s", migrate("alter table users drop column age"));
  const userIn = (folder) => query(join(folder, "dev.db"), "select * from users");
  const folder = await bench.path("s");

  expect(userIn(await bench.fork("s", "f", { at }))).toEqual({ id: 1, age: 30 });
  await bench.rewind("s", { at });
  expect(userIn(folder)).toEqual({ id: 1, age: 30 });
  await bench.rewind("s", "undo");
  expect(userIn(folder)).toEqual({ id: 1 });
});

describe("a database that a server holds open in WAL mode", () => {
  test.each(["dev.db", "var/app.sqlite"])("at %s has every committed row in a fork, and is no work", async (path) => {
    await using bench = await createBench({ files });
    bench.sh("mkdir var");
    const server = await startServer(join(bench.repo, path));
    await bench.create("s", { here: true });
    const [early, at] = [await server.add(), await bench.run("s", "echo 1 > a")];
    const late = await server.add();
    expect(rowsIn(join(await bench.fork("s", "early", { at }), path))).toBe(early);
    expect(rowsIn(join(await bench.fork("s", "late"), path))).toBe(late);
    expect(await bench.changed("late")).toEqual(["a"]);

    // The rows came while none of the session's calls ran, so they are not the session's to take back.
    expect(await bench.rewind("s", { at: 1 })).toMatchObject({ changed: ["a"], changedLocal: [] });
    const last = await server.add();
    await server.stop();
    expect(rowsIn(join(bench.repo, path))).toBe(last);
  });

  test.each([true, false])("is not replaced under it, even by a forced rewind (here: %s)", async (here) => {
    await using bench = await createBench({ files });
    await bench.create("s", { here });
    const folder = await bench.path("s");
    const file = join(folder, "dev.db");
    const server = await startServer(file);
    const at = await bench.run("s");
    await bench.run("s", `echo 1 > a; ${migrate("insert into rows values (1)")}`);

    await refused(bench.rewind("s", { at }, { force: true }), "busy", `(process ${server.pid}) has dev.db`);
    expect(textAt(folder, "a")).toBe("1\n");
    await server.add();
    await server.stop();
    expect(rowsIn(file)).toBe(3);
    await bench.rewind("s", { at }, { force: true });
    expect([rowsIn(file), textAt(folder, "a")]).toEqual([1, "0\n"]);
  });

  test("and writes to all the time has, in each fork, every row that was committed before it", async () => {
    await using bench = await createBench({ files });
    const server = await startServer(join(bench.repo, "dev.db"), "setInterval(add, 1);");
    await bench.create("s", { here: true });
    for (const name of ["f", "g", "h"]) {
      const committed = await server.add();
      expect(rowsIn(join(await bench.fork("s", name), "dev.db"))).toBeGreaterThanOrEqual(committed);
    }
    expect(bench.notices.join()).not.toContain("not exact");
  });

  test("and starts its log afresh at every commit is never torn in a fork: it is whole, or named as older", async () => {
    await using bench = await createBench({ files });
    const hurry = `process.on("SIGUSR2", () => {
      db.exec("pragma wal_autocheckpoint = 1");
      setInterval(() => { for (let n = 0; n < 5; n++) db.exec("update rows set data = randomblob(50000) where rowid = 1"); }, 1);
    });`;
    const server = await startServer(join(bench.repo, "dev.db"), hurry);
    await bench.create("s", { here: true });
    await bench.run("s");
    process.kill(server.pid, "SIGUSR2");
    for (const name of ["f", "g", "h"]) {
      const committed = await server.add();
      bench.notices.length = 0;
      const rows = rowsIn(join(await bench.fork("s", name), "dev.db"));
      expect(rows === committed || bench.notices.join().includes("dev.db (not exact")).toBe(true);
    }
  });
});

describe("a database that has grown past a limit", () => {
  /** Ends as a killed server does, so that the rows are only in the log. */
  const leaveLog = (statements) =>
    `'${process.execPath}' -e '${opening} db.exec(process.argv[2]); process.kill(process.pid)' dev.db '${statements}' || true`;
  const grow = "insert into rows values (randomblob(400000)); pragma wal_checkpoint(truncate)";

  test.each([
    ["file: 200KiB", migrate(grow)],
    ["localSize: 200KiB", leaveLog(`${grow}; insert into rows values (3)`)],
    ["history: 200KiB", leaveLog(`${grow}; insert into rows values (3)`)],
  ])("(%s) never gets an earlier log from a rewind, and its log is not forked without it", async (limit, script) => {
    await using bench = await createBench({ files });
    writeFiles(bench.home, { "config.yaml": `limits: {${limit}}` });
    await bench.create("s");
    const at = await bench.run(
      "s",
      leaveLog("pragma journal_mode = wal; create table rows (data); insert into rows values (1)"),
    );
    await bench.run("s", script);
    const folder = await bench.path("s");
    const before = snapshot(folder);
    expect(Object.keys(snapshot(await bench.fork("s", "f")))).toEqual([".gitignore", "a"]);

    expect((await bench.rewind("s", { at })).skipped).toContain("dev.db");
    expect(snapshot(folder)).toEqual(before);
    expect(rowsIn(join(await bench.fork("s", "g", { at }), "dev.db"))).toBe(1);
  });
});

test.each(["dev.db", "unignored.db"])(
  "a program that embeds us keeps its locks on %s when that is read",
  async (name) => {
    await using bench = await createBench({ files });
    const file = join(bench.repo, name);
    const db = new DatabaseSync(file);
    onTestFinished(() => db.close());
    db.exec("pragma journal_mode = wal; create table rows (data); insert into rows values (randomblob(900000))");
    await bench.create("s", { here: true });
    await bench.run("s", "true");

    // A reader that takes itself for the last one deletes the log, and what is written to that afterwards is lost.
    expect(rowsIn(file)).toBe(1);
    db.exec("insert into rows values (2)");
    expect(rowsIn(file)).toBe(2);
    expect(rowsIn(join(await bench.fork("s", "f"), name))).toBe(2);
  },
);
