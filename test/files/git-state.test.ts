// A checkpoint holds the checkout's git state: the index, the stash, its refs and any operation in progress.
import { describe, expect, test } from "vitest";
import { textAt } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { addSubmodule, snapshot, userState } from "./disk.ts";
import { sessionOpening, sharedOpening } from "./openings.ts";

const files = { a: "0\n", u: "0\n" };
const withSession = sessionOpening({ files });
/** Leaves the session's branch and `other` each with a commit that changes `a`. */
const diverge =
  "git switch -qc other; echo other > a; git commit -qam Other; git switch -q -; echo mine > a; git commit -qam Mine";

describe("a run that ends in a rebase conflict, with edits stashed by it, gets them back from an abort", () => {
  const inConflict = sharedOpening({ files }, async (bench) => {
    await bench.create("s");
    await bench.run("s", diverge, "echo edited > u; ! git rebase --autostash other");
  });

  test.each([
    ["after gc", async (bench) => (await bench.gc()) && "s"],
    ["in a fork", async (bench) => (await bench.fork("s", "f")) && "f"],
    [
      "after a rewind and its undo",
      async (bench) => {
        await bench.rewind("s", { at: 1 });
        expect(bench.sh("git status", await bench.path("s"))).toMatch(/On branch session\/s\nnothing to commit/);
        return (await bench.rewind("s", "undo")) && "s";
      },
    ],
  ])("%s", async (_, act) => {
    await using bench = await inConflict();
    const name = await act(bench);
    bench.git("gc", "--quiet", "--prune=now");
    const folder = await bench.path(name);
    expect(bench.sh("git status --porcelain", folder)).toBe("UU a");
    await bench.run(name, "git rebase --abort");
    expect(bench.sh("cat a u; git branch --show-current; git log -1 --format=%s", folder)).toBe(
      `mine\nedited\nsession/${name}\nMine`,
    );
    expect(bench.git("log", "-1", "--format=%s", `session/${name}`)).toBe("Mine");
  });
});

test.each([
  ["merge", "! git merge other", "git commit -qam Done --no-edit"],
  ["cherry-pick", "! git cherry-pick other", "git add a; GIT_EDITOR=true git cherry-pick --continue"],
  ["revert", "echo later > a; git commit -qam Later; ! git revert HEAD~", "git revert --abort"],
  ["bisect", "git commit -q --allow-empty -m Later; git bisect start HEAD main", "git bisect reset"],
])("a %s in progress can be ended in a fork, and again after a rewind", async (_, begin, end) => {
  await using bench = await withSession();
  const at = await bench.run("s", diverge, begin);
  const status = async (name) =>
    bench.sh("git status; git ls-files --stage", await bench.path(name)).replaceAll(`session/${name}`, "own");
  const during = await status("s");
  await bench.run("s", end);
  const after = await status("s");
  expect(after).not.toBe(during);

  await bench.fork("s", "f", { at });
  await bench.rewind("s", { at });
  for (const name of ["f", "s"]) {
    expect(await status(name)).toBe(during);
    await bench.run(name, end);
    expect(await status(name)).toBe(after);
  }
});

test("a fork between a stash and its pop can pop", async () => {
  await using bench = await withSession();
  const at = await bench.run("s", "echo edited > a; echo new > b; git stash -qu");
  await bench.run("s", "git stash pop; git reflog expire --expire=now --all; git gc -q --prune=now");
  const fork = await bench.fork("s", "f", { at });
  expect(bench.sh("cat a; git stash pop -q; cat a b; git stash list", fork)).toBe("0\nedited\nnew");
  expect(bench.git("stash", "list")).toBe("");
});

const lookingAtMain = sharedOpening({ files }, async (bench) => {
  await bench.create("s");
  await bench.run("s", "echo mine > a; git commit -qam Mine", "git switch -q main");
  return { forkFolder: await bench.fork("s", "f") };
});

test.each(["git switch -", "git switch session/f", "git switch session/s"])(
  "a fork made while the agent looks at main has its work after '%s'",
  async (back) => {
    await using bench = await lookingAtMain();
    const fork = bench.forkFolder;
    expect(bench.sh("git branch --show-current; cat a", fork)).toBe("main\n0");
    await bench.run("f", back);
    expect(bench.sh("git log -1 --format=%s; cat a", fork)).toBe("Mine\nmine");
  },
);

test("a rewind takes the agent's other branches, tags, config and sparse patterns away, and an undo puts them back", async () => {
  await using bench = await createBench({ files: { ...files, "web/w": "0\n", "api/x": "0\n" } });
  await bench.create("s");
  const [folder, user] = [await bench.path("s"), userState(bench)];
  const state = () => [
    bench.sh(
      "git for-each-ref refs/heads refs/tags; git config my.key || true; git ls-files -t; git status -s",
      folder,
    ),
    snapshot(folder),
  ];
  const before = state();
  await bench.run(
    "s",
    diverge,
    "git tag v1 other; git config my.key value; git sparse-checkout set web; git pack-refs --all",
  );
  const after = state();
  await bench.rewind("s", { at: 1 });
  expect(state()).toEqual(before);
  await bench.rewind("s", "undo");
  expect(state()).toEqual(after);
  expect(userState(bench)).toEqual(user);
});

describe("a repository inside the folder", () => {
  const stateOf = (bench, folder, inner) =>
    bench.sh(
      `cd ${inner}; git fsck --connectivity-only --no-dangling; git branch -v; git stash list; git status -s; cat l`,
      folder,
    );
  const work = "git switch -qc side; echo 1 > l; git commit -qam Side; echo 2 > l; git stash -q; echo 3 > l; git add l";
  const spoil = "git reset -q --hard; git stash drop; git switch -q --detach HEAD~; git branch -D side";

  test.each([
    ["that the agent made", "inner", "git init -q inner; cd inner; echo 0 > l; git add l; git commit -qm In"],
    [
      "that is ignored",
      "ignored/inner",
      "git init -q ignored/inner; cd ignored/inner; echo 0 > l; git add l; git commit -qm In",
    ],
    ["that is a submodule", "lib", "cd lib"],
    ["that is a submodule which the agent initialised", "lib", "git submodule update --init -q; cd lib"],
  ])("%s has its branches, stash and index in a fork, after a rewind and after gc", async (kind, inner, enter) => {
    await using bench = await createBench({ files: { ...files, ".gitignore": "ignored\n" } });
    if (inner === "lib") addSubmodule(bench);
    if (kind.includes("initialised")) bench.sh("git submodule deinit -q lib; rm -rf .git/modules");
    await bench.create("s");
    const at = await bench.run("s", `${enter}; ${work}`);
    const folder = await bench.path("s");
    const before = stateOf(bench, folder, inner);
    await bench.run("s", `cd ${inner}; ${spoil}`);
    const after = stateOf(bench, folder, inner);

    const fork = await bench.fork("s", "f", { at });
    expect(stateOf(bench, fork, inner)).toBe(before);
    await bench.run("f", `cd ${inner}; git commit -qm Fork; git branch only-here`);
    expect(stateOf(bench, folder, inner)).toBe(after);
    const inFork = stateOf(bench, fork, inner);

    await bench.rewind("s", { at });
    expect(stateOf(bench, folder, inner)).toBe(before);
    await bench.remove("s", { force: true });
    await bench.gc();
    expect(stateOf(bench, await bench.path("f"), inner)).toBe(inFork);
  });

  test("goes with a rewind to before it was made, and comes back with the undo", async () => {
    await using bench = await withSession();
    await bench.run("s", `git init -q inner; cd inner; echo 0 > l; git add l; git commit -qm In; ${work}`);
    const folder = await bench.path("s");
    const before = stateOf(bench, folder, "inner");
    await bench.rewind("s", { at: 1 });
    expect([snapshot(folder), textAt(folder, "inner/.git/HEAD")]).toEqual([snapshot(bench.repo), undefined]);
    await bench.rewind("s", "undo");
    expect(stateOf(bench, folder, "inner")).toBe(before);
  });
});

test("a fork has the branches that are named like git's temporary files, in a nested repository too", async () => {
  await using bench = await createBench({ files });
  const names = ["old.1.tmp", "tmp_fix", "tmp_ideas/one"];
  const branch = names.map((name) => `git branch ${name}`).join("; ");
  await bench.create("s");
  await bench.run("s", branch, `git init -q inner; cd inner; git commit -q --allow-empty -m First; ${branch}`);
  const fork = await bench.fork("s", "f");
  for (const folder of [fork, `${fork}/inner`])
    expect(bench.sh("git branch --format='%(refname:short)' | grep tmp", folder).split("\n")).toEqual(names);
});

test.each([
  ["rebase", "! git rebase other", "git add a; GIT_EDITOR=true git rebase --continue"],
  [
    "bisect",
    "for n in 1 2; do git commit -q --allow-empty -m $n; done; git bisect start HEAD main",
    "git bisect reset",
  ],
  ["visit to another branch", "git switch -q other", "git switch -q -"],
])("a %s ends on the session's branch, though that was renamed meanwhile", async (_, begin, end) => {
  await using bench = await withSession();
  await bench.run("s", diverge, begin);
  await bench.rename("s", "t");
  await bench.run("t", end);
  expect(bench.sh("git branch --show-current", await bench.path("t"))).toBe("session/t");
});

test("rm refuses over a branch that an undo brought back while the folder was freed", async () => {
  await using bench = await withSession();
  await bench.run("s", "git switch -qc side; echo 1 > a; git commit -qam Side; git switch -q -");
  await bench.rewind("s", { at: 1 });
  await bench.gc();
  await bench.rewind("s", "undo");
  await refused(bench.remove("s", {}), "refused", "the branch side");
});

test.each([
  ["loose", "true"],
  ["packed", "git pack-refs --all"],
])("a rewind leaves the %s branch of a worktree that it leaves", async (_, pack) => {
  await using bench = await withSession();
  await bench.run("s", `git worktree add -q aside -b try/it; cd aside; echo 1 > a; git commit -qam Aside; ${pack}`);
  expect(await bench.rewind("s", { at: 1 })).toMatchObject({ skipped: ["aside"] });
  expect(bench.sh("cd aside; git status --porcelain; git log -1 --format=%s", await bench.path("s"))).toBe("Aside");
});
