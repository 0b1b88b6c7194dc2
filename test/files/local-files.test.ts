// Ignored files are in every checkpoint, so forks, rewinds and rebuilt folders have those of their moment.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { listFiles, readFileAt } from "../../src/sessions/files/browse.ts";
import { findSession } from "../../src/sessions/find.ts";
import { measureStore } from "../../src/store/files/usage.ts";
import { call, say } from "../support/provider/index.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { addRepository } from "../tasks/board.ts";
import { createBench, refused } from "./bench.ts";
import { filesIn, snapshot, timesIn } from "./disk.ts";
import { sessionOpening } from "./openings.ts";

const files = { a: "0\n", ".gitignore": "node_modules\nout/\ntarget/\n.env\n*.log\n" };
const withSession = sessionOpening({ files });

test("a fork and a rewind have the dependency of their moment, and bisect names the step that changed it", async () => {
  await using bench = await createBench({ files });
  writeFiles(bench.repo, { "node_modules/parser/version": "2\n" });
  const tests = "grep -q 2 node_modules/parser/version && ! test -e node_modules/old-helper";
  await bench.create("s");
  const before = await bench.run("s", tests, "echo 1 > a");
  const install = "echo 1 > node_modules/parser/version; mkdir node_modules/old-helper";
  await bench.run("s", install, "echo 2 > a");
  const folder = await bench.path("s");
  expect(() => bench.sh(tests, folder)).toThrow();

  await using offshoot = await open({ env: bench.env });
  const { entry } = await (await offshoot.getSession("s")).bisect({ check: tests });
  expect(entry).toMatchObject({ seq: before + 3, changed: [], changedLocal: ["node_modules"] });
  bench.sh(tests, await bench.fork("s", "f", { at: before }));
  expect(await bench.rewind("s", { at: before })).toMatchObject({ changed: ["a"], changedLocal: ["node_modules"] });
  bench.sh(tests, folder);
});

test.each(["gc", "archive"])("after %s a session and its fork each come back with their own results", async (how) => {
  await using bench = await withSession();
  await bench.run("s", "mkdir out; echo source > out/result.csv");
  const [source, fork] = [await bench.path("s"), await bench.fork("s", "f")];
  await bench.run("f", "echo fork > out/result.csv");
  writeFiles(source, { ".env": "TYPED=1\n" });
  const before = [source, fork].map((folder) => [snapshot(folder), timesIn(folder)["out/result.csv"]]);

  if (how === "gc") await bench.gc();
  else for (const name of ["s", "f"]) await bench.archive(name);
  expect([existsSync(source), existsSync(fork)]).toEqual([false, false]);
  const folders = [await bench.path("f"), await bench.path("s")].reverse();
  expect(folders.map((folder) => [snapshot(folder), timesIn(folder)["out/result.csv"]])).toEqual(before);
  expect([textAt(source, ".env"), textAt(fork, "out/result.csv")]).toEqual(["TYPED=1\n", "fork\n"]);
});

test("a fork has all 6,000 dependency files, though its source is archived while they are written", async () => {
  await using bench = await createBench({ files });
  const source = await bench.edited("s", "true");
  const paths = Array.from({ length: 6000 }, (_, index) => `node_modules/p${index % 200}/${index}.js`);
  writeFiles(source, Object.fromEntries(paths.map((path) => [path, path])));
  await bench.run("s");
  await bench.json("fork", "s", "--name", "f");

  const writing = bench.start("--json", "path", "f");
  const sandboxes = join(source, "..");
  const hasBegun = (name) => name !== source.split("/").at(-1) && existsSync(join(sandboxes, name, "node_modules"));
  await until(() => readdirSync(sandboxes).some(hasBegun));
  await bench.archive("s");
  expect(existsSync(source)).toBe(false);
  const fork = JSON.parse((await writing.done).stdout).path;
  expect(paths.filter((path) => textAt(fork, path) !== path)).toEqual([]);
});

describe("times", () => {
  test("a local file from before 1970 gets its own back too", async () => {
    await using bench = await withSession("mkdir out; touch -t 196001010000 out/old");
    const { folder } = bench;
    expect(timesIn(await bench.fork("s", "f"))["out/old"]).toEqual(timesIn(folder)["out/old"]);
  });

  test("a local file gets its own back, and a restored work file is newer than any output", async () => {
    await using bench = await withSession();
    const at = await bench.run(
      "s",
      "echo 1 > a; touch -t 201901010000 a; mkdir out; cp a out/a; touch -t 202001010000 out/a",
    );
    const folder = await bench.path("s");
    const then = timesIn(folder)["out/a"];
    await bench.run("s", "echo 2 > a; touch out/a later.log");
    const later = timesIn(folder)["later.log"];

    await bench.rewind("s", { at });
    for (const times of [timesIn(folder), timesIn(await bench.fork("s", "f"))]) {
      expect(times["out/a"]).toBe(then);
      expect(times.a).toBeGreaterThanOrEqual(later);
    }
  });

  /** As cargo does, it tags its folder as a cache, and builds again only if the source is newer than the binary. */
  const cargo = `mkdir -p target; echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG
    if ! test -e target/app || test main.rs -nt target/app; then
      head -c 300000 /dev/urandom > target/deps.rlib; cp main.rs target/app
    fi
    cat target/app`;

  test("a fork or a rewind never runs a later binary, and fifty builds add little to the store", async () => {
    await using bench = await createBench({ files: { ...files, "main.rs": "early\n", cargo } });
    await bench.create("s");
    const at = await bench.run("s", "sh cargo");
    const size = async () => (await bench.open(({ store, home }) => measureStore(store.db, home))).total;
    const before = await size();
    // A binary that is dated far ahead would be trusted whatever time the source were given.
    const builds = Array.from({ length: 50 }, (_, n) => `echo late ${n} > main.rs; rm target/app; sh cargo`);
    await bench.run("s", ...builds, "touch -t 209901010000 target/app");
    const after = await size();
    expect(after.database + after.home - before.database - before.home).toBeLessThan(150_000);

    expect(bench.sh("sh cargo", await bench.fork("s", "f", { at }))).toBe("early");
    await bench.rewind("s", { at });
    expect(bench.sh("sh cargo", await bench.path("s"))).toBe("early");
  });
});

test("setup runs for a new session, and never over a fork, a rewind or a rebuilt folder", async () => {
  await using bench = await createBench({ files });
  writeFiles(bench.home, { "config.yaml": "setup: echo fresh > .env\n" });
  await bench.create("s");
  const at = await bench.run("s", "grep fresh .env", "echo edited > .env");
  await bench.run("s", "echo later > .env");
  expect(textAt(await bench.fork("s", "f", { at }), ".env")).toBe("edited\n");
  await bench.rewind("s", { at });
  await bench.gc();
  for (const name of ["s", "f"]) expect(textAt(await bench.path(name), ".env")).toBe("edited\n");
  expect(bench.notices.filter((text) => text.startsWith("Running the setup"))).toHaveLength(1);
});

describe("a new session", () => {
  const ignored = "node_modules\n.venv\nvendor\n.env*\n*.db\ndist\n.hooks\nCLAUDE.local.md\n.claude\n";
  const needed = ["node_modules/p/i.js", "web/node_modules/q/i.js", ".venv/pyvenv.cfg", ".hooks/pre-commit"];
  const instructions = ["CLAUDE.local.md", ".claude/skills/x/SKILL.md"];
  const rest = [".env", "dev.db", "dist/app.js", "vendor/notes", ".claude/settings.local.json"];
  const present = (folder) => [...needed, ...instructions, ...rest].filter((path) => existsSync(join(folder, path)));

  async function project(more = {}) {
    const bench = await createBench({ files: { "web/a": "0\n", ".gitignore": ignored, ...more } });
    writeFiles(bench.repo, Object.fromEntries([...needed, ...instructions, ...rest].map((path) => [path, "x\n"])));
    bench.git("config", "core.hooksPath", ".hooks");
    return bench;
  }

  test("gets what the project needs to run, and the user is told once how to bring a .env", async () => {
    await using bench = await project();
    for (const name of ["one", "two"])
      expect(present(await bench.edited(name, "true"))).toEqual([...needed, ...instructions]);
    expect(bench.notices.filter((text) => text.includes(".worktreeinclude"))).toEqual([
      "Sessions do not get your ignored .env. To give them a file, name it in .worktreeinclude.",
    ]);
  });

  test("gets what .worktreeinclude names, as the user has it now, in copies of its own", async () => {
    await using bench = await project({ ".worktreeinclude": ".env\n*.db\n" });
    const first = await bench.edited("one", "echo mine > .env; echo mine > node_modules/p/i.js");
    expect(present(first)).toEqual([...needed, ...instructions, ".env", "dev.db"]);
    writeFiles(bench.repo, { "dev.db": "y\n" });
    const second = await bench.edited("two", "true");
    expect(bench.sh("cat .env node_modules/p/i.js dev.db", second)).toBe("x\nx\ny");
    expect(statSync(join(second, "node_modules/p/i.js")).nlink).toBe(1);
    expect(bench.notices).toEqual([]);
  });
});

test("a race's check leaves no local file changed", async () => {
  await using bench = await createBench({ files });
  await using offshoot = await open({ env: bench.env });
  writeFiles(bench.repo, { "node_modules/p/i.js": "0\n" });
  bench.provider.respond(({ results }) => (results.length > 0 ? say("Done.") : bash("echo 1 > a; echo mine > .env")));
  const check =
    "echo check >> .env; rm -r node_modules/p; mkdir -p out __pycache__; touch out/x check.log; git tag checked";
  const { entrants } = await offshoot.race("Work", { repo: bench.repo, name: "r", count: 2, check });
  expect(entrants.map(({ passed }) => passed)).toEqual([true, true]);
  for (const name of ["r-1", "r-2"]) {
    const folder = await bench.path(name);
    expect(snapshot(folder)).toEqual({ ...snapshot(bench.repo), a: "file 644 1\n", ".env": "file 644 mine\n" });
    expect(bench.sh("git tag", folder)).toBe("");
  }
});

test("a task's checkouts each go back to their own local files, and links between them stay inside the folder", async () => {
  await using bench = await createBench({ files });
  const lib = addRepository(bench, "lib", files);
  await using offshoot = await open({ env: bench.env });
  const task = await offshoot.tasks.add({ title: "Both", prompt: "Work", repos: [bench.repo, lib] });
  const install = `echo 1 > repo/.env; echo 2 > lib/.env; mkdir repo/node_modules; cd repo/node_modules
    ln -s ../../lib relative; ln -s "$(cd ../../lib; pwd)" absolute; (cd ../../lib; pwd) > lib.pth`;
  bench.provider.reply(bash(install), bash("rm -r repo/node_modules lib/.env; echo 3 > repo/.env"), say("Done."));
  const { name } = (await offshoot.tasks.start(task.number)).session;
  expect(bench.provider.requests.at(-1).results.filter(({ isError }) => isError)).toEqual([]);

  const at = (await bench.show(name)).entries.find(({ kind }) => kind === "tool_result").seq;
  const fork = await bench.fork(name, "f", { at });
  expect(await bench.rewind(name, { at })).toMatchObject({
    changedLocal: ["repo/.env", "repo/node_modules", "lib/.env"],
  });
  for (const folder of [fork, await bench.path(name)]) {
    const read = "cat repo/.env lib/.env; cd repo/node_modules; realpath relative absolute; cat lib.pth";
    expect(bench.sh(read, folder).split("\n")).toEqual(["1", "2", ...Array(3).fill(`${folder}/lib`)]);
  }
});

test.each([
  ["inherit", "child\n"],
  ["fork", "parent\n"],
])(
  "a subagent whose sandbox is '%s' has its parent's local files, and a rewind goes back past it",
  async (sandbox, left) => {
    await using bench = await createBench({ files });
    writeFiles(bench.home, {
      "agents/helper.yaml": "name: helper\n",
      "agents/lead.yaml": `name: lead\nsubagents: [{agent: helper, sandbox: ${sandbox}}]\n`,
    });
    await bench.create("s", { agent: "lead" });
    const at = await bench.run("s", "echo parent > .env");
    await bench.run(
      "s",
      call("subagent", { agent: "helper", prompt: "Help" }),
      "cat .env; echo child > .env",
      say("Helped."),
    );
    expect(bench.provider.requests.at(-2).results.at(-1).text).toContain("parent");
    expect(textAt(await bench.path("s"), ".env")).toBe(left);
    expect(textAt(await bench.fork("s", "f"), ".env")).toBe(left);
    await bench.rewind("s", { at });
    expect(textAt(await bench.path("s"), ".env")).toBe("parent\n");
  },
);

test("a sync brings a tracked file into an ignored folder, whose other files stay local", async () => {
  await using bench = await withSession();
  const at = await bench.run("s", "mkdir -p out/deep; echo mine > out/result; echo mine > out/deep/result");
  const folder = await bench.path("s");
  const before = snapshot(folder);
  bench.sh("mkdir out; echo theirs > out/README; git add -f out/README; git commit -qm Readme");
  await bench.sync("s");
  const after = { ...before, "out/README": "file 644 theirs\n" };
  expect(snapshot(folder)).toEqual(after);
  expect(await bench.changed("s")).toEqual([]);
  expect(snapshot(await bench.fork("s", "f"))).toEqual(after);

  await bench.rewind("s", { at });
  expect(snapshot(folder)).toEqual(before);
  await bench.rewind("s", "undo");
  expect(snapshot(folder)).toEqual(after);
  await bench.run("s", "echo 1 > a");
  await bench.merge("s");
  expect(filesIn(bench, "main")).toEqual([".gitignore", "a", "out/README"]);
});

test("a local file's content is given by its own name only: not in a listing, a diff, or through a link", async () => {
  await using bench = await withSession();
  const at = await bench.run(
    "s",
    "echo hidden > .env; mkdir out; echo inner > out/x; ln -s .env link; ln -s out folder",
  );
  await bench.run("s", "rm .env");
  const read = (path) => bench.open(async (runtime) => readFileAt(runtime, await findSession(runtime, "s"), path, at));
  expect([`${await read(".env")}`, `${await read("out/x")}`]).toEqual(["hidden\n", "inner\n"]);
  for (const path of ["link", "folder/x", "out"]) await refused(read(path), "not_found", "has no file");
  await refused(read("out/../.env"), "bad_input", "leaves the sandbox");
  const listed = await bench.open(async (runtime) => listFiles(runtime, await findSession(runtime, "s"), { at }));
  expect(listed).toEqual([".gitignore", "a", "folder", "link"]);
  expect((await bench.diff("s", { at })).patch).not.toMatch(/hidden|inner/);
});

test("an export holds no local content, and a fork of its import does not claim the files of that moment", async () => {
  await using bench = await createBench({ files });
  const script = "echo hidden-value > .env; mkdir node_modules; echo hidden-package > node_modules/p";
  await bench.edited("s", `${script}; git config my.key hidden-setting; echo hidden-edit > a; git stash -q`);
  const at = await bench.run("s", write("a", "shown-work\n"));
  const file = join(bench.root, "s.offshoot");
  await using offshoot = await open({ env: bench.env });
  await (await offshoot.getSession("s")).export(file);
  const unpacked = bench.sh(`tar -xOf ${file}`);
  expect(unpacked).toContain("shown-work");
  expect(unpacked).not.toContain("hidden-");

  await offshoot.importSession(file, { repo: bench.repo, name: "imported" });
  const { stdout, stderr } = await bench.offshoot("fork", "imported", "--at", at, "--name", "f");
  expect(stdout + stderr).not.toContain("the files of that moment");
  expect(stderr).toContain("not of that moment");
  expect(Object.keys(snapshot(await bench.path("f")))).toEqual([".gitignore", "a"]);
  const exact = await bench.offshoot("fork", "s", "--at", at, "--name", "g");
  expect(exact.stdout + exact.stderr).toContain("the files of that moment");
});

test("a fork of another agent's imported transcript does not claim the files of that moment", async () => {
  await using bench = await createBench({ files });
  const rows = [
    { type: "user", uuid: "1", parentUuid: null, message: { role: "user", content: "Hello" } },
    {
      type: "assistant",
      uuid: "2",
      parentUuid: "1",
      message: { role: "assistant", content: [{ type: "text", text: "Hi" }] },
    },
  ];
  writeFiles(bench.root, { "t.jsonl": rows.map((row) => `${JSON.stringify({ ...row, sessionId: "x" })}\n`).join("") });
  await using offshoot = await open({ env: bench.env });
  await offshoot.importSession(join(bench.root, "t.jsonl"), { repo: bench.repo, name: "imported" });
  const { code, stdout, stderr } = await bench.offshoot("fork", "imported", "--at", 2, "--name", "f");
  expect([code, stdout + stderr]).toEqual([0, expect.not.stringContaining("the files of that moment")]);
  expect(stderr).toMatch(/No files were kept with that entry|not of that moment/);
});
