import { existsSync, mkdirSync, renameSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { maxUntrackedBytesHere } from "../../src/sandbox/create.ts";
import { say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, until, write, writeFiles } from "../support/world.ts";
import { filesIn, shell, snapshot } from "./disk.ts";

test("after a rewind the files and the next request are as of then, and the later attempt can be shown and forked", async () => {
  await using world = await createWorld();
  await world.begin("s", "first try", write("a", "1\n"));
  await world.prompt("s", "second try", bash("echo 2 > a; echo 2 > b"));
  const attempt = (await world.entries("s")).at(-1).id;

  expect(await world.json("rewind", "s", "--to", 4)).toMatchObject({ changed: ["a", "b"], skipped: [] });
  await world.prompt("s", "third try");
  expect(world.provider.requests.at(-1).text).toContain("Done: first try");
  expect(world.provider.requests.at(-1).text).not.toMatch(/second try|changed outside/);
  expect(snapshot(await world.path("s"))).toEqual({ a: "file 644 1\n" });

  expect((await world.offshoot("tree", "s")).stdout).toContain("second try");
  expect((await world.json("show", "s", "--at", attempt)).entries.at(-1).text).toBe("Done: second try");
  await world.json("fork", "s", "--at", attempt, "--name", "f");
  expect(snapshot(await world.path("f"))).toEqual({ a: "file 644 2\n", b: "file 644 2\n" });
});

test("a dry run changes nothing, and an undo brings back an edit made by hand", async () => {
  await using world = await createWorld();
  await world.begin("s", "work", write("a", "1\n"));
  const folder = await world.path("s");
  writeFiles(folder, { a: "by hand\n", b: "new\n" });
  const [files, shown] = [snapshot(folder), await world.json("show", "s")];

  expect((await world.json("rewind", "s", "--to", 1, "--dry-run")).changed).toEqual(["a", "b"]);
  expect([snapshot(folder), await world.json("show", "s")]).toEqual([files, shown]);
  await world.json("rewind", "s", "--to", 1);
  expect(snapshot(folder)).toEqual({ a: "file 644 0\n" });
  await world.json("rewind", "s", "--undo");
  expect([snapshot(folder), await world.entries("s")]).toEqual([files, shown.entries]);
});

test("a rewind that takes an ignore rule away takes back what it covered, and an undo brings back both", async () => {
  await using world = await createWorld();
  await world.begin("s", "work", write("a", "1\n"));
  await world.prompt("s", "fetch data", bash("echo data/ > .gitignore; mkdir data; echo x > data/x"));
  const folder = await world.path("s");
  const later = snapshot(folder);
  expect(await world.json("rewind", "s", "--to", 4)).toMatchObject({ changed: [".gitignore"], changedLocal: ["data"] });
  expect(snapshot(folder)).toEqual({ a: "file 644 1\n" });
  await world.json("rewind", "s", "--undo");
  expect(snapshot(folder)).toEqual(later);
});

test("a rewind that takes an ignore rule away keeps an excluded path, and a merge does not land that", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "config.yaml": "exclude: [data/]" });
  await world.begin("s", "work", write("a", "1\n"));
  await world.prompt("s", "fetch data", bash("echo data/ > .gitignore; mkdir data; echo x > data/x"));
  await world.json("rewind", "s", "--to", 4);
  const folder = await world.path("s");
  expect([textAt(folder, "data/x"), textAt(folder, ".gitignore")]).toEqual(["x\n", undefined]);

  await world.prompt("s", "commit", bash("git add -A; git commit -qm Work"));
  expect((await world.json("merge", "s")).files).toEqual(["a"]);
  expect(filesIn(world, "main")).toEqual(["a"]);
});

test("a commit that a rewind leaves behind stays reachable, and an undo returns to it", async () => {
  await using world = await createWorld();
  await world.begin("s", "commit", bash("echo 1 > a; git commit -qam One"));
  const [commit, folder] = [world.git("rev-parse", "session/s"), await world.path("s")];
  await world.json("rewind", "s", "--to", 1);
  expect(shell(world, folder, "git rev-parse HEAD")).toBe(world.git("rev-parse", "main"));
  expect(world.git("rev-parse", "session/s")).toBe(world.git("rev-parse", "main"));
  expect(world.git("for-each-ref", "--contains", commit)).not.toBe("");

  await world.json("rewind", "s", "--undo");
  expect(shell(world, folder, "git rev-parse HEAD; git status --porcelain")).toBe(commit);
  expect(world.git("rev-parse", "session/s")).toBe(commit);
});

test("an untracked file and a commit on a detached HEAD come back after both kinds of gc", async () => {
  await using world = await createWorld();
  await world.begin("s", "work", bash("git checkout -q --detach; echo 1 > a; git commit -qam Detached; echo u > u"));
  const folder = await world.path("s");
  expect((await world.json("gc")).folders).toMatchObject([{ name: "s" }]);
  expect(existsSync(folder)).toBe(false);
  shell(world, world.repo, "git reflog expire --expire=now --all; git gc -q --prune=now");

  await world.path("s");
  expect(shell(world, folder, "git log -1 --format=%s; git status -sb")).toBe("Detached\n## HEAD (no branch)\n?? u");
});

test("a repository that was renamed still has its sessions", async () => {
  await using world = await createWorld();
  await world.begin("s", "first", write("a", "1\n"));
  renameSync(world.repo, join(world.root, "renamed"));
  world.repo = join(world.root, "renamed");

  const log = await world.offshoot("exec", "s", "--", "git", "log", "--format=%s");
  expect(log).toMatchObject({ code: 0, stdout: "First\n", stderr: expect.stringContaining("has moved here") });
  renameSync(world.repo, join(world.root, "again"));
  world.repo = join(world.root, "again");
  world.provider.reply(bash("git commit -qam One"), say("Committed."));
  expect((await world.json("run", "second", "--continue")).session.name).toBe("s");
  expect(world.provider.requests.at(-1).text).toContain("Done: first");
  await world.json("merge", "s");
  expect([world.git("log", "-1", "--format=%s"), textAt(world.repo, "a")]).toEqual(["One", "1\n"]);
});

test("--here is refused in the home folder and in a tree that is too large, with the reason", async () => {
  await using world = await createWorld({ git: false });
  const inHome = await world.json("run", "work", "--here", { cwd: world.env.HOME, exit: 1 });
  expect(inHome.error.message).toContain("your whole home folder");

  mkdirSync(join(world.repo, "data"));
  for (const file of [1, 2, 3]) {
    writeFiles(world.repo, { [`data/${file}`]: "" });
    truncateSync(join(world.repo, `data/${file}`), maxUntrackedBytesHere / 2);
  }
  expect((await world.json("run", "work", "--here", { exit: 1 })).error.message).toContain("too large for --here");
  expect(await world.json("list", "--all")).toEqual([]);
});

test("exec runs in the session's folder with its port, and passes on the exit code", async () => {
  await using world = await createWorld();
  await world.begin("s", "port", bash("echo $PORT > port"));
  const { code, stdout } = await world.offshoot("exec", "s", "--", "sh", "-c", "cat port; echo $PORT; exit 7");
  expect(code).toBe(7);
  expect(stdout).toMatch(/^(\d+)\n\1\n$/);
  expect((await world.offshoot("exec", "s", "--", "no-such-program")).code).toBe(2);
});

test("a folder is not freed while a person's command runs there", async () => {
  await using world = await createWorld();
  await world.begin("s", "Begin");
  const command = world.start("exec", "s", "--", "sh", "-c", "echo begun; exec sleep 600");
  await until(() => command.stdout);
  expect((await world.json("archive", "s", { exit: 1 })).error.message).toContain("offshoot exec");
  await command.kill("SIGTERM");
});
