// In the user's own folder a rewind takes back only what the session did, and their git is only ever read.
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { refused } from "./bench.ts";
import { snapshot, timesIn, userState } from "./disk.ts";
import { sharedOpening } from "./openings.ts";

const files = { a: "0\n", u: "0\n", ".gitignore": ".env*\nnode_modules\n" };
const here = sharedOpening({ files }, async (bench) => {
  writeFiles(bench.repo, { ".env": "KEY=1\n", "node_modules/p/i.js": "0\n", draft: "mine\n" });
  await bench.create("s", { here: true });
});

describe("local files", () => {
  test("that a command deleted come back with their times, and nothing is asked", async () => {
    await using bench = await here();
    const [before, times] = [snapshot(bench.repo), timesIn(bench.repo)];
    await bench.run("s", "git clean -xfd");
    expect(await bench.rewind("s", { at: 1 })).toMatchObject({
      changed: ["draft"],
      changedLocal: [".env", "node_modules"],
    });
    expect(snapshot(bench.repo)).toEqual(before);
    expect(timesIn(bench.repo)[".env"]).toBe(times[".env"]);
  });

  test("that a command renamed come back, once the user agrees to lose the new name", async () => {
    await using bench = await here();
    const before = snapshot(bench.repo);
    await bench.run("s", "mv .env .env.bak");
    const after = snapshot(bench.repo);
    await refused(bench.rewind("s", { at: 1 }), "refused", "delete ignored files in your own folder: .env.bak");
    const { overwrites } = await bench.rewind("s", { at: 1 }, { dryRun: true });
    expect([overwrites, snapshot(bench.repo)]).toEqual([[".env.bak"], after]);

    await bench.rewind("s", { at: 1 }, { confirmed: overwrites });
    expect(snapshot(bench.repo)).toEqual(before);
    await bench.rewind("s", "undo", { force: true });
    expect(snapshot(bench.repo)).toEqual(after);
  });

  test("come back although a command has since tagged their folder as a cache", async () => {
    await using bench = await here();
    const before = snapshot(bench.repo);
    const tag = "echo Signature: 8a477f597d28d172789f06886806bc55 > node_modules/CACHEDIR.TAG";
    await bench.run("s", `${tag}; echo 1 > node_modules/p/i.js`);
    await bench.rewind("s", { at: 1 });
    expect(snapshot(bench.repo)).toEqual(before);
  });

  test("that the user added inside a folder which the session changed stay, even if it is forced", async () => {
    await using bench = await here();
    await bench.run("s", "echo 1 > node_modules/p/i.js; mkdir node_modules/q; echo 1 > node_modules/q/i.js");
    writeFiles(bench.repo, { "node_modules/q/mine.js": "mine\n", ".env": "KEY=2\n" });
    await bench.rewind("s", { at: 1 }, { force: true });
    expect(bench.sh("cat .env node_modules/*/*")).toBe("KEY=2\n0\nmine");
  });
});

describe("a file of the user's that is no longer ignored", () => {
  test.each(["git add -f .env", ": > .gitignore"])("stays, after their own '%s'", async (script) => {
    await using bench = await here();
    await bench.run("s", "echo 1 > a");
    bench.sh(`${script}; echo KEY=2 > .env`);
    await bench.rewind("s", { at: 1 });
    expect(bench.sh("cat a .env node_modules/p/i.js")).toBe("0\nKEY=2\n0");
  });

  test("stays, after the write tool took its rule away", async () => {
    await using bench = await here();
    const before = snapshot(bench.repo);
    await bench.run("s", write(".gitignore", "dist\n"), "true");
    await bench.rewind("s", { at: 1 });
    expect(snapshot(bench.repo)).toEqual(before);
  });
});

describe("a nested repository", () => {
  const init = (folder) => `cd ${folder}; git init -q; git add .; git commit -qm One`;

  test("in an ignored folder keeps its commits, on which the user may have built", async () => {
    await using bench = await here();
    bench.sh(init("node_modules/p"));
    const at = await bench.run("s", "true");
    await bench.run("s", "cd node_modules/p; echo 2 > i.js; git commit -qam Two");
    bench.sh("git -C node_modules/p branch keep");
    const { warnings } = await bench.rewind("s", { at }, { force: true });
    expect(warnings.join()).toContain("stay as they are: node_modules/p/.git.");
    expect(bench.sh("cd node_modules/p; git fsck; git log --format=%s keep; cat i.js")).toBe("Two\nOne\n0");
  });

  test("that the session began to ignore keeps its git directory", async () => {
    await using bench = await here();
    bench.sh(`mkdir lib; echo 0 > lib/i.js; ${init("lib")}`);
    const at = await bench.run("s", "true");
    await bench.run("s", "echo lib >> .gitignore");
    await bench.rewind("s", { at }, { force: true });
    expect(bench.sh("cd lib; git log --format=%s; cat i.js")).toBe("One\n0");
  });

  test("that the session made in an ignored folder goes, and an undo brings it back", async () => {
    await using bench = await here();
    await bench.run("s", init("node_modules/p"));
    await bench.rewind("s", { at: 1 }, { force: true });
    expect(bench.sh("ls -A node_modules/p")).toBe("i.js");
    await bench.rewind("s", "undo");
    expect(bench.sh("git -C node_modules/p log --format=%s")).toBe("One");
  });
});

test("what the user built in a cache after a crash stays", async () => {
  await using bench = await here();
  bench.provider.reply(bash("touch begun; sleep 60"));
  const crashed = bench.start("run", "--session", "s", "Go");
  await until(() => existsSync(join(bench.repo, "begun")));
  crashed.kill("SIGKILL");
  await crashed.done;
  writeFiles(bench.repo, { "node_modules/.cache/mine": "built\n" });
  await bench.rewind("s", { at: 1 }, { force: true });
  expect(textAt(bench.repo, "node_modules/.cache/mine")).toBe("built\n");
});

test("what the user and a second session wrote after the run stays, through a rewind and its undo", async () => {
  await using bench = await here();
  await bench.run("s", "echo 1 > a");
  writeFiles(bench.repo, { "thesis.md": "mine\n" });
  await bench.create("second", { here: true });
  await bench.run("second", "echo 1 > b");

  const { changed, warnings } = await bench.rewind("s", { at: 1 });
  expect([changed, warnings]).toEqual([["a"], expect.arrayContaining([expect.stringContaining("kept: b, thesis.md")])]);
  expect(bench.sh("cat a b thesis.md")).toBe("0\n1\nmine");
  writeFiles(bench.repo, { "thesis.md": "longer\n" });
  await bench.rewind("s", "undo");
  expect(bench.sh("cat a b thesis.md")).toBe("1\n1\nlonger");
});

test("an edit between two runs stays, and a path that both changed is refused unless forced, which can be undone", async () => {
  await using bench = await here();
  await bench.run("s", "echo 1 > a");
  writeFiles(bench.repo, { u: "mine\n" });
  await bench.run("s", "echo 2 > a");
  writeFiles(bench.repo, { a: "mine\n" });
  await refused(bench.rewind("s", { at: 1 }), "conflict", "Changed both by s and outside it: a.");
  expect(bench.sh("cat a u")).toBe("mine\nmine");
  await bench.rewind("s", { at: 1 }, { force: true });
  expect(bench.sh("cat a u")).toBe("0\nmine");
  await bench.rewind("s", "undo");
  expect(bench.sh("cat a u")).toBe("mine\nmine");
});

test("on another branch a rewind is refused, even if it is forced", async () => {
  await using bench = await here();
  bench.git("branch", "release");
  await bench.run("s", "echo 1 > a");
  bench.git("switch", "--quiet", "release");
  const before = userState(bench);
  for (const force of [false, true])
    await refused(
      bench.rewind("s", { at: 1 }, { force }),
      "refused",
      "on the branch release, and was on the branch main",
    );
  expect(userState(bench)).toEqual(before);
  bench.git("switch", "--quiet", "main");
  expect((await bench.rewind("s", { at: 1 })).changed).toEqual(["a"]);
});

test("a rewind leaves the stash, the commit and the index that the user has made since", async () => {
  await using bench = await here();
  await bench.run("s", "echo 1 > a");
  bench.sh("echo stashed > u; git stash push -q u; echo 1 > c; git add c; git commit -qm Mine; git add draft");
  const before = userState(bench);
  await bench.rewind("s", { at: 1 });
  expect(userState(bench)).toEqual({ ...before, files: { ...before.files, a: "file 644 0\n" } });
  await bench.rewind("s", "undo");
  expect(userState(bench)).toEqual(before);
});

describe("a fork", () => {
  test("has the user's local files and index of that moment, and neither their stash nor a way to their folder", async () => {
    await using bench = await here();
    bench.sh("echo stashed > u; git stash -q; echo staged > a; git add a; echo unstaged > a; pwd > node_modules/path");
    const at = await bench.run("s", "echo KEY=2 > .env");
    await bench.run("s", "git reset -q --hard; rm .env");
    const before = userState(bench);

    const fork = await bench.fork("s", "f", { at });
    expect(bench.sh("git show :a; cat a .env node_modules/path; git stash list", fork)).toBe(
      `staged\nunstaged\nKEY=2\n${fork}`,
    );
    expect(userState(bench)).toEqual(before);
  });

  test("can finish the rebase that the user's folder was in, on its own branch", async () => {
    await using bench = await here();
    bench.sh("git switch -qc topic; echo topic > a; git commit -qam Topic; git switch -q main");
    bench.sh("echo main > a; git commit -qam Main; git switch -q topic");
    const at = await bench.run("s", "! git rebase main");
    bench.git("rebase", "--abort");
    const before = userState(bench);

    const fork = await bench.fork("s", "f", { at });
    expect(bench.sh("git status --porcelain a", fork)).toBe("UU a");
    await bench.run("f", "echo both > a; git add a; GIT_EDITOR=true git rebase --continue");
    expect(bench.sh("git branch --show-current; git log --format=%s", fork)).toBe("session/f\nTopic\nMain\nFirst");
    expect(userState(bench)).toEqual(before);
  });

  test("has the files of that moment after the user's git has pruned what was only staged", async () => {
    await using bench = await here();
    const at = await bench.run("s", "echo staged > a; git add a; echo unstaged > a");
    bench.sh("git reset -q --hard; git gc -q --prune=now");
    renameSync(join(bench.repo, ".env"), join(bench.root, "moved"));
    const fork = await bench.fork("s", "f", { at });
    expect([textAt(fork, "a"), textAt(fork, ".env")]).toEqual(["unstaged\n", "KEY=1\n"]);
    await bench.run("f", "git diff; git diff --cached; git commit -qam Work");
  });
});

test("the user's later files that a call deleted or reverted come back, though the entry is from before them", async () => {
  await using bench = await here();
  const start = await bench.run("s", "echo 1 > a");
  writeFiles(bench.repo, {
    "notes/thesis": "mine\n",
    u: "edited\n",
    ".env.local": "B=2\n",
    "node_modules/q/i.js": "1\n",
  });
  const before = snapshot(bench.repo);
  await bench.run("s", "rm -r notes .env.local node_modules/q; git checkout -q u; echo 2 > a");
  const after = snapshot(bench.repo);

  expect((await bench.rewind("s", { at: start })).warnings.join()).toContain("Your later versions of these come back");
  expect(snapshot(bench.repo)).toEqual(before);
  await bench.rewind("s", "undo", { force: true });
  expect(snapshot(bench.repo)).toEqual(after);
});

test("an edit that a forced rewind took back does not return with the next rewind", async () => {
  await using bench = await here();
  const [first, second] = [await bench.run("s", "echo 1 > other"), await bench.run("s", "echo 2 > other")];
  await bench.run("s", "echo 1 > a");
  writeFiles(bench.repo, { a: "mine\n" });
  await bench.rewind("s", { at: second }, { force: true });
  await bench.rewind("s", { at: first });
  expect([textAt(bench.repo, "a"), textAt(bench.repo, "other")]).toEqual(["0\n", "1\n"]);
});
