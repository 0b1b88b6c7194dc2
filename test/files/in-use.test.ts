import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { lockSandbox, readySandbox } from "../../src/sandbox/acquire.ts";
import { unconfinedShell } from "../../src/sandbox/folders/commands/shell.ts";
import { freeFolder } from "../../src/sandbox/folders/free.ts";
import { surveyFolder, watchFolders } from "../../src/sandbox/system/activity.ts";
import { findSession } from "../../src/sessions/find.ts";
import { eventually, scratchFolder, untilFileHas } from "../support/commands.ts";
import { textAt } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { snapshot } from "./disk.ts";
import { sessionOpening, sharedOpening } from "./openings.ts";

const files = { ".gitignore": "*.log\n", "tracked.txt": "" };
const withSession = sessionOpening({ files });

/** A program of the user's that writes numbered lines until it is told to stop. It dies if a write fails. */
async function startWriter(file: string, how: "holds" | "reopens") {
  const script = `const fs = require("fs");
    const [file, how] = process.argv.slice(1);
    const target = how === "holds" ? fs.openSync(file, "a") : file;
    let count = 0;
    const write = () => fs.appendFileSync(target, ++count + "\\n");
    const timer = setInterval(write, 20);
    write();
    console.log("ready");
    process.stdin.resume().on("end", () => { clearInterval(timer); console.log(count); });`;
  const child = spawn(process.execPath, ["-e", script, file, how], { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const closed = once(child, "close");
  await once(child.stdout, "data");
  let printed = "";
  child.stdout.on("data", (chunk) => {
    printed += chunk;
  });
  return {
    pid: child.pid,
    /** Gives all the lines that it wrote. */
    async stop() {
      child.stdin.end();
      expect(await closed).toEqual([0, null]);
      return Array.from({ length: Number(printed) }, (_, index) => `${index + 1}\n`).join("");
    },
  };
}

async function startShellIn(cwd: string) {
  const child = spawn("/bin/sh", ["-c", "echo ready; read _"], { cwd });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child.pid;
}

describe("a program that writes in a session's folder", () => {
  const withTwoSessions = sharedOpening({ files }, async (bench) => ({
    folder: await bench.edited("s", "true"),
    idle: await bench.edited("idle", "true"),
  }));

  test.each([
    ["holds", "tracked.txt"],
    ["holds", "ignored.log"],
    ["reopens", "tracked.txt"],
    ["reopens", "ignored.log"],
  ] as const)("and %s %s loses no line to gc or archive", async (how, name) => {
    await using bench = await withTwoSessions();
    const { folder, idle } = bench;
    const writer = await startWriter(join(folder, name), how);
    // One that reopens its file is now and then caught with the file open.
    const open = `process ${writer.pid}, writing ${name}`;
    const why = expect.stringMatching(how === "holds" ? open : `${open}|is still changing, at ${name}`);

    const outcome = { folders: [{ name: "idle" }], kept: [{ name: "s", reason: why }] };
    expect(await bench.gc()).toMatchObject(outcome);
    expect(fs.existsSync(idle)).toBe(false);
    await expect(bench.archive("s", { force: true })).rejects.toMatchObject({ code: "busy", message: why });
    const lines = await writer.stop();
    expect(textAt(folder, name)).toBe(lines);
    expect(await bench.gc()).toMatchObject({ folders: [{ name: "s" }], kept: [] });
  });

  test("and opens its file only after the first check gets the folder back, with its file still open", async () => {
    await using bench = await withSession("true");
    const { folder } = bench;
    const activity = (await watchFolders([folder])).get(folder);
    const descriptor = fs.openSync(join(folder, "tracked.txt"), "a");
    onTestFinished(() => fs.closeSync(descriptor));
    await refused(bench.archive("s", { activity }), "busy", `(process ${process.pid}, writing tracked.txt)`);
    fs.writeSync(descriptor, "late\n");
    expect([textAt(folder, "tracked.txt"), await bench.changed("s")]).toEqual(["late\n", ["tracked.txt"]]);
  });

  test.each([false, true])("while it is moved aside gets it back (its path was made again: %s)", async (remade) => {
    await using bench = await withSession("true");
    const { folder } = bench;
    const outcome = await bench.open(async (runtime) => {
      await using lock = await lockSandbox(runtime, (await findSession(runtime, "s")).sandboxId);
      // The folder is read again as soon as it is moved, so this is the moment to write. The rename itself is real.
      const { renameSync } = fs;
      fs.renameSync = (from, to) => {
        renameSync(from, to);
        if (from !== folder || !String(to).includes("transient-")) return;
        fs.appendFileSync(join(String(to), "late.log"), "before\n");
        if (remade) bench.sh(`mkdir '${folder}'; echo after > '${folder}/late.log'`);
      };
      syncBuiltinESMExports();
      try {
        return await freeFolder(lock, { afterRun: true });
      } finally {
        fs.renameSync = renameSync;
        syncBuiltinESMExports();
      }
    });
    expect([outcome, textAt(folder, "late.log")]).toMatchObject([{ kept: "writing" }, "before\n"]);
    const found = bench.notices.flatMap((notice) => /is now at (.*)\.$/.exec(notice)?.[1] ?? []);
    expect(found.map((path) => textAt(path, "late.log"))).toEqual(remade ? ["after\n"] : []);
  });
});

test("a shell in the folder keeps it and is named, unless the archive is forced", async () => {
  await using bench = await withSession("mkdir deep");
  const { folder } = bench;
  const why = `is in use by sh (process ${await startShellIn(join(folder, "deep"))}, whose working directory is in it).`;
  expect((await bench.gc()).kept).toEqual([{ name: "s", reason: `The folder of s ${why}` }]);
  await refused(bench.archive("s"), "busy", why);
  expect((await bench.archive("s", { force: true })).freed).toBe(true);
});

test("a background command of another runtime keeps its folder from gc, and is stopped by archive", async () => {
  await using bench = await withSession("true");
  await bench.open(async (runtime) => {
    const sandbox = await readySandbox(runtime, (await findSession(runtime, "s")).sandboxId);
    const server = "trap 'echo closed > tracked.txt; exit' TERM; echo up; while :; do sleep 0.02; done";
    await runtime.commands.run(await unconfinedShell(sandbox), server, { id: "a", background: true });
    await untilFileHas(join(sandbox.outputFolder, "a.log"), "up");
    await eventually(() => expect(fs.existsSync(join(sandbox.outputFolder, "a.stop"))).toBe(true));

    expect(await bench.gc()).toMatchObject({ folders: [], kept: [{ reason: expect.stringContaining("in use by") }] });
    expect(runtime.commands.hasBackground(sandbox.record.id)).toBe(true);
    expect((await bench.archive("s")).freed).toBe(true);
  });
  expect(textAt(await bench.path("s"), "tracked.txt")).toBe("closed\n");
});

test("folders that are watched together are each judged by their own changes", async () => {
  const folders = [scratchFolder(), scratchFolder(), scratchFolder()];
  for (const folder of folders) fs.writeFileSync(join(folder, "a"), "");
  await startWriter(join(folders[1], "b"), "reopens");
  await startWriter(join(folders[2], "c"), "reopens");
  const activities = await watchFolders(folders);
  // A writer that is seen with its file open is reported by its process, and not by the change.
  const paths = folders.map((folder) => activities.get(folder).changing ?? activities.get(folder).users[0]?.writing[0]);
  expect(paths.map((path) => path && basename(path))).toEqual([undefined, "b", "c"]);
});

test("a survey changes with any write, but not with a rename of the folder or a hard link elsewhere", async () => {
  const root = scratchFolder();
  const [folder, moved] = [join(root, "folder"), join(root, "moved")];
  fs.mkdirSync(join(folder, "deep"), { recursive: true });
  fs.writeFileSync(join(folder, "deep/a"), "1");
  for (const path of ["deep/a", "deep", "."]) fs.utimesSync(join(folder, path), 1000, 1000);
  const before = await surveyFolder(folder);
  fs.linkSync(join(folder, "deep/a"), join(root, "link"));
  fs.renameSync(folder, moved);
  expect(await surveyFolder(moved)).toEqual({ ...before, bytes: 1, lastChange: { path: "deep/a", atMs: 1_000_000 } });
  fs.writeFileSync(join(moved, "deep/a"), "2");
  expect((await surveyFolder(moved)).signature).not.toBe(before.signature);
});

describe("what checkpoints skip", () => {
  test("does not keep a folder or a session if it is only a socket or a pipe", async () => {
    await using bench = await createBench();
    for (const name of ["s", "t"]) {
      const folder = await bench.edited(name, "mkfifo pipe");
      const listen = 'require("net").createServer().listen("socket", () => process.kill(process.pid, "SIGKILL"))';
      bench.sh(`'${process.execPath}' -e '${listen}' || test -S socket`, folder);
    }
    expect(await bench.remove("t")).toMatchObject({ removed: true, dropped: [] });
    expect(await bench.gc()).toMatchObject({ folders: [{ name: "s", dropped: [] }], kept: [] });
  });

  test("is listed by a forced rm, even if it came after the last checkpoint", async () => {
    await using bench = await createBench();
    await bench.edited("s", "dd if=/dev/null of=huge bs=1048576 seek=2048");
    expect((await bench.remove("s", { force: true })).dropped).toEqual(["huge"]);
  });
});

test("a dry run of gc changes nothing, and says what gc then does", async () => {
  await using bench = await createBench({ files });
  await bench.create("gone");
  await bench.run("gone", "echo only > a; git add a; git commit -qm Only; echo only > c");
  await bench.remove("gone", { force: true });
  const folder = await bench.edited("s", "echo by hand > b");
  await bench.edited("large", "dd if=/dev/null of=huge bs=1048576 seek=2048");
  await startShellIn(await bench.edited("visited", "true"));
  fs.mkdirSync(join(bench.home, "state/abandoned"));
  fs.writeFileSync(join(bench.home, "state/abandoned/a"), "left");
  const everything = async () => ({
    files: snapshot(folder),
    refs: bench.git("for-each-ref"),
    state: fs.readdirSync(join(bench.home, "state")),
    rows: await bench.open(async ({ store: { db } }) => {
      // The search index has numbers that JavaScript cannot hold, and follows the entries anyway.
      const tables = (await db.introspection.getTables()).filter(({ name }) => !name.startsWith("entry_words"));
      return Promise.all(tables.map(({ name }) => db.selectFrom(name).selectAll().execute()));
    }),
  });

  const before = await everything();
  const { dryRun, ...predicted } = await bench.json("gc", "--dry-run");
  expect((await bench.offshoot("gc", "--dry-run")).stdout).toMatch(
    /^Would erase gone .*\nWould free the folder of s, .*\n(Would keep the folder of (large|visited)\. .*\n){2}Would free .* in all: 1 folder, .*1 pin\.\n$/,
  );
  expect([dryRun, await everything()]).toEqual([true, before]);
  expect(Math.min(predicted.checkpoints, predicted.blobs)).toBeGreaterThan(0);
  expect(await bench.gc()).toEqual(predicted);
});
