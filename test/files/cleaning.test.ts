import { existsSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { textAt } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { snapshot } from "./disk.ts";
import { withSession } from "./openings.ts";

describe("archive", () => {
  test("saves edits made by hand, to ignored files too, and names the caches that it drops", async () => {
    await using bench = await createBench({ files: { ".gitignore": "dist\n__pycache__\n" } });
    const folder = await bench.edited("s", "echo 1 > a; mkdir dist __pycache__; echo 2 > dist/x; touch __pycache__/y");
    expect(await bench.archive("s")).toMatchObject({ freed: true, dropped: ["__pycache__"] });
    expect([existsSync(folder), (await bench.archive("s")).freed]).toEqual([false, false]);
    expect([await bench.changed("s"), existsSync(folder)]).toEqual([["a"], false]);
    expect(bench.sh("ls; cat a dist/x", await bench.path("s"))).toBe("a\ndist\n1\n2");
  });

  test("refuses over a skipped file unless forced, and then does not take it for deleted", async () => {
    await using bench = await createBench();
    bench.limitFiles("50MiB");
    const folder = await bench.edited("s", "dd if=/dev/null of=a bs=1048576 seek=60");
    await refused(bench.archive("s"), "refused", "a (over 50");
    await refused(bench.remove("s"), "refused", "unmerged work: a");
    expect([(await bench.gc()).kept, existsSync(folder)]).toMatchObject([[{ name: "s" }], true]);
    expect((await bench.archive("s", { force: true })).dropped).toEqual(["a"]);
    await bench.path("s");
    expect(await bench.changed("s")).toEqual([]);
  });

  test("keeps stashes and branches, those of a nested repository too", async () => {
    await using bench = await createBench();
    const sideWork = "git switch -qc side; echo 1 > a; git commit -qam Side; git switch -q -; echo 2 > a; git stash -q";
    await bench.edited(
      "s",
      `${sideWork}; git init -q inner; cd inner; echo 0 > a; git add a; git commit -qm In; ${sideWork}`,
    );
    for (const _ of ["once", "again"]) {
      await bench.archive("s");
      const folder = await bench.path("s");
      for (const cwd of [folder, join(folder, "inner")]) expect(bench.sh("git show side:a stash:a", cwd)).toBe("1\n2");
    }
  });
});

describe("rm", () => {
  test.each([
    ["an edit", "echo 1 > a", "a"],
    ["a commit", "echo 1 > a; git commit -qam One", "a"],
    ["a stash", "echo 1 > a; git stash -q", "a stash"],
    ["another branch", "git switch -qc side; echo 1 > a; git commit -qam One; git switch -q -", "the branch side"],
    [
      "a branch whose ref git has packed",
      "git switch -qc side; echo 1 > a; git commit -qam One; git switch -q -; git pack-refs --all",
      "the branch side",
    ],
  ])("refuses over %s unless forced", async (_, script, words) => {
    await using bench = await withSession(script);
    const { folder } = bench;
    await refused(bench.remove("s"), "refused", `unmerged work: ${words}.`);
    await bench.remove("s", { force: true });
    expect([await bench.names(), existsSync(folder), bench.git("branch")]).toEqual([[], false, "* main"]);
  });

  test("does not count a branch that the user has deleted or rewritten since", async () => {
    await using bench = await createBench();
    bench.sh("git switch -qc theirs; git commit -qm Theirs --allow-empty; git switch -q main");
    await bench.edited("s", "true");
    bench.git("branch", "-D", "theirs");
    expect((await bench.remove("s")).removed).toBe(true);
  });

  test("takes a squash as merged whatever the branch does next, and names what it drops", async () => {
    await using bench = await createBench({ files: { a: "0\n", ".gitignore": "dist\n" } });
    await bench.edited("s", "echo 1 > a; touch dist");
    await bench.merge("s", { squash: true });
    bench.commit({ a: "2\n" });
    expect((await bench.remove("s")).dropped).toEqual(["dist"]);
  });

  test("leaves a branch that the user has moved", async () => {
    await using bench = await withSession();
    bench.sh("git switch -q session/s; git commit -qm Mine --allow-empty; git switch -q main");
    await bench.remove("s");
    expect(bench.git("log", "-1", "--format=%s", "session/s")).toBe("Mine");
    expect(bench.notices.at(-1)).toContain("session/s stays");
  });

  test("where the repository is gone, the folder is kept and can be found until it is forced", async () => {
    await using bench = await withSession("echo 1 > a");
    const { folder } = bench;
    rmSync(join(bench.repo, ".git"), { recursive: true });
    await refused(bench.remove("s"), "not_a_repository", "no longer at");
    expect([(await bench.gc()).kept.length, textAt(await bench.path("s"), "a")]).toEqual([1, "1\n"]);
    await bench.remove("s", { force: true });
    expect(existsSync(folder)).toBe(false);
  });

  test("and archive leave alone a folder that a link in the session's place leads to", async () => {
    await using bench = await withSession("true");
    const { folder } = bench;
    renameSync(folder, join(bench.root, "moved"));
    bench.sh(`echo mine > a; ln -s "$PWD" '${folder}'`);
    await bench.archive("s");
    expect(textAt(await bench.path("s"), "a")).toBe("0\n");
    await bench.remove("s");
    expect(bench.sh("test -d .git; git status --porcelain")).toBe(" M a");
  });
});

describe("gc", () => {
  test("frees what only a removed session needed, and nothing that a fork or an abandoned attempt does", async () => {
    await using bench = await withSession();
    const shared = await bench.run("s", "echo shared > a; git commit -qam Shared; echo shared > b");
    await bench.run("s", "echo only > a; git commit -qam Only; echo only > c");
    const only = bench.git("rev-parse", "session/s");
    const start = snapshot(await bench.fork("s", "f", { at: shared }));
    await bench.run("f", "echo attempt > a; git commit -qam Attempt; echo attempt > d");
    bench.sh("echo by hand > e", await bench.path("f"));
    const attempt = snapshot(await bench.path("f"));
    await bench.rewind("f", { at: shared });
    await bench.remove("s", { force: true });

    const freed = await bench.gc();
    expect(freed).toMatchObject({ pins: 1, folders: [{ name: "f" }] });
    expect(Math.min(freed.checkpoints, freed.blobs)).toBeGreaterThan(0);
    bench.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    expect(() => bench.git("cat-file", "-e", only)).toThrow();
    rmSync(join(bench.home, "state"), { recursive: true });

    expect(snapshot(await bench.path("f"))).toEqual(start);
    expect((await bench.show("f")).entries).toHaveLength(shared);
    await bench.rewind("f", "undo");
    expect(snapshot(await bench.path("f"))).toEqual(attempt);
    expect(bench.sh("git log --format=%s", await bench.path("f"))).toBe("Attempt\nShared\nFirst");

    await bench.remove("f", { force: true });
    await bench.gc();
    expect(bench.git("for-each-ref", "--format=%(refname)")).toBe("refs/heads/main");
    expect(["state", "sandboxes"].flatMap((name) => readdirSync(join(bench.home, name)))).toEqual([]);
    expect(await bench.gc()).toMatchObject({ checkpoints: 0, blobs: 0, pins: 0, bytes: 0 });
  });

  test("spares the folders of sessions that were used lately, if asked", async () => {
    await using bench = await withSession("true");
    const { folder } = bench;
    expect([(await bench.gc({ olderThanDays: 1 })).folders, existsSync(folder)]).toEqual([[], true]);
  });

  test("a session outlives the rewriting and pruning of the commit that it started from", async () => {
    await using bench = await createBench();
    const files = snapshot(await bench.edited("s", "echo 1 > b"));
    await bench.archive("s");
    bench.sh(
      "echo new > a; git commit -qa --amend -m New; git reflog expire --expire=now --all; git gc -q --prune=now",
    );
    expect(snapshot(await bench.path("s"))).toEqual(files);
  });
});
