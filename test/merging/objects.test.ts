// Commits reach the user's repository with all that they need.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createBench, refused } from "../files/bench.ts";
import { has } from "../support/needs.ts";
import { textAt } from "../support/world.ts";

describe.skipIf(!has("git-lfs", spawnSync("git", ["lfs", "version"]).status === 0))("with LFS", () => {
  async function withLfs() {
    const bench = await createBench();
    bench.sh(`git lfs install --skip-repo; git lfs update; git lfs track '*.bin'; echo 0 > old.bin; git add -A; git commit -qm LFS
      git init -q --bare ../remote.git; git remote add origin 'file://${bench.root}/remote.git'`);
    return bench;
  }

  test("every version that the agent committed can be pushed after merge, rm and gc", async () => {
    await using bench = await withLfs();
    await bench.create("s");
    const commit = "git add new.bin; git commit -qm Version";
    await bench.run(
      "s",
      `echo 1 > new.bin; ${commit}; echo 2 > new.bin; ${commit}`,
      "head -c 55000000 /dev/zero > large.bin",
    );
    await bench.merge("s");
    await bench.remove("s");
    await bench.gc();
    bench.sh(
      "git push -q origin main; git clone -q -b main ../remote.git ../clone; git -C ../clone checkout -q HEAD~2",
    );
    expect([textAt(bench.repo, "new.bin"), textAt(bench.root, "clone/new.bin")]).toEqual(["2\n", "1\n"]);
    expect(readFileSync(join(bench.repo, "large.bin")).equals(Buffer.alloc(55_000_000))).toBe(true);
  });

  test("a conflict in an LFS file is refused until a side is taken", async () => {
    await using bench = await withLfs();
    await bench.edited("s", "echo session > old.bin");
    bench.commit({ "old.bin": "main\n" });
    await bench.sync("s");
    await refused(bench.merge("s"), "conflict", "old.bin");
    await bench.resolve("s", "session", "old.bin");
    await bench.merge("s");
    expect(textAt(bench.repo, "old.bin")).toBe("session\n");
  });
});

describe("in a repository that was deleted and cloned again", () => {
  async function recloned(before) {
    const bench = await createBench();
    bench.sh(`git clone -q --bare --no-local . ../remote.git; ${before}`);
    const folder = await bench.edited("s", "echo 1 > a; git commit -qam One");
    await bench.diff("s");
    bench.sh("echo 2 > a; git commit -qam Two; echo 1 > b", folder);
    bench.sh("rm -rf repo; git clone -q --no-local remote.git repo", bench.root);
    return bench;
  }
  const expectSound = (bench) =>
    bench.sh("git fsck --strict; git gc -q --prune=now; git log --all --oneline --topo-order");

  test("a merge brings the earlier commits again", async () => {
    await using bench = await recloned("true");
    expect((await bench.merge("s")).files).toEqual(["a", "b"]);
    expect(expectSound(bench)).toMatch(/Two\n.*One\n.*First$/);
  });

  test("a merge is refused if the clone lacks the commit that the session began from", async () => {
    await using bench = await recloned("git commit -q --allow-empty -m Unpushed");
    await refused(bench.merge("s"), "git_failed", "lacks commits that the session builds on");
    expect(expectSound(bench)).toMatch(/^\w+ First$/);
  });
});

test.each(["merge_recorded", "merge_landed"])(
  "the command that finishes a merge killed at %s says so",
  async (point) => {
    await using bench = await createBench();
    await bench.edited("s", "echo 1 > a");
    expect((await bench.offshoot("merge", "s", { env: { OFFSHOOT_CRASH_AT: point } })).signal).toBe("SIGKILL");
    const result = await bench.merge("s");
    const commit = bench.git("rev-parse", "main");
    expect(result).toMatchObject({ commit, files: ["a"] });
    expect(bench.notices).toEqual([
      `Finished a merge that had been interrupted: main has the work, as ${commit.slice(0, 10)}.`,
    ]);
  },
);

test("what an agent fetches in a partial clone leaves the user's repository whole", async () => {
  await using bench = await createBench();
  bench.sh(`git clone -q . ../upstream; git -C ../upstream config uploadpack.allowFilter true
    git remote add origin 'file://${bench.root}/upstream'; git fetch -q --filter=blob:none origin
    cd ../upstream; for n in old new; do echo $n > theirs; git add theirs; git commit -qm $n; done`);
  await bench.edited("s", "echo 1 > a; git commit -qam Own; git pull -q --rebase origin main");
  expect((await bench.merge("s")).files).toEqual(["a"]);
  expect(bench.git("fsck", "--no-dangling")).toBe("");
});
