import { describe, expect, test } from "vitest";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { addSubmodule, snapshot, userState } from "./disk.ts";
import { withSession } from "./openings.ts";

test("a rewind to the first prompt keeps what git converted, submodules and local files", async () => {
  const files = { a: "0\n", b: "0\n", ".gitignore": ".env\n", ".worktreeinclude": ".env\n" };
  await using bench = await createBench({ files });
  addSubmodule(bench);
  bench.sh("git config core.autocrlf true; echo secret > .env");
  await bench.create("s");
  await bench.run("s", "true");
  const folder = await bench.path("s");
  const start = snapshot(folder);
  await bench.run("s", "echo 1 > a; echo 1 > lib/l; echo 1 > .env");

  expect(await bench.rewind("s", { before: 1 })).toMatchObject({ changed: ["a", "lib/l"], changedLocal: [".env"] });
  expect(snapshot(folder)).toEqual(start);
});

test("ignored files are rewound to their earlier bytes, whether a tool or a command wrote them", async () => {
  await using bench = await createBench({ files: { ".gitignore": "*.local\n" } });
  await bench.create("s");
  const start = await bench.run("s", "echo old > a.local; echo old > b.local");
  await bench.run("s", write("a.local", "new\n"), write("c.local", "new\n"), "echo new > b.local");
  const folder = await bench.path("s");
  const names = ["a.local", "b.local", "c.local"];
  const all = () => names.map((name) => textAt(folder, name));
  expect(await bench.changed("s")).toEqual([]);

  expect(await bench.rewind("s", { at: start })).toMatchObject({ changed: [], changedLocal: names, skipped: [] });
  expect(all()).toEqual(["old\n", "old\n", undefined]);
  await bench.rewind("s", "undo");
  expect(all()).toEqual(["new\n", "new\n", "new\n"]);
});

test("a file that was tracked then and is ignored now is rewound, and only an undo has its ignored content", async () => {
  await using bench = await createBench({ files: { settings: "public\n" } });
  await bench.create("s");
  const start = await bench.run("s", "echo 1 > work");
  await bench.run("s", "git rm -q --cached settings; echo settings > .gitignore; echo secret > settings");
  const folder = await bench.path("s");
  expect((await bench.rewind("s", { at: start })).skipped).toEqual([]);
  expect(bench.sh("cat settings; git status --porcelain", folder)).toBe("public\n?? work");
  expect((await bench.merge("s")).files).toEqual(["work"]);

  await bench.rewind("s", "undo");
  expect([textAt(folder, "settings"), textAt(bench.repo, "settings")]).toEqual(["secret\n", "public\n"]);
  expect(JSON.stringify(await bench.diff("s"))).not.toContain("secret");
});

test("a file that is too large to store is left as it is, and named", async () => {
  await using bench = await createBench();
  bench.limitFiles("50MiB");
  await bench.create("s");
  await bench.run("s", "mkdir new; echo small > new/big", "dd if=/dev/null of=new/big bs=1048576 seek=60; mkfifo pipe");
  expect((await bench.rewind("s", { at: 1 })).skipped).toEqual(["new/big", "pipe"]);
  expect(bench.sh("wc -c < new/big", await bench.path("s")).trim()).toBe(String(60 * 1048576));
});

test("a tracked file that is too large to store comes back from git, and is in forks", async () => {
  await using bench = await createBench();
  bench.limitFiles("50MiB");
  bench.sh("dd if=/dev/null of=big bs=1048576 seek=51; git add big; git commit -qm Big");
  await bench.create("s");
  await bench.run("s", "rm big");
  expect(await bench.rewind("s", { at: 1 })).toMatchObject({ changed: ["big"], skipped: [] });
  for (const folder of [await bench.path("s"), await bench.fork("s", "f")]) {
    expect(snapshot(folder)).toEqual(snapshot(bench.repo));
  }
});

test("a session that was rewound without its folder gets one again", async () => {
  await using bench = await withSession();
  const start = await bench.run("s", "echo 1 > a");
  await bench.run("s", "echo 2 > a; mkdir new; echo small > new/x", "rm new/x; mkfifo new/x");
  await bench.archive("s", { force: true });
  await bench.rewind("s", { at: start });
  expect(textAt(await bench.path("s"), "a")).toBe("1\n");
});

test.each([
  ["the lock of a git that was killed", 'touch "$(git rev-parse --git-dir)/index.lock"'],
  ["a branch whose name is in the way of the earlier one", "git branch -m idea idea/two"],
  ["a rebase that is half done", "git commit -qam Two; git rebase --exec false HEAD~ || true"],
])("a rewind gets past %s", async (_, script) => {
  await using bench = await withSession();
  const start = await bench.run("s", "git checkout -qb idea; echo 1 > a; git commit -qam One");
  await bench.run("s", `echo 2 > a; ${script}`);
  await bench.rewind("s", { at: start });
  expect(bench.sh("cat a; git log -1 --format=%s; git status --porcelain", await bench.path("s"))).toBe("1\nOne");
});

test("links in a checkout's git directory do not lead a rewind to files outside it", async () => {
  await using bench = await createBench({ files: { "kept/yarn.lock": "1\n" } });
  const before = snapshot(bench.repo);
  await bench.create("s");
  const link = (name) => `ln -s '${bench.repo}/kept' ${name}`;
  await bench.run("s", `cd "$(git rev-parse --git-dir)"; rm -r info; ${link("info")}; ${link("refs/more")}`);
  await bench.rewind("s", { at: 1 });
  expect(snapshot(bench.repo)).toEqual(before);
});

test("a nested repository that a rewind takes away comes back with its branches", async () => {
  await using bench = await withSession();
  await bench.run("s", "git init -q inner; cd inner; echo 1 > i; git add i; git commit -qm Inner; git branch side");
  const folder = await bench.path("s");
  await bench.rewind("s", { at: 1 });
  expect(bench.sh("ls", folder)).toBe("a");
  await bench.rewind("s", "undo");
  expect(bench.sh("cd inner; git branch; git status --porcelain", folder)).toBe("* main\n  side");
});

test("the lock of a git that was killed in a nested repository stops neither a rewind nor a new folder", async () => {
  await using bench = await withSession();
  const start = await bench.run("s", "git init -q inner; git -C inner commit -qm One --allow-empty");
  await bench.run("s", "git -C inner commit -qm Two --allow-empty; touch inner/.git/index.lock");
  const folder = await bench.path("s");
  await bench.rewind("s", { at: start });
  bench.sh("touch inner/.git/index.lock", folder);
  await bench.archive("s");
  expect(bench.sh("git -C inner log --format=%s", await bench.path("s"))).toBe("One");
});

test("a rewind warns that merged work stays merged, and there is no undo before one", async () => {
  await using bench = await withSession();
  await bench.run("s", "echo 1 > a");
  await bench.merge("s");
  await refused(bench.rewind("s", "undo"), "refused", "nothing to undo");
  await refused(bench.rewind("s", { at: 99 }), "not_found", "no entry or label '99'");
  expect((await bench.rewind("s", { at: 1 })).warnings.join()).toMatch(/stays merged.*1 command ran/);
  expect(textAt(bench.repo, "a")).toBe("1\n");
});

describe("in the user's own folder", () => {
  test("a rewind moves neither HEAD nor the index", async () => {
    await using bench = await createBench({ files: { a: "0\n", u: "0\n" } });
    bench.sh("echo staged > u; git add u; echo unstaged > u; echo mine > untracked");
    const start = snapshot(bench.repo);
    await bench.create("s", { here: true });
    await bench.run("s", "echo 1 > a; rm untracked; echo 1 > new");
    expect(await bench.changed("s")).toEqual(["a", "new", "untracked"]);
    bench.sh("git commit -qm Mine a; git add new");
    const before = userState(bench);

    expect((await bench.rewind("s", { at: 1 })).warnings.join()).toContain("HEAD and the index have not moved");
    expect(userState(bench)).toEqual({ ...before, files: start });
    await bench.rewind("s", "undo");
    expect(userState(bench)).toEqual(before);
    await refused(bench.merge("s"), "bad_input", "has no branch");
  });

  test("with no git, a session is rewound, forked and removed, and leaves nothing of ours there", async () => {
    await using bench = await createBench({ git: false, files: { a: "0\n", ".gitignore": "cache\n" } });
    const start = snapshot(bench.repo);
    await bench.create("s", { here: true });
    await bench.run("s", "echo 1 > a; mkdir d; echo 1 > d/x");
    writeFiles(bench.repo, { cache: "kept" });
    expect(snapshot(await bench.fork("s", "f"))).toEqual(snapshot(bench.repo));

    await bench.rewind("s", { at: 1 });
    expect((await bench.archive("s")).freed).toBe(false);
    await bench.remove("s");
    await bench.gc();
    expect(snapshot(bench.repo)).toEqual({ ...start, cache: "file 644 kept" });
    expect(bench.sh("ls -A")).not.toMatch(/^\.git$/m);
    await refused(bench.remove("f"), "refused", "unmerged work");
  });

  test("a submodule's files count as nobody's work until they are edited", async () => {
    await using bench = await createBench();
    addSubmodule(bench);
    await bench.create("s", { here: true });
    expect([await bench.changed("s"), bench.notices]).toEqual([[], []]);
    await bench.run("s", "echo 1 > lib/l");
    await bench.changed("s");
    expect((await bench.diff("s")).leftOut).toEqual([{ path: "lib/l", reason: "belongs to a submodule" }]);
    await bench.rewind("s", { at: 1 });
    expect(bench.git("status", "--porcelain")).toBe("");
  });

  test("a fork gets a branch, and merges back over what it brought", async () => {
    await using bench = await createBench();
    await bench.create("s", { here: true });
    await bench.run("s", "echo 1 > a");
    bench.sh("echo 2 >> a", await bench.fork("s", "f"));
    await bench.merge("f");
    expect([textAt(bench.repo, "a"), bench.git("status", "--porcelain")]).toEqual(["1\n2\n", ""]);
  });
});

test("a dry run also lists empty folders and nested repositories", async () => {
  await using world = await createWorld();
  await world.begin("s", "go", bash("mkdir -p e/f full; touch full/x; git init -q n"));
  expect((await world.json("rewind", "s", "--to", 1, "--dry-run")).changed).toEqual(["full/x", "e/f/", "n/.git/"]);
});
