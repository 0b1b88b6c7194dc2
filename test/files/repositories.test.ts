import { existsSync, readlinkSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { textAt, writeFiles } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { addSubmodule, snapshot, userState } from "./disk.ts";

const clone = (flags) => `git -C repo config uploadpack.allowFilter true; git clone -q ${flags} "file://$PWD/repo"`;

test.each([
  ["a shallow clone", "work", `${clone("--depth 1")} work`],
  ["a partial clone", "work", `${clone("--filter=blob:none")} work`],
  ["a sparse, partial clone", "work", `${clone("--filter=blob:none --sparse")} work`],
  ["a linked work tree", "work", "git -C repo worktree add -q -b topic ../work"],
  [
    "a work tree of a bare repository",
    "work",
    `${clone("--bare")} bare.git; git -C bare.git worktree add -q ../work main`,
  ],
  ["a repository whose git directory lies apart", "work", `${clone("--separate-git-dir apart")} work`],
  ["a submodule", "outer/work", 'git init -q outer; git -C outer submodule -q add "$PWD/repo" work'],
  ["a path with spaces, quotes and accents", 'my "wörk": 日本', `${clone("")} 'my "wörk": 日本'`],
  [
    "a SHA-256 repository",
    "work",
    "git init -q --object-format=sha256 work; cp -R repo/* work; cd work; git add .; git commit -qm First",
  ],
])("in %s a session commits, forks, rewinds, syncs and merges", async (_, folder, script) => {
  await using bench = await createBench({ files: { a: "old\n", "d/x": "x\n" } });
  bench.commit({ a: "0\n" });
  bench.sh(script, bench.root);
  bench.repo = join(bench.root, folder);

  await bench.create("s");
  const first = await bench.run("s", "cat d/x; echo 1 > a; git commit -qam One; git log -p > /dev/null; echo 1 > b");
  const files = snapshot(await bench.path("s"));
  await bench.run("s", "echo 2 > a; git commit -qam Two");
  await bench.rewind("s", { at: first });
  expect(snapshot(await bench.fork("s", "f"))).toEqual(files);

  bench.commit({ c: "1\n" });
  await bench.sync("f");
  expect((await bench.merge("f")).files).toEqual(["a", "b"]);
  expect(bench.sh("cat a b c; git status --porcelain; git fsck --no-dangling")).toBe("1\n1\n1");
  await bench.remove("f");
});

test("submodules keep their history in a session and its forks after the repository has moved", async () => {
  await using bench = await createBench();
  addSubmodule(bench);
  await bench.edited("s", "true");
  renameSync(bench.repo, join(bench.root, "moved"));
  bench.repo = join(bench.root, "moved");
  for (const folder of [await bench.path("s"), await bench.fork("s", "f")]) {
    expect(bench.sh("git -C lib log --format=%s; git status --porcelain", folder)).toBe("Library");
  }
});

test("a copy of a repository does not take the original's sessions", async () => {
  await using bench = await createBench();
  await bench.create("s");
  bench.sh("cp -R repo copy", bench.root);
  bench.repo = join(bench.root, "copy");
  expect(await bench.names()).toEqual([]);
});

test("sessions and forks that are made at once each get their own files", async () => {
  await using bench = await createBench();
  const files = snapshot(await bench.edited("s", "echo 1 > a"));
  const folders = await Promise.all([
    ...["f", "g"].map((name) => bench.fork("s", name)),
    ...["t", "u"].map((name) => bench.edited(name, "echo 1 > a")),
  ]);
  expect(folders.map((folder) => snapshot(folder))).toEqual([files, files, files, files]);
  expect(new Set(folders).size).toBe(4);
});

describe("a new session", () => {
  test("starts from the base that is named, and lands there", async () => {
    await using bench = await createBench();
    bench.sh("git switch -qc release; echo r > r; git add r; git commit -qm Release; git switch -q main");
    await bench.edited("s", "cp r copy", { base: "release" });
    expect(await bench.merge("s")).toMatchObject({ into: "release", files: ["copy"] });
    await refused(bench.create("t", { base: "nothing" }), "not_found", "no branch or commit");
  });

  test("brings uncommitted work along exactly if asked, and says that it was left out if not", async () => {
    await using bench = await createBench({ files: { a: "0\n", "gone/x": "x", swap: "s", tool: "t" } });
    bench.sh(
      "git tag v1; echo 1 > a; git add a; echo 2 > a; rm -r gone swap; mkdir swap; echo 1 > swap/in; chmod +x tool",
    );
    const before = userState(bench);
    const folder = await bench.edited("s", "true", { withChanges: true });
    expect([snapshot(folder), userState(bench)]).toEqual([before.files, before]);
    expect(bench.sh("git describe --tags main", folder)).toBe("v1");

    expect(textAt(await bench.edited("t", "true"), "a")).toBe("0\n");
    expect(bench.notices.join()).toContain("were left out");
  });

  test.each([true, false])(
    "gets the user's virtual environment, repointed and not as work (withChanges: %s)",
    async (withChanges) => {
      await using bench = await createBench();
      writeFiles(bench.repo, {
        "env/pyvenv.cfg": "home = /usr/bin\n",
        "env/bin/activate": `${bench.repo}/env`,
        b: "1",
      });
      const folder = await bench.edited("s", "true", { withChanges });
      expect(textAt(folder, "env/bin/activate")).toBe(`${folder}/env`);
      expect(textAt(bench.repo, "env/bin/activate")).toBe(`${bench.repo}/env`);
      expect(await bench.changed("s")).toEqual(withChanges ? ["b"] : []);
    },
  );

  test.each([
    ["plain", ".env\nconf/*.key\n"],
    ["saved with a BOM and CRLF", "\uFEFF.env\r\nconf/*.key\r\n"],
  ])("gets dependencies, and what a .worktreeinclude that is %s names", async (_, rules) => {
    const files = { ".gitignore": ".env\nconf\ndist\nnode_modules\n", ".worktreeinclude": rules, "pkg/p.js": "" };
    await using bench = await createBench({ files });
    const wanted = { ".env": "1", "conf/a.key": "2", "node_modules/m/i.js": "3", "pkg/node_modules/n.js": "4" };
    writeFiles(bench.repo, { ...wanted, "conf/other": "no", "dist/out": "no" });
    bench.sh('ln -s "$PWD/pkg" node_modules/pkg');

    const folder = await bench.edited("s", "true");
    for (const [path, text] of Object.entries(wanted)) expect(textAt(folder, path)).toBe(text);
    expect(["conf/other", "dist"].filter((path) => existsSync(join(folder, path)))).toEqual([]);
    expect(readlinkSync(join(folder, "node_modules/pkg"))).toBe(join(folder, "pkg"));
    expect(await bench.changed("s")).toEqual([]);
  });
});

describe("an agent that is not confined", () => {
  test.each([
    ["deletes .git", "rm .git", []],
    ["makes a repository of its own", "rm .git; git init -q", []],
    ["deletes its git directory", 'rm -r "$(git rev-parse --git-dir)"', []],
    ["deletes its whole folder", 'rm -r "$PWD"', [expect.stringContaining("Your folder was written again")]],
  ])("and %s loses no work", async (_, script, notes) => {
    await using bench = await createBench({ env: { OFFSHOOT_CONFINE: "off" } });
    await bench.create("s");
    await bench.run(
      "s",
      "echo 1 > a; git commit -qam One; echo 1 > b",
      script,
      "git log -1 --format=%s; git status -sb",
    );
    const sent = bench.provider.requests.at(-1).results.at(-1).text.trim();
    expect(sent.split("\n\n")).toEqual(["One\n## session/s\n?? b", ...notes]);
    expect((await bench.merge("s")).files).toEqual(["a", "b"]);
  });
});

test("the agent's git still works after the user has deleted and pruned a branch that it had a copy of", async () => {
  await using bench = await createBench();
  bench.sh("git switch -qc theirs; git commit -qm Theirs --allow-empty; git switch -q main");
  await bench.edited("s", "true");
  bench.sh("git branch -qD theirs; git reflog expire --expire=now --all; git gc -q --prune=now");
  await bench.run("s", "git log --all --format=%s");
  expect(bench.provider.requests.at(-1).results.at(-1).text.trim()).toBe("First");
});
