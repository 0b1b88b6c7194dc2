import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { open } from "../../src/index.ts";
import { createCluster } from "../scale/cluster.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { serveInProcess } from "../support/server.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { bash, createWorld, write } from "../support/world.ts";
import { changedIn, createBench } from "./files-bench.ts";

const logo = Buffer.from([0, 255, 13, 10]);
const secret = "KEY=zq81-handed-over-4471\n";
const files = { "./a": "one\r\n", "src/é b.ts": "", "img/logo.png": logo, ".gitignore": ".env\n", ".env": secret };
const listed = [".gitignore", "a", "img/logo.png", "src/é b.ts"];
const install = "mkdir -p node_modules/left; echo pad > node_modules/left/index.js";

test("a session from files is read with no folder, and runs, forks, rewinds, and survives gc and an export", async () => {
  await using bench = await createBench();
  const { library } = bench;
  const session = await bench.compose({ name: "s", files });
  expect(await session.listFiles()).toEqual(listed);
  expect([await session.readFile("img/logo.png"), `${await session.readFile(".env")}`]).toEqual([logo, secret]);
  expect([await changedIn(session), bench.folders()]).toEqual([[], []]);

  await bench.run(session, "Build", write("a", "two\n"), bash(`${install}; rm src/*; test -s .env && echo found`));
  expect(bench.provider.requests.at(-1).results.at(-1).text).toContain("found");
  expect(await changedIn(session)).toEqual(["a", "src/é b.ts"]);
  const fork = await session.fork({ at: 1 });
  expect([fork.isExact, (await fork.exec("wc -c < a | xargs; ls")).output]).toEqual([true, "5\na\nimg\nsrc\n"]);
  expect(await changedIn(session, { other: fork })).toEqual(["a", "src/é b.ts"]);
  await expect(session.merge()).rejects.toMatchObject({ message: expect.stringContaining("no repository") });
  await session.rewind({ to: 1 });
  expect(await session.listFiles({ ignored: true })).toEqual([".env", ...listed]);
  await session.rewind({ undo: true });

  await library.gc();
  expect(bench.folders()).toEqual([]);
  expect((await session.exec("cat a node_modules/left/index.js .env")).output).toBe(`two\npad\n${secret}`);
  const file = join(bench.root, "s.offshoot");
  await session.export(file);
  await library.removeSessions([session, fork]);
  await library.gc();

  const copy = await library.importSession(file, { repo: bench.repo, agent: "coder" });
  expect((await library.importSession(file)).id).toBe(copy.id);
  expect([await copy.listFiles({ at: 1, ignored: true }), bench.branches()]).toEqual([listed, []]);
  expect((await copy.exec("cat a")).output).toBe("two\n");
  expect((await library.doctor({ verify: true })).filter(({ status }) => status === "error")).toEqual([]);
  expect(existsSync("/nonexistent/offshoot")).toBe(false);
});

test("files that could not be written just so are refused, and nothing is stored", async () => {
  await using bench = await createBench();
  bench.limitFiles(1000);
  const paths = (problem, ...all) => all.map((path) => [{ files: { ok: "1", [path]: "x" } }, problem]);
  for (const [options, message] of [
    ...paths("leaves the sandbox", "../x", "/etc/x", "a/../../x", ".."),
    ...paths("git directory", ".git/config", "lib/.GIT/hooks/x", ".git"),
    ...paths("is empty", "", "./"),
    ...paths("not a plain path", "a/", "a//b", "a\0b", "."),
    ...paths("long", "n".repeat(256), "n/".repeat(150) + "n/nn".repeat(150)),
    ...paths("Unicode", "\ud800"),
    ...paths("twice", "./ok"),
    ...paths("both a file and a folder", "ok/inner"),
    ...[1, null, { nested: "x" }].map((a) => [{ files: { a } }, "neither text nor bytes"]),
    ...[["a"], "a", null, new Map([["a", "1"]])].map((files) => [{ files }, "not a plain object"]),
    [{ files: { large: "x".repeat(1001) } }, "the limit for a file"],
    [{ files: Object.fromEntries(Array.from({ length: 50_001 }, (_, index) => [index, ""])) }, "50,000 files"],
    [{ files: {}, repo: bench.repo }, "only one"],
  ]) {
    const refusal = { code: "bad_input", message: expect.stringContaining(message), hint: expect.any(String) };
    await expect(bench.compose(options)).rejects.toMatchObject(refusal);
  }
  const { db } = scopeOf(bench.library).runtime.store;
  for (const table of ["sessions", "repositories", "objects"])
    expect(await db.selectFrom(table).selectAll().execute()).toEqual([]);
  expect(await (await bench.compose({ files: {} })).listFiles()).toEqual([]);
});

test("a git directory that the agent makes at the top is forked, restored and freed, and is no work", async () => {
  await using bench = await createBench();
  const session = await bench.compose({ files: { a: "1" } });
  const commit = (text) => bash(`echo ${text} > a; git add a; git commit -qm ${text}`);
  await bench.run(session, "Commit", bash("git init -q"), commit("First"), write("b", ""), commit("Second"));
  const at = (await session.entries()).filter(({ kind }) => kind === "tool_result")[2].seq;
  const log = async (each) => (await each.exec("git log --format=%s; git status --short")).output;
  expect([await log(await session.fork({ at })), await session.listFiles()]).toEqual(["First\n?? b\n", ["a", "b"]]);
  await bench.library.gc();
  expect([bench.folders(), await log(session)]).toEqual([[], "Second\nFirst\n?? b\n"]);
  const { previousSeq } = await session.restore({ at: 1 });
  expect((await session.exec("ls -A")).output).toBe("a\n");
  await session.restore({ at: previousSeq });
  expect(await log(session)).toBe("Second\nFirst\n?? b\n");

  const file = join(bench.root, "s.offshoot");
  await session.export(file);
  await session.remove();
  await bench.library.gc();
  expect((await (await bench.library.importSession(file, { agent: "coder" })).exec("ls -A")).output).toBe("a\nb\n");
});

test("in a fork of a plain folder it is kept too, and its commits are unmerged work", async () => {
  await using bench = await createBench(undefined, { git: false, files: { a: "1" } });
  const session = await (await bench.create({ here: true })).fork();
  await bench.run(session, "Commit", bash("git init -qb main; git add a; git commit -qm First"));
  await bench.library.gc();
  expect(bench.folders()).toEqual([]);
  const unmerged = expect.arrayContaining([expect.objectContaining({ kind: "commits", name: "the branch main" })]);
  await expect(session.remove()).rejects.toMatchObject({ unmerged });
  expect((await session.exec("git log --format=%s")).output).toBe("First\n");
});

test("over HTTP it has files, and no workspace", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  await using server = await serveInProcess(world);
  const shown = async (options) => server.client.sessions.get((await offshoot.createSession(options)).id);
  expect([await shown({ files }), await shown({}), await shown({ repo: world.repo })]).toMatchObject([
    { has_files: true, workspace: null },
    { has_files: false, workspace: null },
    { has_files: true, workspace: world.repo },
  ]);
});

test.runIf(has("bubblewrap", hasBubblewrap))("a command cannot change the config of our own git", async () => {
  await using bench = await createBench();
  const session = await bench.compose({ files: { a: "1" } });
  const gitDir = join(bench.home, "state", session.sandboxId, "checkout-0/git");
  await bench.run(session, "Try", bash(`echo 2 > a; touch ${gitDir}/added`));
  expect([await changedIn(session), readdirSync(gitDir).includes("added")]).toEqual([["a"], false]);
});

describe.runIf(dialects.includes("postgres"))("on PostgreSQL", () => {
  test("a machine with no folder reads, diffs, restores and continues a session from files", async () => {
    await using database = await createDatabase("postgres");
    await using world = await createCluster({ OFFSHOOT_DATABASE_URL: database.where.databaseUrl }, { git: false });
    const here = await (await world.open("ours")).createSession({ files });
    world.provider.reply(bash(`echo two > a; ${install}; mkdir lib; echo KEY=made-on-ours > lib/.env`), "Done");
    await here.prompt("Build");

    const there = await (await world.open("theirs")).getSession(here.id);
    const read = async (path, at?) => `${await there.readFile(path, { at })}`;
    expect([await read("a", 1), await read("a"), await read(".env")]).toEqual(["one\r\n", "two\n", secret]);
    expect([await read("node_modules/left/index.js"), await changedIn(there)]).toEqual(["pad\n", ["a"]]);
    await expect(read("lib/.env")).rejects.toMatchObject({ message: expect.stringContaining("not on this machine") });
    const { previousSeq } = await there.restore({ at: 1 });
    expect(existsSync(join(world.homeOf("theirs"), "sandboxes"))).toBe(false);

    expect((await here.exec("wc -c < a | xargs; ls")).output).toBe("5\na\nimg\nsrc\n");
    await there.restore({ at: previousSeq });
    expect((await there.exec("cat a .env node_modules/left/index.js")).output).toBe(`two\n${secret}pad\n`);
  });
});
