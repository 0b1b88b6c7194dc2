// Either side can amend, rebase or reset. What is left of a commit must not be guessed from a line that it happens to share.
import { describe, expect, test } from "vitest";
import { createBench, refused } from "../files/bench.ts";
import { filesIn } from "../files/disk.ts";
import { withSession } from "../files/openings.ts";
import { textAt } from "../support/world.ts";

describe("a merge that the user has thrown away is still to be merged", () => {
  const work = String.raw`printf 'import os\none\ntwo\n' >> a; echo 1 > new`;

  test("though they then wrote one of its lines", async () => {
    await using bench = await withSession(work);
    await bench.merge("s");
    bench.git("reset", "--hard", "HEAD~");
    bench.commit({ a: "import os\nmine\nmore\n0\n" });
    expect(await bench.changed("s")).toEqual(["a", "new"]);
  });

  test("though a second one, thrown away with it, only took a file out again", async () => {
    await using bench = await withSession(work);
    const { folder } = bench;
    await bench.merge("s");
    bench.sh("rm new", folder);
    await bench.merge("s");
    bench.git("reset", "--hard", "HEAD~2");
    bench.commit({ mine: "1\n" });
    expect((await bench.merge("s")).files).toEqual(["a"]);
  });

  test.each([{}, { commit: false }])("though a fork was merged in its place, after %j", async (options) => {
    await using bench = await withSession(work);
    bench.sh("mv new other", await bench.fork("s", "f"));
    await bench.merge("s", options);
    bench.sh("git reset -q --hard $(git rev-list --max-parents=0 main)");
    bench.commit({ mine: "1\n" });
    await bench.merge("f", { squash: true });
    expect(await bench.merge("s")).toMatchObject({ files: ["new"], warnings: [] });
  });

  test.each([{}, { squash: true }])("though a sync had brought it back in, after %j", async (options) => {
    await using bench = await withSession(work);
    await bench.merge("s", { message: "Work", ...options });
    bench.commit({ key: "KEY\n" });
    await bench.sync("s");
    bench.git("reset", "--hard", "HEAD~2");
    await refused(bench.remove("s"), "refused", "unmerged work");
    expect((await bench.merge("s")).files).toEqual(["a", "new"]);
    expect(bench.git("log", "--oneline", "main", "--", "key")).toBe("");
  });
});

describe("what the user took out of a merge stays out", () => {
  test("when they amended its only line", async () => {
    await using bench = await withSession("echo token=KEY > config");
    await bench.merge("s");
    bench.sh("echo token=ENV > config; git commit -qa --amend -m Config");
    await bench.run("s", "echo 1 > b");
    expect((await bench.merge("s")).files).toEqual(["b"]);
    expect(bench.git("log", "--oneline", "-SKEY", "main")).toBe("");
  });

  test("when they made it with git", async () => {
    await using bench = await withSession("echo 1 > a; echo KEY > key");
    await bench.commitWork("s");
    bench.sh("git merge -q session/s; git rm -q key; git commit -q --amend -m Less");
    await bench.run("s", "echo 1 > b");
    expect((await bench.merge("s")).files).toEqual(["b"]);
  });

  test("when they rebased it, and deleted its file later", async () => {
    await using bench = await withSession("echo 1 > new");
    bench.sh("git switch -qc upstream; echo 1 > theirs; git add .; git commit -qm Theirs; git switch -q main");
    await bench.merge("s");
    bench.sh("git rebase -q upstream; git rm -q new; git commit -qm Less");
    await bench.run("s", "echo 1 > b");
    expect((await bench.merge("s")).files).toEqual(["b"]);
  });
});

test.each([
  ["squashed", "git merge -q --squash session/s; git commit -qm Squashed"],
  ["cherry-picked", "git cherry-pick ..session/s"],
])("commits that the user has %s by hand count as merged", async (_, script) => {
  await using bench = await withSession(
    "echo one >> a; git commit -qam One; echo 1 > new; git add .; git commit -qm Two",
  );
  await bench.commitWork("s");
  bench.commit({ mine: "1\n" });
  bench.sh(script);
  expect(await bench.changed("s")).toEqual([]);
  await bench.run("s", "rm new; echo two >> a");
  expect(await bench.merge("s")).toMatchObject({ files: ["a", "new"], warnings: [] });
  expect([filesIn(bench, "main"), textAt(bench.repo, "a")]).toEqual([["a", "mine"], "0\none\ntwo\n"]);
});

describe("an agent", () => {
  test.each([
    ["git reset -q --hard main", ["a", "b", "new"]],
    ["git checkout -q -B session/s main", ["a", "b", "new"]],
    ["git reset -q --hard HEAD~", ["a", "b"]],
    ["git reset -q --soft main; git rm -qf new", ["a", "b"]],
  ])("that runs '%s' after a merge takes back only what it means to", async (script, files) => {
    await using bench = await withSession("echo 1 > a; echo 1 > new");
    await bench.merge("s");
    await bench.run("s", script, "echo 1 > b");
    await bench.merge("s");
    expect(filesIn(bench, "main")).toEqual(files);
  });

  test("that leaves the user's commit behind, and writes one of its lines, does not take it back", async () => {
    await using bench = await createBench();
    bench.commit({ a: "import os\nmine\nmore\n0\n", mine: "1\n" });
    await bench.edited("s", "git reset -q --hard HEAD~; echo 'import os' >> a");
    expect((await bench.merge("s")).files).toEqual(["a"]);
    expect(textAt(bench.repo, "a")).toBe("import os\nmine\nmore\n0\nimport os\n");
  });

  test("that amends most files out of a commit which a sync brought in takes them out", async () => {
    await using bench = await withSession();
    bench.commit({ b: "1\n", c: "1\n", d: "1\n" });
    await bench.sync("s");
    await bench.run("s", "git rm -q c d; git commit -q --amend -m Less");
    expect((await bench.merge("s")).files).toEqual(["c", "d"]);
  });

  test("that squashes what a sync brought in with its own work does not own that", async () => {
    await using bench = await withSession("echo 1 > a");
    const { folder } = bench;
    bench.commit({ key: "KEY\n" });
    await bench.sync("s");
    bench.sh("git reset -q --soft main; git commit -qm All --date 2001-01-01", folder);
    expect(await bench.changed("s")).toEqual(["a"]);
  });

  test("that pushes a commit of ours, leaves it and comes back still has it to merge", async () => {
    await using bench = await createBench();
    bench.sh(`git clone -q . ../upstream; git remote add origin '${bench.root}/upstream'`);
    const folder = await bench.edited("s", "echo 1 > a");
    await bench.commitWork("s");
    bench.sh("git push -q origin HEAD:fix; git switch -q main", folder);
    await bench.diff("s");
    bench.sh("git switch -q -", folder);
    expect((await bench.merge("s")).files).toEqual(["a"]);
  });
});

test("a rewind to the files that were merged remembers the merge", async () => {
  await using bench = await withSession();
  const at = await bench.run("s", "echo 1 > a; echo 1 > new; echo 1 > b; echo KEY > key");
  await bench.merge("s");
  bench.sh("git rm -q key; git commit -q --amend -m Less");
  await bench.run("s", "echo 1 > junk");
  await bench.rewind("s", { at });
  expect(await bench.changed("s")).toEqual([]);
  await bench.run("s", "rm new; echo 2 > a");
  await bench.merge("s");
  expect([filesIn(bench, "main"), textAt(bench.repo, "a")]).toEqual([["a", "b"], "2\n"]);
});

test("a merge names the commits that the user has added to the session's branch", async () => {
  await using bench = await withSession("echo 1 > a");
  await bench.commitWork("s");
  bench.sh("git switch -q session/s; echo 1 > fix; git add fix; git commit -qm Fix; git switch -q main");
  expect((await bench.merge("s")).warnings).toEqual([expect.stringContaining("1 commit added to session/s")]);
});

test("a sync with another session's branch takes its work over", async () => {
  await using bench = await withSession("echo 1 > a");
  await bench.edited("other", "echo 1 > b");
  await bench.commitWork("other");
  await bench.sync("s", { from: "session/other" });
  expect((await bench.merge("s")).files).toEqual(["a", "b"]);
});

test("a commit from before a pull is not taken for one that the user has cherry-picked", async () => {
  await using bench = await createBench({ files: { old: "1\n2\n3\n" } });
  await bench.edited("s", "echo mine > new; git add new; git commit -qm Mine");
  bench.sh("git mv old new; git commit -qm Moved");
  await bench.run("s", `git pull -q --no-rebase --no-edit -X ours '${bench.repo}' main`);
  bench.sh("git mv new old; git commit -qm Back");
  await bench.merge("s");
  expect(textAt(bench.repo, "old")).toBe("mine\n");
});
