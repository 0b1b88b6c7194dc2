import { describe, expect, test } from "vitest";
import { lockSandbox } from "../../src/sandbox/acquire.ts";
import { save } from "../../src/sandbox/checkpoints/capture/capture.ts";
import { unmergedIn } from "../../src/sandbox/merging/unmerged.ts";
import { findSession } from "../../src/sessions/find.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { createBench } from "./bench.ts";
import { withSession } from "./openings.ts";

const listOf = (bench, name) =>
  bench.open(async (runtime) => {
    await using lock = await lockSandbox(runtime, (await findSession(runtime, name)).sandboxId);
    const checkpoint = await save(lock);
    return (await unmergedIn(lock.sandbox, checkpoint)).map(({ kind, name }) => `${kind}: ${name}`).sort();
  });

const commit = (text) => `echo ${text} > a; git add a; git commit -qm ${text}`;

describe("the list of unmerged work", () => {
  test("has what lies on any ref, in any repository, with or without a folder, and in a fork that has none yet", async () => {
    await using bench = await createBench({ files: { a: "0\n", ".gitignore": "repos\n" } });
    const sideWork = `git switch -qc side; ${commit("side")}; git switch -q -; echo stashed > a; git stash -q`;
    await bench.edited(
      "s",
      `${sideWork}
      git switch -q --detach; ${commit("tagged")}; git tag -am Tag v1; git switch -q --detach main
      ${commit("left")}; git switch -q session/s 2>/dev/null; git notes add -m Note
      ${commit("own")}; git checkout -q main; git pack-refs --all
      echo staged > a; git add a; echo 0 > a; echo new > b
      git init -q -b main inner; (cd inner; ${commit("in")}; ${sideWork})
      git clone -q . repos/a/b/clone; (cd repos/a/b/clone; ${commit("ignored")})`,
    );
    const all = [
      "change: b",
      "change: inner/a",
      "commits: the branch main in inner",
      "commits: the branch main in repos/a/b/clone",
      "commits: the branch session/s",
      "commits: the branch side",
      "commits: the branch side in inner",
      expect.stringMatching(/^commits: the commit \w{7} from a detached HEAD$/),
      "commits: the ref refs/notes/commits",
      "commits: the tag v1",
      "staged: the staged version of a",
      "stash: a stash",
      "stash: a stash in inner",
    ];
    expect(await listOf(bench, "s")).toEqual(all);
    await bench.archive("s");
    expect(await listOf(bench, "s")).toEqual(all);
    await bench.open(async (runtime) => {
      await forkSession(runtime, await findSession(runtime, "s"), { name: "f" });
    });
    expect(await listOf(bench, "f")).toEqual(all);
  });

  test.each([
    [
      "a commit whose files were put back",
      `${commit("one")}; git restore -SW --source main a`,
      ["commits: the branch session/s"],
    ],
    [
      "a rebase's autostash",
      `${commit("one")}; echo dirty > a; GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi --autostash main`,
      ["commits: the branch session/s", "stash: an autostash"],
    ],
    [
      "a worktree in the folder, and its commits",
      `git worktree add -q --detach tree; cd tree; ${commit("one")}`,
      ["commits: the detached HEAD of the worktree tree", "worktree: tree"],
    ],
    [
      "the commits of a repository that took the place of .git",
      `rm .git; git init -q -b new; git commit -qm One --allow-empty`,
      [expect.stringMatching(/^commits: the branch new in \/.*\/replaced-git-\d+$/)],
    ],
  ])("has %s", async (_, script, expected) => {
    await using bench = await withSession(script);
    expect(await listOf(bench, "s")).toEqual(expected);
  });

  test("has a submodule's edits, branches and stash, and not what the user's copy has", async () => {
    await using bench = await createBench();
    bench.sh(`git init -q ../lib; (cd ../lib; ${commit("lib")})
      git -c protocol.file.allow=always submodule add -q ../lib lib; git commit -qm Lib`);
    const folder = await bench.edited("s", "true");
    expect(await listOf(bench, "s")).toEqual([]);
    bench.sh(
      `cd lib; git switch -qc side; ${commit("side")}; git switch -q --detach HEAD~; echo 1 > a; git stash -q; echo 2 > b`,
      folder,
    );
    expect(await listOf(bench, "s")).toEqual(
      expect.arrayContaining(["commits: the branch side in lib", "stash: a stash in lib", "submodule: lib/b"]),
    );
  });

  test("has a branch that the agent has left, once the user has thrown its merge away", async () => {
    await using bench = await withSession(commit("own"));
    const { folder } = bench;
    await bench.merge("s", { squash: true, message: "Squashed" });
    bench.sh("git switch -q main", folder);
    expect(await listOf(bench, "s")).toEqual([]);
    bench.git("reset", "--hard", "HEAD~");
    expect(await listOf(bench, "s")).toEqual(["commits: the branch session/s"]);
  });

  test("is empty where all has landed or was only fetched", async () => {
    await using bench = await createBench({ files: { a: "0\n", ".gitignore": "clone\n" } });
    bench.sh(`git switch -q --detach; ${commit("old")}; git tag old; git switch -q main`);
    const clones = "git clone -q . clone/a; git clone -q . clone/b; git -C clone/b checkout -q old";
    const folder = await bench.edited("s", `${clones}; git switch -qc side; ${commit("one")}; git tag v1`);
    await bench.merge("s", { squash: true });
    bench.sh("git switch -qc second main; echo 2 > b; git add b; git commit -qm Two", folder);
    await bench.merge("s", { squash: true });
    bench.sh("git switch -q --detach", folder);
    expect(await listOf(bench, "s")).toEqual([]);
  });
});
