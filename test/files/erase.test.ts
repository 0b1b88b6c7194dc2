import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { open } from "../../src/index.ts";
import { chatHistoryFile } from "../../src/sessions/chat-history.ts";
import { readBlobs } from "../../src/store/files/blobs.ts";
import { say } from "../support/provider/index.ts";
import { bash } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";

const marker = "zqxjmarker";

/** Where the marker is: in any file of the home, or in an object of ours or of git's, which are compressed. */
async function traces(bench) {
  const entries = readdirSync(bench.home, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  // Closing a file drops this process's locks on it, so another process has to read them.
  const found = bench.sh(`grep -rlai ${marker} . || true`, bench.home).split("\n").filter(Boolean);
  for (const gitDir of paths.filter((path) => path.endsWith("/HEAD") && !path.includes("/logs/"))) {
    const all = `git --git-dir '${join(gitDir, "..")}' cat-file --batch-all-objects --batch 2>/dev/null`;
    if (gitDir.includes("/nested/") && bench.sh(`${all} | grep -ac ${marker} || true`) !== "0")
      found.push(relative(bench.home, gitDir));
  }
  if (bench.git("log", "--all", "--patch").includes(marker)) found.push("a ref in the repository");
  await bench.open(async ({ store: { db } }) => {
    const hashes = (await db.selectFrom("objects").select("hash").execute()).map(({ hash }) => hash);
    for (const [hash, bytes] of await readBlobs(db, hashes)) if (bytes.includes(marker)) found.push(`object ${hash}`);
  });
  return found;
}

const everywhere = `set -e; echo ${marker} > work; git add work; git commit -qm ${marker}; echo ${marker} > ${marker}.txt
  mkdir -p out; echo ${marker} > out/small; yes ${marker} | head -n 30000 | tee out/large
  git init -q inner; cd inner; echo ${marker} > a; git add a; git commit -qm ${marker}`;

async function createMarkedBench() {
  const bench = await createBench({ files: { a: "0\n", ".gitignore": "out\n" } });
  await bench.create("s");
  // The large file then goes to the home.
  writeFileSync(join(bench.home, "config.yaml"), "limits: {database: 100KiB}\n", { flag: "a" });
  return bench;
}

describe("after gc", () => {
  test("nothing of a removed session is in the home, while a server lives and a fork keeps what it inherits", async () => {
    await using bench = await createMarkedBench();
    await using offshoot = await open({ env: bench.env });
    await using other = await openRuntime({ env: bench.env, cwd: bench.repo, notify() {} });
    const { leases, changes } = other.store;
    await using _server = await leases.tryAcquire("server:one");
    using _listening = changes.subscribe("task:any", () => {});
    const shared = await bench.run("s", "echo kept > a; git init -q lib; cd lib; git commit -qm Kept --allow-empty");
    const session = await offshoot.getSession("s");
    bench.provider.reply(bash(everywhere), say(`Wrote ${marker}.`));
    await session.prompt(`Write ${marker}`);
    await session.label(shared, marker);
    await session.rewind({ to: shared });
    await session.rewind({ undo: true });
    writeFileSync(chatHistoryFile(bench.home), `"Write ${marker}"\n"Another"\n`);
    await bench.fork("s", "f", { at: shared });
    await bench.run("f", "echo more > b");

    await session.remove({ force: true });
    expect((await traces(bench)).join(" ")).toMatch(/(?=.*\.db)(?=.*objects\/)(?=.*state\/)(?=.*nested\/)(?=.*a ref)/);
    const { dryRun, ...foreseen } = await bench.gc({ dryRun: true });
    const { erased, checkpoints, blobs, pins } = await bench.gc();
    expect(foreseen).toMatchObject({ erased, checkpoints, blobs, pins });
    expect(erased).toMatchObject([{ kind: "session", name: "s", id: session.id }]);
    expect(await traces(bench)).toEqual([]);
    expect(bench.notices.join()).not.toContain("Traces");
    await refused(bench.undoRemove("s"), "not_found", "no removed session");

    expect(readFileSync(chatHistoryFile(bench.home), "utf8")).toBe('"Another"\n');
    expect(bench.sh("cat a b; git -C lib log --format=%s", await bench.path("f"))).toBe("kept\nmore\nKept");
    expect(await offshoot.search("kept")).toMatchObject([{ sessionName: "f" }]);
    expect((await offshoot.doctor({ verify: true })).filter(({ status }) => status === "error")).toEqual([]);
  });

  test("a fork from after a rewind keeps no file of the attempt that was undone", async () => {
    await using bench = await createMarkedBench();
    const start = await bench.run("s", "echo kept > a");
    await bench.run("s", `echo ${marker} > work; mkdir out; yes ${marker} | head -n 30000 > out/large`);
    await bench.rewind("s", { at: start });
    await bench.run("s", "echo more > b");
    await bench.fork("s", "f");
    await bench.remove("s", { force: true });
    await bench.gc();
    expect(await traces(bench)).toEqual([]);
    expect(bench.sh("cat a b", await bench.path("f"))).toBe("kept\nmore");
    await bench.rewind("f", { at: start });
    expect(bench.sh("ls; cat a", await bench.path("f"))).toBe("a\nkept");
  });

  test.each(["removed_erased", "blobs_swept"])("that was killed at %s, the next finishes erasing", async (point) => {
    await using bench = await createMarkedBench();
    await bench.run("s", everywhere);
    await bench.remove("s", { force: true });
    expect((await bench.offshoot("gc", { env: { OFFSHOOT_CRASH_AT: point } })).signal).toBe("SIGKILL");
    await bench.gc();
    expect(await traces(bench)).toEqual([]);
  });

  test("that had to spare a writer's objects, it says so, and the next finishes erasing", async () => {
    await using bench = await createMarkedBench();
    await bench.open(async ({ store }) => {
      await using _writer = await store.leases.tryAcquire("sandbox:another");
      await bench.run("s", everywhere);
      await bench.remove("s", { force: true });
      await bench.gc();
    });
    expect(bench.notices.at(-1)).toContain("Traces of what was erased may be left");
    await bench.gc();
    expect(await traces(bench)).toEqual([]);
  });

  test("with --older-than, or a dry run, a recent removal can still be undone", async () => {
    await using bench = await createBench();
    await bench.edited("s", "echo 1 > a; git commit -qam One; echo 2 > b");
    await bench.remove("s", { force: true });
    expect((await bench.offshoot("gc", "--dry-run")).stdout).toMatch(
      /^Would erase s \(\w+\), which was removed just now/,
    );
    expect(await bench.gc({ olderThanDays: 1 })).toMatchObject({ erased: [], checkpoints: 0, pins: 0 });
    bench.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    await bench.undoRemove("s");
    expect(bench.sh("cat a b", await bench.path("s"))).toBe("1\n2");
  });
});
