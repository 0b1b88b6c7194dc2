// Each operation is killed for real, in a process of its own. What it left is then looked at from this one.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bash, textAt, until, writeFiles } from "../support/world.ts";
import { createBench } from "./bench.ts";
import { gitLocks, snapshot, timesIn } from "./disk.ts";
import { sharedOpening } from "./openings.ts";

const restoring = ["restore_recorded", "restore_half_done", "restore_applied"];
/** A rewind also changes local files and git state, each in a step of its own. */
const restoringLocal = [...restoring, "restore_work_written", "restore_local_written"];

/** A session whose one command has deleted, changed and added work files and local files, and has made a stash. */
function workedOpening({ here }) {
  const files = { a: "0\n", "gone/x": "x\n", u: "0\n", ".gitignore": "node_modules\n.env\n" };
  return sharedOpening({ files }, async (bench) => {
    writeFiles(bench.repo, { "node_modules/p/i": "0\n", "node_modules/gone/i": "0\n" });
    const startFiles = snapshot(bench.repo);
    await bench.create("s", { here });
    const local = "echo 1 > .env; cd node_modules; echo 1 > p/i; rm -r gone; ln -s p gone";
    await bench.run("s", `echo 1 > u; git stash -q; echo 1 > a; rm -r gone; mkdir new; echo 1 > new/y; ${local}`);
    const folder = await bench.path("s");
    return { folder, startFiles, workFiles: snapshot(folder) };
  });
}
const [worked, workedHere] = [workedOpening({ here: false }), workedOpening({ here: true })];

const stashesIn = (bench, folder = bench.folder) => bench.sh("git stash list --format= --name-only", folder);

/** The user's folder after a merge, which leaves their local files as they were. */
const landed = ({ startFiles, workFiles }) => {
  const isLocal = ([path]) => /^(node_modules|\.env)/.test(path);
  return Object.fromEntries([
    ...Object.entries(workFiles).filter((each) => !isLocal(each)),
    ...Object.entries(startFiles).filter(isLocal),
  ]);
};

async function crash(bench, point, ...args) {
  expect((await bench.offshoot(...args, { env: { OFFSHOOT_CRASH_AT: point } })).signal).toBe("SIGKILL");
}

/** The session goes on with these files, the model is told of no edits by hand, and git is free. */
async function expectGoesOn(bench, name, files) {
  await bench.run(name, "git status");
  expect(bench.provider.requests.at(-1).text).not.toContain("changed outside");
  expect(snapshot(await bench.path(name))).toEqual(files);
  expect(gitLocks(bench)).toEqual([]);
}

test.each(["folder_filled", "folder_recorded"])("writing a folder, killed at %s, is done again", async (point) => {
  await using bench = await worked();
  await bench.create("new");
  await bench.archive("s");
  for (const name of ["new", "s"]) await crash(bench, point, "path", name);
  await expectGoesOn(bench, "new", bench.startFiles);
  await expectGoesOn(bench, "s", bench.workFiles);
  expect(stashesIn(bench)).toBe("u");
});

test.each([
  ["session_planned", ["s"]],
  ["session_stored", ["f", "s"]],
])("a fork killed at %s is whole or not begun", async (point, names) => {
  await using bench = await worked();
  await crash(bench, point, "fork", "s", "--name", "f");
  expect(await bench.names()).toEqual(names);
  if (!names.includes("f")) await bench.fork("s", "f");
  await expectGoesOn(bench, "f", bench.workFiles);
  expect(stashesIn(bench, await bench.path("f"))).toBe("u");
  expect(bench.git("rev-parse", "session/f")).toBe(bench.git("rev-parse", "main"));
});

test.each(["commits_pinned", "checkpoint_committed", ...restoring])(
  "a commit killed at %s is made once",
  async (point) => {
    await using bench = await worked();
    await crash(bench, point, "commit", "s");
    await expectGoesOn(bench, "s", bench.workFiles);
    expect((await bench.commitWork("s")).files).toHaveLength(point === "commits_pinned" ? 3 : 0);
    expect(bench.git("rev-list", "--count", "main..session/s")).toBe("1");
    expect(bench.sh("git status --porcelain", bench.folder)).toBe("");
  },
);

test.each([
  ["merge_committed", false, []],
  ["merge_recorded", true, []],
  ["land_half_done", true, []],
  ["merge_landed", true, ["--squash"]],
  ["land_half_done", true, ["--no-commit"]],
  ["merge_landed", true, ["--no-commit"]],
])("a merge killed at %s is whole (%s) or not begun %j", async (point, isWhole, flags) => {
  await using bench = await worked();
  writeFiles(bench.repo, { a: "1\n", u: "mine\n" });
  const before = snapshot(bench.repo);
  await crash(bench, point, "merge", "s", ...flags);
  await expectGoesOn(bench, "s", bench.workFiles);
  expect(snapshot(bench.repo)).toEqual(isWhole ? { ...landed(bench), u: before.u } : before);

  await bench.merge("s");
  expect([bench.git("rev-list", "--count", "main"), bench.git("status", "--porcelain")]).toEqual(["2", " M u"]);
});

test.each([
  ["has moved the branch", "echo mine > u; git commit -qam Mine"],
  ["has edited one of its files", "echo mine > a"],
])("a killed merge is given up, and says so, if the user %s since", async (_, script) => {
  await using bench = await worked();
  await crash(bench, "merge_recorded", "merge", "s");
  bench.sh(script);
  const before = snapshot(bench.repo);
  expect(await bench.changed("s")).toEqual(["a", "gone/x", "new/y"]);
  expect(bench.notices.join()).toContain("was interrupted, and cannot be finished");
  expect(snapshot(bench.repo)).toEqual(before);
  await expect(bench.remove("s")).rejects.toThrow("unmerged work");
});

test.each(restoring)("a sync killed at %s is finished, and told once", async (point) => {
  await using bench = await worked();
  bench.sh("git mv u v; git commit -qm Main");
  await crash(bench, point, "sync", "s");
  const { u, ...rest } = bench.workFiles;
  await expectGoesOn(bench, "s", { ...rest, v: u });
  expect(bench.provider.requests.at(-1).text.match(/The user merged the branch main/g)).toHaveLength(1);
  expect(bench.sh("git status --porcelain; git log -1 --format=%s", bench.folder)).toBe("Merge main into session/s");
});

test.each(restoringLocal)("a rewind killed at %s is finished, and can be undone", async (point) => {
  await using bench = await worked();
  const timeOf = (path) => timesIn(bench.folder)[path];
  const installedAt = timeOf("node_modules/p/i");
  await crash(bench, point, "rewind", "s", "--before", 1);
  expect((await bench.show("s")).entries).toEqual([]);
  await expectGoesOn(bench, "s", bench.startFiles);
  expect(stashesIn(bench)).toBe("");
  await bench.rewind("s", "undo");
  expect([snapshot(bench.folder), stashesIn(bench)]).toEqual([bench.workFiles, "u"]);
  expect(timeOf("node_modules/p/i")).toBe(installedAt);
});

test.each(["restore_recorded", "restore_work_written"])(
  "a rewind of the user's own folder, killed at %s, is finished and keeps what they have typed since",
  async (point) => {
    await using bench = await workedHere();
    await crash(bench, point, "rewind", "s", "--before", 1, "--force");
    writeFiles(bench.repo, { "node_modules/p/i": "by hand\n", ".env": "by hand\n" });
    await bench.run("s", "git status");
    const typed = { "node_modules/p/i": "file 644 by hand\n", ".env": "file 644 by hand\n" };
    expect([snapshot(bench.repo), stashesIn(bench)]).toEqual([{ ...bench.startFiles, ...typed }, "u"]);
  },
);

test("a call that is killed before its checkpoint has its local files and git state saved on resuming", async () => {
  await using bench = await worked();
  bench.provider.reply(bash("echo 2 > .env; git stash drop"));
  await crash(bench, "tool_ran", "run", "Work", "--session", "s");
  bench.provider.reply("Done.");
  await bench.json("resume", "s");
  const { seq, changedLocal } = (await bench.show("s")).entries.findLast(({ kind }) => kind === "tool_result");
  const fork = await bench.fork("s", "f", { at: seq });
  expect([changedLocal, textAt(fork, ".env"), stashesIn(bench, fork)]).toEqual([[".env"], "2\n", ""]);
});

test("an edit made by hand in a half-restored folder is kept", async () => {
  await using bench = await worked();
  await crash(bench, "restore_half_done", "rewind", "s", "--to", 1);
  writeFiles(bench.folder, { a: "by hand\n" });
  expect(await bench.changed("s")).toEqual(["a"]);
  expect(textAt(bench.folder, "a")).toBe("by hand\n");
});

test.each(["rename_recorded", "branch_renamed"])("a rename killed at %s is finished", async (point) => {
  await using bench = await worked();
  await crash(bench, point, "rename", "s", "t");
  await expectGoesOn(bench, "t", bench.workFiles);
  expect(bench.git("branch")).toBe("* main\n  session/t");
  expect(bench.sh("git branch --list 'session/*'", bench.folder)).toBe("* session/t");
});

test.each(["folder_moved_out", "folder_dropped"])("an archive killed at %s loses nothing", async (point) => {
  await using bench = await worked();
  bench.sh("git init -q inner; cd inner; git commit -qm In --allow-empty; git branch side", bench.folder);
  const files = snapshot(bench.folder);
  await crash(bench, point, "archive", "s");
  await expectGoesOn(bench, "s", files);
  expect(bench.sh("git -C inner branch", bench.folder)).toBe("* main\n  side");
});

test("a removal that is killed before the session goes leaves it whole", async () => {
  await using bench = await worked();
  await crash(bench, "branch_deleted", "rm", "s", "--force");
  await expectGoesOn(bench, "s", bench.workFiles);
  expect(bench.git("branch")).toBe("* main\n  session/s");
});

test.each(["session_deleted", "folder_moved_out"])(
  "a removal killed at %s frees the name, and gc the rest",
  async (point) => {
    await using bench = await worked();
    await crash(bench, point, "rm", "s", "--force");
    expect([await bench.names(), bench.git("branch")]).toEqual([[], "* main"]);
    await bench.gc();
    expect([existsSync(bench.folder), readdirSync(join(bench.home, "state"))]).toEqual([false, []]);
  },
);

test.each(["checkpoints_swept", "blobs_swept"])(
  "a gc killed at %s harms no fork, and the next does the rest",
  async (point) => {
    await using bench = await worked();
    await bench.fork("s", "f");
    await bench.run("s", "echo later > a; git commit -qam Later");
    const later = bench.git("rev-parse", "session/s");
    await bench.remove("s", { force: true });
    await crash(bench, point, "gc");
    await expectGoesOn(bench, "f", bench.workFiles);
    await bench.gc();
    expect(bench.git("for-each-ref", "refs/offshoot")).not.toContain(later);
    await expectGoesOn(bench, "f", bench.workFiles);
  },
);

// In these the moment decides only which state is met. Every state must pass.
test.each(fc.sample(fc.noBias(fc.nat(100)), { seed: 4, numRuns: 3 }))(
  "a merge killed %i ms after it committed the work lands once",
  async (delayMs) => {
    await using bench = await worked();
    const merging = bench.start("merge", "s", "--squash");
    await until(() => bench.git("rev-list", "main..session/s") || bench.git("rev-list", "--count", "main") === "2");
    await sleep(delayMs);
    await merging.kill();
    await bench.merge("s", { squash: true });
    expect([snapshot(bench.repo), bench.git("rev-list", "--count", "main")]).toEqual([landed(bench), "2"]);
    await expectGoesOn(bench, "s", bench.workFiles);
  },
);

test.each(fc.sample(fc.noBias(fc.nat(150)), { seed: 3, numRuns: 3 }))(
  "a rewind of many files, killed %i ms after it began to write, is finished",
  async (delayMs) => {
    await using bench = await createBench({ files: { ".gitignore": "out\n" } });
    await bench.create("s");
    const fill = (text) =>
      `mkdir -p out; for n in $(seq 200); do echo ${text} $n > f$n; echo ${text} > out/$n; done; git add -A; git commit -qm ${text}`;
    const at = await bench.run("s", fill("early"));
    const folder = await bench.path("s");
    const files = snapshot(folder);
    await bench.run("s", `touch marker; ${fill("late")}`);

    const rewinding = bench.start("rewind", "s", "--to", at);
    await until(() => !existsSync(join(folder, "marker")));
    await sleep(delayMs);
    await rewinding.kill();
    await expectGoesOn(bench, "s", files);
    expect(bench.sh("git status --porcelain; git log -1 --format=%s", folder)).toBe("early");
  },
);
