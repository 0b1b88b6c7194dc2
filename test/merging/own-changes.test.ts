// A merge lands what the session has done since it began or last landed, and nothing else.

import { describe, expect, test } from "vitest";
import { lockSandbox } from "../../src/sandbox/acquire.ts";
import { draftOf } from "../../src/sandbox/checkpoints/checkpoint.ts";
import { findSession } from "../../src/sessions/find.ts";
import { createBench, refused } from "../files/bench.ts";
import { filesIn } from "../files/disk.ts";
import { withSession } from "../files/openings.ts";
import { textAt, write } from "../support/world.ts";

const subjects = (bench, branch = "main") => bench.git("log", "--format=%s", branch).split("\n");

describe("after the user has amended a key out of the commit that the session began from", () => {
  async function amended(work) {
    const bench = await createBench();
    bench.commit({ config: "name\nKEY\n" }, "Config");
    await bench.edited("s", work);
    bench.sh("echo name > config; git commit -qa --amend -m Amended");
    return bench;
  }
  const keysIn = (bench, branch) => bench.git("log", "--oneline", "-SKEY", branch);

  test.each([{}, { squash: true }])("a merge %j brings it back to neither files nor history", async (options) => {
    await using bench = await amended("echo 1 > a; git commit -qam One --author 'Agent <a@localhost>'; echo 1 > b");
    expect(await bench.changed("s")).toEqual(["a", "b"]);
    expect((await bench.merge("s", { message: "Two", ...options })).files).toEqual(["a", "b"]);
    expect([textAt(bench.repo, "config"), keysIn(bench, "main")]).toEqual(["name\n", ""]);
    const own = options.squash ? "Two by Test" : "Two by Test\nOne by Agent";
    expect(bench.git("log", "--format=%s by %an")).toBe(`${own}\nAmended by Test\nFirst by Test`);

    await bench.run("s", "echo 2 > a");
    expect((await bench.merge("s")).files).toEqual(["a"]);
    expect(keysIn(bench, "main")).toBe("");
    await bench.remove("s");
  });

  test("a sync takes it out of the session, with its conflicts settled as any are", async () => {
    await using bench = await amended("echo 1 > b; git add b; git commit -qm One; echo mine >> config");
    await refused(bench.merge("s"), "conflict", "conflicts with main in config");
    expect((await bench.sync("s")).conflicts).toEqual(["config"]);
    await refused(bench.merge("s"), "conflict", "markers are still in config");
    await bench.run("s", write("config", "name\nmine\n"));
    expect((await bench.merge("s")).files).toEqual(["b", "config"]);
    expect([keysIn(bench, "main"), keysIn(bench, "session/s")]).toEqual(["", ""]);
  });
});

test("a commit that a sync brought in, and that the user then dropped, stays out", async () => {
  await using bench = await withSession("echo 1 > a");
  bench.commit({ key: "KEY\n" });
  await bench.sync("s");
  bench.git("reset", "--hard", "HEAD~");
  expect(await bench.changed("s")).toEqual(["a"]);
  expect(await bench.merge("s")).toMatchObject({ files: ["a"], warnings: [expect.stringContaining("1 commit")] });
  expect(bench.git("log", "--oneline", "main", "--", "key")).toBe("");
});

describe("after an earlier merge", () => {
  const first = "printf 'one\\ntwo\\n' >> a; echo new > new";
  const takeOut = "printf '0\\none\\n' > a; rm new";

  test.each([
    ["was staged and committed", { commit: false }, "git commit -qm Mine"],
    ["was staged and committed with more", { commit: false }, "echo 1 > u; git add u; git commit -qm Mine"],
    ["is still staged, beside a commit", { commit: false }, "echo 1 > u; git add u; git commit -qm Mine u"],
    ["is still staged", { commit: false }, "true"],
    ["was squashed and reworded", { squash: true }, "git commit -q --amend -m Mine"],
  ])("that %s, the next takes out what the agent has", async (_, options, then) => {
    await using bench = await withSession(first);
    await bench.merge("s", options);
    bench.sh(then);
    await bench.run("s", takeOut);
    await bench.merge("s");
    expect(["a", "new"].map((path) => textAt(bench.repo, path))).toEqual(["0\none\n", undefined]);
    expect([bench.git("status", "--porcelain"), await bench.changed("s")]).toEqual(["", []]);
  });

  test.each([
    [{ commit: false }, "git reset -q --hard"],
    [{}, "git reset -q --hard HEAD~"],
  ])("%j that the user threw away, the work is still to be merged", async (options, undo) => {
    await using bench = await withSession("echo 1 > landed");
    await bench.merge("s", { squash: true });
    await bench.run("s", first);
    await bench.merge("s", options);
    bench.sh(undo);
    bench.commit({ other: "1\n" });
    expect(await bench.changed("s")).toEqual(["a", "new"]);
    await refused(bench.remove("s"), "refused", "unmerged work");
    expect((await bench.merge("s")).files).toEqual(["a", "new"]);
  });

  test("out of which the user amended a file, the next does not bring that back, and says so", async () => {
    await using bench = await withSession(first);
    await bench.merge("s");
    bench.sh("git rm -q new; git commit -q --amend -m Mine");
    await bench.run("s", "echo 1 > b");
    expect(await bench.merge("s")).toMatchObject({
      files: ["b"],
      warnings: [expect.stringMatching(/earlier merge: new\./)],
    });
    expect(bench.git("log", "--oneline", "main", "--", "new")).toBe("");
  });

  test("that the user amended to nothing, and purged from their reflog, the next does not bring it back", async () => {
    await using bench = await withSession("echo KEY > key");
    await bench.merge("s", { squash: true });
    bench.sh("git rm -q key; git commit -q --amend --allow-empty --no-edit; git reflog expire --expire=now --all");
    await bench.run("s", "echo 1 > b");
    expect((await bench.merge("s")).files).toEqual(["b"]);
  });

  test.each([
    ["amends what was merged", "git rm -q new; git commit -q --amend -m Less", ["a"]],
    ["starts another branch from main", "git switch -qc next main; echo 1 > b", ["a", "b", "new"]],
  ])("an agent that %s lands just that", async (_, script, files) => {
    await using bench = await withSession(first);
    await bench.merge("s");
    await bench.run("s", script);
    await bench.merge("s");
    expect([filesIn(bench, "main"), textAt(bench.repo, "a")]).toEqual([files, "0\none\ntwo\n"]);
  });
});

describe("with upstream ahead of the user's branch", () => {
  async function behind() {
    const bench = await createBench();
    bench.sh(`git clone -q . ../upstream; git remote add origin ../upstream; git remote set-url origin '${bench.root}/upstream'
      cd ../upstream; echo 1 > theirs; git add theirs; git commit -qm Theirs`);
    return bench;
  }
  const own = "echo 1 > a; git commit -qam Own";

  test.each([
    ["merges what the user had fetched", "git fetch -q", `${own}; git merge -q --no-edit origin/main`],
    ["pulls", "true", `${own}; git pull -q --no-rebase --no-edit origin main`],
    ["rebases", "true", `${own}; git pull -q --rebase origin main`],
    ["pulls by path, and then works", "true", `git pull -q "$(git remote get-url origin)" main; ${own}`],
    [
      "rebases the user's unpushed commit too",
      "echo 1 > u; git add u; git commit -qm U",
      `${own}; git pull -q --rebase origin main`,
    ],
    [
      "resets to it, past the user's unpushed commit",
      "echo 1 > u; git add u; git commit -qm U",
      `git fetch -q; git reset -q --hard origin/main; ${own}`,
    ],
  ])("an agent that %s has only its own files in the diff and the merge", async (_, theirs, script) => {
    await using bench = await behind();
    bench.sh(theirs);
    await bench.edited("s", script);
    expect(await bench.changed("s")).toEqual(["a"]);
    expect((await bench.merge("s")).files).toEqual(["a"]);
    // Were upstream's commit an ancestor now, this would leave its file out.
    bench.sh("git pull -q --no-rebase --no-edit origin main");
    expect(textAt(bench.repo, "theirs")).toBe("1\n");
  });

  test("the session's commits stay its own once they are on the remote", async () => {
    await using bench = await behind();
    await bench.edited("s", `${own}; git push -q -u origin HEAD:fix; git pull -q --no-rebase`);
    await bench.diff("s");
    bench.sh("git branch backup session/s; cd ../upstream; git switch -q fix; git commit -q --allow-empty -m Review");
    await bench.run("s", "git pull -q --no-rebase");
    await bench.sync("s", { from: "backup" });
    expect((await bench.merge("s")).files).toEqual(["a"]);
  });

  test("the deletion of a file of upstream's waits for the user's pull, and is not lost", async () => {
    await using bench = await behind();
    await bench.edited("s", "git pull -q origin main; rm theirs; echo 1 > a");
    await refused(bench.merge("s"), "conflict", "conflicts with main in theirs.");
    bench.sh("git pull -q origin main");
    expect((await bench.merge("s")).files).toEqual(["a", "theirs"]);
  });

  test("a shallow fetch is refused, with a next step that works", async () => {
    await using bench = await behind();
    bench.sh("cd ../upstream; git commit -q --allow-empty -m More");
    await bench.edited("s", `git fetch -q --depth 1; git reset -q --hard origin/main; ${own}`);
    await refused(bench.merge("s"), "git_failed", "could not be copied");
    bench.sh("git fetch -q");
    expect((await bench.merge("s")).files).toEqual(["a"]);
  });

  test("once the user has pulled, the merge is git's own", async () => {
    await using bench = await behind();
    await bench.edited("s", `${own}; git pull -q --no-rebase --no-edit origin main`);
    bench.sh("git pull -q --ff-only origin main");
    expect(await bench.merge("s")).toMatchObject({ commit: bench.git("rev-parse", "session/s"), warnings: [] });
  });
});

test("an agent that amends the user's commit lands what it changed in it", async () => {
  await using bench = await createBench();
  bench.commit({ b: "keep\ndebug\n" }, "Second");
  await bench.edited("s", "echo keep > b; git commit -qa --amend -m Tidied");
  await bench.merge("s");
  expect([textAt(bench.repo, "b"), subjects(bench)]).toEqual(["keep\n", ["Tidied", "Second", "First"]]);
});

test("a merge does not say that all is merged while the agent has left its branch", async () => {
  await using bench = await withSession("echo 1 > a; git commit -qam One; git switch -q main");
  const { folder } = bench;
  await refused(bench.merge("s"), "refused", "unmerged work in the branch session/s");
  bench.sh("git switch -q session/s", folder);
  expect((await bench.merge("s")).files).toEqual(["a"]);
});

describe("what git is told not to look at", () => {
  const files = { "web/a": "0\n", "web/gone": "0\n", "api/b": "0\n", "api/deep/c": "0\n", top: "0\n" };

  test.each(["", "--sparse-index"])("a sparse checkout %s deletes nothing that it hides", async (flag) => {
    await using bench = await createBench({ files });
    await bench.edited("s", `git sparse-checkout set ${flag} web; echo 1 > web/a; rm web/gone`);
    expect(await bench.changed("s")).toEqual(["web/a", "web/gone"]);
    await bench.commitWork("s");
    bench.commit({ "api/b": "main\n" });
    await bench.sync("s");
    await bench.gc();
    await bench.fork("s", "f");
    await bench.run("f", "echo 2 > web/a; git status");
    expect((await bench.merge("f")).files).toEqual(["web/a", "web/gone"]);
    expect(filesIn(bench, "main")).toEqual(["api/b", "api/deep/c", "top", "web/a"]);
  });

  test("a change that is staged in a hidden part is refused until git has committed it", async () => {
    await using bench = await createBench({ files });
    const folder = await bench.edited("s", "echo 1 > api/b; rm api/deep/c; git add -A; git sparse-checkout set web");
    await refused(bench.merge("s"), "refused", "Changes to api/b, api/deep/c are staged");
    bench.sh(
      "git commit -qm Staged; git sparse-checkout disable; git update-index --skip-worktree top; echo 1 > top",
      folder,
    );
    expect((await bench.merge("s")).files).toEqual(["api/b", "api/deep/c"]);
  });

  test("an archived sparse checkout deletes nothing, though its checkpoint is of store 10 and does not say what is hidden", async () => {
    await using bench = await createBench({ files });
    await bench.edited("s", "git sparse-checkout set web; echo 1 > web/a");
    await bench.archive("s");
    await bench.open(async (runtime) => {
      await using lock = await lockSandbox(runtime, (await findSession(runtime, "s")).sandboxId);
      const now = await lock.checkpoint();
      const [{ tree, state }] = now.checkouts;
      await lock.commit({
        draft: draftOf(now, [{ tree, state: { ...state, git: undefined, skipWorktree: undefined, partial: true } }]),
      });
    });
    expect((await bench.merge("s")).files).toEqual(["web/a"]);
  });

  test("a file that is put where a sparse checkout hid one is work", async () => {
    await using bench = await createBench({ files: { "web/a": "0\n", "api/b": "0\n" } });
    await bench.edited("s", "git sparse-checkout set web; mkdir api; echo 1 > api/b");
    expect((await bench.merge("s")).files).toEqual(["api/b"]);
  });

  test("an edit of a skip-worktree file is left out and named, and a deletion beside one is not", async () => {
    await using bench = await createBench({ files });
    await bench.edited("s", "git update-index --skip-worktree top api/b; echo mine > top; rm -r api");
    const diff = await bench.diff("s");
    expect(diff.files.map(({ path }) => path)).toEqual(["api/deep/c"]);
    expect(diff.leftOut).toEqual([{ path: "top", reason: "marked skip-worktree" }]);
    bench.commit({ top: "main\n" });
    await refused(bench.sync("s"), "conflict", "would overwrite what the session ignores: top");
  });
});

test("diff and merge say which of the session's files are ignored, and by what rule", async () => {
  await using bench = await createBench({ files: { a: "0\n", ".gitignore": "node_modules\nbuild/\n" } });
  await bench.create("s");
  const many = "mkdir -p node_modules/p build; touch node_modules/p/i build/1 build/2 build/3 build/4";
  await bench.run("s", write("src/build/plan.ts", "plan\n"), write("a", "1\n"), many);
  const said =
    "Left out: build/ (ignored by 'build/' in .gitignore:2), src/build/plan.ts (ignored by 'build/' in .gitignore:2).";
  await bench.archive("s");
  for (const command of ["diff", "merge"]) expect((await bench.offshoot(command, "s")).stderr).toContain(said);
});

test("a commit that changes line endings or a mode, and no file in the folder, lands", async () => {
  await using bench = await createBench({ files: { a: "0\n", text: "0\r\n" } });
  bench.git("config", "core.fileMode", "false");
  const script = `echo '* text=auto' > .gitattributes; git add .; git add --renormalize .
    git update-index --chmod=+x a; git commit -qm Tidy`;
  await bench.edited("s", script);
  expect((await bench.merge("s")).files).toEqual([".gitattributes", "a", "text"]);
});
