import fs from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { createAcpWorld } from "../acp/support.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";

/** A world as a new user has it: only `HOME` says where things go. */
const defaultWorld = (env = {}) => createWorld({ env: { OFFSHOOT_HOME: undefined, ...env } });
const setFolders = (world, path) => writeFiles(world.home, { "config.yaml": `folders: ${path}\n` });
const modeOf = (path) => fs.statSync(path).mode & 0o777;
const lastResult = (world) => world.provider.requests.at(-1).results.at(-1).text;

test("by default, the folders of sessions and tasks lie under no dot folder, where only their owner can enter", async () => {
  await using world = await defaultWorld();
  const root = join(world.env.HOME, "offshoot-sessions");
  await world.json("list");
  expect(fs.existsSync(root)).toBe(false);

  await world.begin("s", "one", write("b", "1"), bash("pwd"));
  const folder = await world.path("s");
  expect(lastResult(world)).toBe(folder);
  expect(dirname(folder)).toBe(join(root, "sandboxes"));
  expect(folder.slice(world.root.length)).not.toContain("/.");
  expect([root, dirname(folder)].map(modeOf)).toEqual([0o700, 0o700]);

  world.provider.reply(bash("pwd"), "Done.");
  await world.json("task", "add", "Look", "Look around.", "--start");
  expect(lastResult(world)).toContain(join(root, "tasks/1-look-"));

  await world.json("rm", "s", "--force");
  expect(fs.readdirSync(dirname(folder))).toEqual([]);
});

test("a folder stays where it is when the setting changes, until it is written again", async () => {
  await using world = await createWorld();
  await world.begin("old", "one", write("b", "1"));
  const inHome = await world.path("old");
  expect(dirname(inHome)).toBe(join(world.home, "sandboxes"));

  setFolders(world, "~/first");
  await world.json("fork", "old", "--name", "middle");
  const inFirst = await world.path("middle");
  expect(dirname(inFirst)).toBe(join(world.env.HOME, "first/sandboxes"));

  setFolders(world, join(world.root, "second"));
  writeFiles(inFirst, { c: "by hand" });
  expect([await world.path("old"), await world.path("middle")]).toEqual([inHome, inFirst]);

  await world.json("gc");
  expect([inHome, inFirst].filter((path) => fs.existsSync(path))).toEqual([]);
  const again = await world.path("middle");
  expect(dirname(again)).toBe(join(world.root, "second/sandboxes"));
  expect([textAt(again, "b"), textAt(again, "c")]).toEqual(["1", "by hand"]);
});

const otherDisk = "/dev/shm";
test.skipIf(!fs.existsSync(otherDisk))("folders can be on another file system than the home", async () => {
  await using world = await createWorld();
  const root = fs.mkdtempSync(join(otherDisk, "offshoot-test-"));
  onTestFinished(() => fs.rmSync(root, { recursive: true }));
  setFolders(world, root);
  await world.begin("s", "one", write("b", "1"));
  const before = (await world.entries("s")).at(-1).seq;
  await world.prompt("s", "two", bash("git init -q inner && git -C inner commit -q --allow-empty -m Inner"));

  await world.json("rewind", "s", "--to", before);
  expect(fs.existsSync(join(await world.path("s"), "inner"))).toBe(false);
  await world.json("rewind", "s", "--undo");
  await world.json("gc");
  expect(fs.readdirSync(join(root, "sandboxes"))).toEqual([]);
  expect(world.git("log", "--format=%s", { cwd: join(await world.path("s"), "inner") })).toBe("Inner");
});

test("gc removes a folder that a killed process left half written", async () => {
  await using world = await defaultWorld();
  await world.begin("s", "one", write("b", "1"));
  const parent = dirname(await world.path("s"));
  await world.json("gc");
  expect(await world.offshoot("path", "s", { env: { OFFSHOOT_CRASH_AT: "folder_filled" } })).toMatchObject({
    signal: "SIGKILL",
  });
  expect(fs.readdirSync(parent)).toHaveLength(1);
  await world.json("gc");
  expect(fs.readdirSync(parent)).toEqual([]);
});

test("a setting that cannot be used is explained, and stops only what needs a folder", async () => {
  await using world = await createWorld();
  await world.begin("s", "one", write("b", "1"));
  await world.json("gc");
  const refusal = async (...args) => (await world.offshoot(...args)).stderr;

  setFolders(world, "sessions");
  expect(await refusal("path", "s")).toContain("config.yaml, line 1: 'folders' must be an absolute path");
  expect(await world.json("list")).toHaveLength(1);

  setFolders(world, join(world.repo, "a/b"));
  expect(await refusal("path", "s")).toContain(`Cannot keep sessions' folders in ${world.repo}/a/b`);

  setFolders(world, join(world.repo, "sessions"));
  expect(await refusal("run", "two", "--here")).toContain("other sessions' folders are kept inside it");

  writeFiles(world.repo, { ".offshoot/config.yaml": "folders: /elsewhere" });
  expect(await refusal("trust")).toContain("a repository cannot set 'folders'");
});

describe.skipIf(!has("bubblewrap", hasBubblewrap))("under bubblewrap", () => {
  test("a fork's command cannot read its source's folder", async () => {
    await using world = await defaultWorld({ OFFSHOOT_CONFINE: "on" });
    await world.begin("s", "one", write("b", "shared\n"));
    await world.json("fork", "s", "--name", "f");
    const source = await world.path("s");
    await world.prompt("f", "two", bash(`cat b ${source}/b; ls ..`));
    expect(lastResult(world)).toMatch(/^shared\ncat: .*No such file.*\nf-\w+$/);
  });

  test("folders in an earlier place stay hidden, and the user's files beside them do not", async () => {
    await using world = await createWorld({ env: { OFFSHOOT_CONFINE: "on" } });
    const work = join(world.env.HOME, "work");
    writeFiles(work, { notes: "mine\n" });
    fs.chmodSync(work, 0o755);
    setFolders(world, work);
    await world.begin("s", "one", write("b", "1"));
    const source = await world.path("s");
    expect([work, dirname(source)].map(modeOf)).toEqual([0o755, 0o700]);

    setFolders(world, "~/later");
    await world.begin("t", "two", bash(`cat ${source}/b; cat ~/work/notes`));
    expect(lastResult(world)).toMatch(/^cat: .*No such file.*\nmine$/);
  });

  test("an outside agent, which can write in the user's home, cannot read or change another session's folder", async () => {
    await using world = await createAcpWorld({ env: { OFFSHOOT_HOME: undefined, OFFSHOOT_CONFINE: "on" } });
    fs.cpSync(join(world.home, "agents"), join(world.user, ".offshoot/agents"), { recursive: true });
    await world.begin("other", "one", write("b", "theirs"));
    const other = await world.path("other");
    world.turns([{ run: `cat a ${other}/b > ~/seen; echo changed > ${other}/b; echo own > c` }]);
    await world.ask("two");
    expect([textAt(world.user, "seen"), textAt(other, "b")]).toEqual(["0\n", "theirs"]);
    expect(textAt(await world.folder(), "c")).toBe("own\n");
  });
});
