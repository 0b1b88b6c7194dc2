import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sizeOfFolder } from "../../src/sandbox/system/disk.ts";
import { has } from "../support/needs.ts";
import { call, say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, until, write, writeFiles } from "../support/world.ts";
import { addSubmodule, filesIn, shell, snapshot, userState } from "./disk.ts";

async function forkFolder(world, name, ...flags) {
  await world.json("fork", "s", "--name", name, ...flags);
  return world.path(name);
}

const lastResult = (world) => world.provider.requests.at(-1).results.at(-1);

test("a fork has the conversation and the files of one moment, and its source stays as it is", async () => {
  await using world = await createWorld();
  await world.begin("s", "make it one", write("a", "1\n"));
  await world.prompt("s", "make it two", write("a", "2\n"));
  await world.prompt("s", "make it three", write("a", "3\n"));

  world.provider.reply(bash("cat a"), write("a", "9\n"), say("Nine."));
  await world.json("fork", "s", "--at", 4, "--name", "f", "make it nine");
  const { text, results } = world.provider.requests.at(-1);
  expect(results[1].text.trim()).toBe("1");
  expect(text).toContain("Done: make it one");
  expect(text).toContain("your folder has changed");
  expect(text).not.toMatch(/make it two|make it three/);
  expect([textAt(await world.path("f"), "a"), textAt(await world.path("s"), "a")]).toEqual(["9\n", "3\n"]);
  expect(await world.entries("s")).toHaveLength(12);
});

test("forks from before and after a command that changes files in every way are both exact", async () => {
  await using world = await createWorld({ files: { a: "0\n", gone: "x", old: "y", tool: "z" } });
  await world.begin("s", "look", bash("true"));
  const folder = await world.path("s");
  const before = snapshot(folder);
  const command = String.raw`sed -i s/0/1/ a; rm gone; mv old new; chmod +x tool; ln -s a link; mkdir empty; printf '\0\377' > bin`;
  await world.prompt("s", "change", bash(command));
  const after = snapshot(folder);
  expect(Object.keys(after).sort()).toEqual(["a", "bin", "empty", "link", "new", "tool"]);

  expect(snapshot(await forkFolder(world, "early", "--at", 6))).toEqual(before);
  expect(snapshot(await forkFolder(world, "late", "--at", 7))).toEqual(after);
});

test("a fork has its source's bytes, though line endings and filters have been set anew since", async () => {
  const attributes = "*.bat eol=crlf\n*.up filter=case\n";
  await using world = await createWorld({ files: { a: "0\n", "b.bat": "b\n", "c.up": "c\n" } });
  shell(world, world.repo, "git config filter.case.smudge 'tr a-z A-Z'; git config filter.case.clean 'tr A-Z a-z'");
  world.commit({ ".gitattributes": attributes });
  world.git("config", "core.autocrlf", "true");
  await world.begin("s", "mix", bash(String.raw`printf 'x\r\ny\n' > mixed; printf MiXed > d.up; : > .gitattributes`));
  const source = snapshot(await world.path("s"));
  expect(source).toMatchObject({ a: "file 644 0\r\n", "b.bat": "file 644 b\r\n", "c.up": "file 644 C\r\n" });

  shell(world, world.repo, "git config core.autocrlf false; git config filter.case.smudge rev");
  expect(snapshot(await forkFolder(world, "now"))).toEqual(source);
  expect(snapshot(await forkFolder(world, "start", "--at", 1))).toMatchObject({ a: source.a, "c.up": source["c.up"] });
});

test("a fork has the edits in a submodule and in a repository with no commit, and its git reaches neither original", async () => {
  await using world = await createWorld();
  addSubmodule(world);
  await world.begin("s", "edit", bash("echo 1 > lib/l; git init -q inner; echo 2 > inner/i"));
  const [source, fork] = [await world.path("s"), await forkFolder(world, "f")];
  expect([textAt(fork, "lib/l"), textAt(fork, "inner/i")]).toEqual(["1\n", "2\n"]);

  const status = (root) => ["lib", "inner"].map((path) => shell(world, join(root, path), "git status --porcelain"));
  expect(status(fork)).toEqual([" M l", "?? i"]);
  for (const path of ["lib", "inner"]) shell(world, join(fork, path), "git add -A; git commit -qm Fork");
  expect([status(fork), status(source)]).toEqual([
    ["", ""],
    [" M l", "?? i"],
  ]);
  for (const root of [source, world.repo])
    expect(shell(world, `${root}/lib`, "git log --all --format=%s")).toBe("Library");
});

test("a fork has its own copies of local files and installed packages, which no commit holds", async () => {
  await using world = await createWorld({
    files: { ".gitignore": ".env\nnode_modules\n", ".worktreeinclude": ".env\n" },
  });
  writeFiles(world.repo, { ".env": "KEY=secret\n" });
  await world.begin("s", "install", bash("mkdir -p node_modules/p; echo 1 > node_modules/p/i.js; echo 1 > work"));
  const [source, fork] = [await world.path("s"), await forkFolder(world, "f")];
  const both = (root) => [textAt(root, ".env"), textAt(root, "node_modules/p/i.js")];
  expect(both(fork)).toEqual(["KEY=secret\n", "1\n"]);

  await world.prompt("f", "change them", bash("echo more >> .env; echo 2 >> node_modules/p/i.js"));
  expect(both(fork)).toEqual(["KEY=secret\nmore\n", "1\n2\n"]);
  expect(both(source)).toEqual(["KEY=secret\n", "1\n"]);
  expect((await world.json("diff", "f")).patch).not.toContain("secret");
  await world.json("merge", "f");
  expect(filesIn(world, "main")).toEqual([".gitignore", ".worktreeinclude", "work"]);
  expect(textAt(world.repo, ".env")).toBe("KEY=secret\n");
});

test("over fifty turns a huge file is named as skipped once, and a large one is stored once", async () => {
  await using world = await createWorld();
  world.limitFiles("50MiB");
  const turns = Array.from({ length: 50 }, (_, turn) => bash(`echo ${turn} > a`));
  const make = "dd if=/dev/null of=huge bs=1048576 seek=200; head -c 4000000 /dev/urandom > large";
  world.provider.reply(bash(make), ...turns, say("Done."));
  // The database's log would count toward the home's size, and it is sure to be gone only once the process has exited.
  const { code, stderr } = await world.start("--json", "run", "count", "--name", "s").done;
  expect(code).toBe(0);
  expect(stderr.match(/Skipped by checkpoints.*huge \(over 50/g)).toHaveLength(1);
  const source = await world.path("s");
  expect(sizeOfFolder(world.home) - sizeOfFolder(source)).toBeLessThan(3 * 4_000_000);

  const fork = await forkFolder(world, "f");
  expect([textAt(fork, "a"), existsSync(join(fork, "huge"))]).toEqual(["49\n", false]);
  expect(readFileSync(join(fork, "large")).equals(readFileSync(join(source, "large")))).toBe(true);
});

test("a folder that was deleted by hand is written again for the next prompt", async () => {
  await using world = await createWorld();
  await world.begin("s", "work", bash("echo 1 > a; git commit -qam One; echo 2 > b"));
  const folder = await world.path("s");
  const before = snapshot(folder);
  rmSync(folder, { recursive: true });

  await world.prompt("s", "look", bash("git log -1 --format=%s; git status --porcelain"));
  expect(lastResult(world).text.trim()).toBe("One\n?? b");
  expect(world.provider.requests.at(-1).text).toContain("Your folder was written again");
  expect(snapshot(folder)).toEqual(before);
});

test("two forks serve on their own ports at the same time", async () => {
  const server = `const fs = require("fs");
    require("http").createServer((_, reply) => reply.end(process.argv[2]))
      .listen(process.env.PORT, "127.0.0.1", () => fs.writeFileSync("port", process.env.PORT));`;
  await using world = await createWorld({ files: { "server.cjs": server } });
  await world.begin("s", "hello");
  const runs = [];
  for (const name of ["left", "right"]) {
    const folder = await forkFolder(world, name);
    const asked = world.provider.requests.length;
    world.provider.reply(
      bash(`'${process.execPath}' server.cjs ${name}`, { background: true }),
      bash("until [ -e finish ]; do sleep 0.05; done"),
    );
    const run = world.start("run", "serve", "--session", name);
    await world.provider.received(asked + 2);
    runs.push({ name, folder, run, port: await until(() => textAt(folder, "port")) });
  }
  for (const { name, port } of runs) expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe(name);
  for (const { folder, run } of runs) {
    world.provider.reply(say("Served."));
    writeFiles(folder, { finish: "" });
    expect((await run.done).code).toBe(0);
  }
});

test("the agent's stash, config and branches are its own", async () => {
  await using world = await createWorld();
  shell(world, world.repo, "echo mine > a; git stash -q");
  const before = userState(world);
  const command =
    "set -e; echo 1 > a; git stash -q; cat a; git stash pop -q; cat a; git stash list; git config my.key 2; git config my.key; git checkout -qb idea; git branch --show-current";
  await world.begin("s", "use git", bash(command));
  expect(lastResult(world).text.trim()).toBe("0\n1\n2\nidea");
  expect(userState(world)).toEqual(before);
});

test("a fork of a running session has its last finished step, and never runs the call that was open", async () => {
  await using world = await createWorld();
  world.provider.reply(write("a", "1\n"), bash("echo half > a; echo once >> ran; sleep 600"));
  const running = world.start("run", "work", "--name", "s");
  await world.provider.received(2);
  const source = await world.path("s");
  await until(() => textAt(source, "ran"));

  world.provider.reply(call("read", { path: "a" }), say("Read."));
  await world.json("fork", "s", "--name", "f", "read it");
  expect(snapshot(await world.path("f"))).toEqual({ a: "file 644 1\n" });
  for (const operation of [["merge"], ["sync"], ["archive"], ["rm", "--force"], ["rewind", "--to", 1]]) {
    expect((await world.json(...operation, "s", { exit: 1 })).error.code).toBe("busy");
  }
  expect((await world.json("gc")).folders.map(({ name }) => name)).toEqual(["f"]);
  expect([textAt(source, "a"), textAt(source, "ran")]).toEqual(["half\n", "once\n"]);
  await running.kill();
});

const hasVenv = spawnSync("python3", ["-c", "import venv"]).status === 0;

describe.skipIf(!has("Python", hasVenv))("a Python virtual environment", () => {
  test.each([
    ["ignored", ".venv\n"],
    ["not ignored", ""],
  ])("that is %s works in a fork, on the fork's own copy", async (_, rules) => {
    await using world = await createWorld({ files: { ".gitignore": rules } });
    const python = spawnSync("python3", ["-c", "import sys; print(sys.executable)"], {
      encoding: "utf8",
    }).stdout.trim();
    const make = `'${python}' -m venv --without-pip .venv; rm -f .venv/.gitignore`;
    await world.begin("s", "set up", bash(make), write(".venv/note", "x"));
    const source = await world.path("s");
    const before = snapshot(source);
    expect(before).toHaveProperty([".venv/pyvenv.cfg"]);

    const use = `. .venv/bin/activate; python -c 'import sys; open(sys.prefix + "/used", "w"); print(sys.prefix)'`;
    world.provider.reply(bash(use), say("Used."));
    const fork = await forkFolder(world, "f", "use it");
    expect(lastResult(world).text.trim()).toBe(join(fork, ".venv"));
    expect([textAt(fork, ".venv/note"), textAt(fork, ".venv/used")]).toEqual(["x", ""]);
    expect(snapshot(source)).toEqual(before);
    expect((await world.json("diff", "s", "--at", 5)).files).toEqual([]);
  });
});
