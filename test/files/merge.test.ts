import { describe, expect, test } from "vitest";
import { textAt, write, writeFiles } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { addSubmodule, filesIn, snapshot, userState } from "./disk.ts";
import { withSession } from "./openings.ts";

describe("merge", () => {
  test("makes a merge commit where the branch has moved, runs only the commit's hooks, and leaves the user's stash and index alone", async () => {
    await using bench = await createBench({ files: { a: "0\n", u: "0\n" } });
    await bench.edited("s", "echo 1 > a");
    bench.commit({ b: "main\n" });
    bench.sh("echo stashed > u; git stash -q; echo staged > u; git add u; echo unstaged > u");
    for (const hook of ["pre-commit", "post-merge", "post-checkout", "reference-transaction"]) {
      bench.sh(
        `printf '#!/bin/sh\\necho ${hook} >> ${bench.root}/hooked\\n' > .git/hooks/${hook}; chmod +x .git/hooks/${hook}`,
      );
    }
    const { stash, config } = userState(bench);

    expect(await bench.merge("s", { message: "Land it" })).toMatchObject({ files: ["a"], into: "main" });
    expect(bench.git("log", "-1", "--merges", "--format=%s by %an")).toBe("Land it by Test");
    expect([bench.git("show", ":u"), textAt(bench.repo, "u")]).toEqual(["staged", "unstaged\n"]);
    expect(userState(bench)).toMatchObject({ stash, config });
    expect(textAt(bench.root, "hooked")).toBe("pre-commit\n");
    expect(await bench.merge("s")).toMatchObject({ commit: null, files: [] });
  });

  test("moves only the ref of a branch that is not checked out, and follows one into a linked work tree", async () => {
    await using bench = await withSession("echo 1 > a");
    bench.sh("git switch -qc other; git worktree add -q -b linked ../linked");
    const { commit } = await bench.merge("s");
    expect([bench.git("rev-parse", "main"), textAt(bench.repo, "a")]).toEqual([commit, "0\n"]);
    await bench.merge("s", { into: "linked" });
    expect([textAt(bench.root, "linked/a"), bench.sh("git -C ../linked status -s")]).toEqual(["1\n", ""]);
  });

  test("without a commit stages the work, which still counts as unmerged", async () => {
    await using bench = await createBench({ files: { a: "0\n", gone: "x" } });
    await bench.edited("s", "echo 1 > a; rm gone; echo 1 > new");
    const { head } = userState(bench);
    expect(await bench.merge("s", { commit: false })).toMatchObject({ commit: null });
    expect([bench.git("status", "--porcelain"), userState(bench).head]).toEqual(["M  a\nD  gone\nA  new", head]);
    await refused(bench.remove("s"), "refused", "unmerged work");
  });

  test("with nowhere to land says why", async () => {
    await using bench = await createBench();
    bench.git("switch", "--detach");
    await bench.edited("s", "echo 1 > a");
    await refused(bench.merge("s"), "bad_input", "did not start from a branch");
    await refused(bench.merge("s", { into: "--nothing" }), "not_found", "no branch '--nothing'");
    await refused(bench.merge("s", { into: "session/s" }), "bad_input", "own branch");
    await refused(bench.merge("s", { into: "main", commit: false }), "refused", "to be checked out");
    await refused(bench.merge("s", { into: "main", message: " " }), "bad_input", "message is empty");
    expect((await bench.merge("s", { into: "main" })).files).toEqual(["a"]);
  });

  test.each([
    ["a conflict", "echo main > a; git commit -qam Main", "conflicts with main in a."],
    ["an untracked file of the same name", "echo mine > new", "changes to new."],
    [
      "a merge of the user's",
      "git switch -qc b; git commit -qm B --allow-empty; git switch -q main; git merge --no-ff --no-commit b",
      "in progress",
    ],
    [
      "a rebase of the user's",
      "git commit -qm B --allow-empty; git rebase --exec false HEAD~ || true",
      "being rebased",
    ],
    ["a staged version that is nowhere else", "echo staged > a; git add a; echo 1 > a", "changes to a."],
  ])("is refused over %s, and changes nothing", async (_, script, words) => {
    await using bench = await withSession("echo 1 > a; echo 1 > new");
    bench.sh(script);
    const before = userState(bench);
    await expect(bench.merge("s")).rejects.toThrow(words);
    expect(userState(bench)).toEqual(before);
  });

  test.each([
    ["file where a file goes", "echo 1 > out", "echo mine > out"],
    ["file where a folder goes", "mkdir out; echo 1 > out/x", "echo mine > out"],
    ["folder where a file goes", "echo 1 > out", "mkdir out; echo mine > out/x"],
  ])("never overwrites the user's ignored %s", async (_, work, theirs) => {
    await using bench = await withSession(work);
    await bench.commitWork("s");
    bench.sh(`echo out > .git/info/exclude; ${theirs}`);
    const before = userState(bench);
    for (const commit of [false, true]) await refused(bench.merge("s", { commit }), "conflict", "changes to out");
    expect(userState(bench)).toEqual(before);
  });

  test("lands swaps of files, folders and links, modes and odd names as git would commit them", async () => {
    await using bench = await createBench({ files: { file: "f", "dir/x": "x", tool: "t", "to-link": "l" } });
    const script = String.raw`rm -r file dir to-link; mkdir file; echo 1 > file/in; echo 1 > dir; ln -s tool to-link
      chmod +x tool; echo 1 > ':(top) *'; echo 1 > ./-n; echo 1 > "$(printf 'caf\351\nx')"`;
    const folder = await bench.edited("s", script);
    await bench.merge("s");
    expect(snapshot(bench.repo)).toEqual(snapshot(folder));
    expect([bench.git("status", "--porcelain"), bench.sh("git status --porcelain", folder)]).toEqual(["", ""]);
  });

  test("refuses a submodule commit that the user lacks, until they have it", async () => {
    await using bench = await createBench();
    addSubmodule(bench);
    const folder = await bench.edited("s", "cd lib; echo 1 > l; git commit -qam Moved");
    await refused(bench.merge("s"), "refused", "The submodule lib would point at");
    bench.sh(`git -C lib fetch -q '${folder}/lib' HEAD`);
    expect((await bench.merge("s")).files).toEqual(["lib"]);
  });

  test("lands each of several sessions that merge at once", async () => {
    await using bench = await createBench();
    const names = ["x", "y", "z"];
    for (const name of names) await bench.edited(name, `echo 1 > ${name}`);
    await Promise.all(names.map((name) => bench.merge(name)));
    expect([filesIn(bench, "main"), bench.git("status", "--porcelain")]).toEqual([["a", ...names], ""]);
  });

  test("commits line endings and filtered files as git would", async () => {
    const files = { a: "0\n", same: "0\n", "d/.gitattributes": "*.up filter=case\n", "d/c.up": "c\n" };
    await using bench = await createBench({ files });
    bench.sh("git config filter.case.smudge 'tr a-z A-Z'; git config filter.case.clean 'tr A-Z a-z'");
    bench.git("config", "core.autocrlf", "true");
    await bench.edited("s", String.raw`printf '1\r\n' >> a; printf 'MORE\r\n' >> d/c.up`);
    expect((await bench.merge("s")).files).toEqual(["a", "d/c.up"]);
    expect(bench.git("show", "main:a", "main:d/c.up")).toBe("0\n1\nc\nmore");
  });

  test("leaves out an included file whose ignore rule the agent removed", async () => {
    await using bench = await createBench({ files: { ".gitignore": ".env\n", ".worktreeinclude": ".env\n" } });
    writeFiles(bench.repo, { ".env": "secret\n" });
    await bench.create("s");
    await bench.run("s", "true", write(".gitignore", "dist\n"), "true", "git add -A; git commit -qm Rules");
    await bench.merge("s");
    expect(filesIn(bench, "main")).toEqual([".gitignore", ".worktreeinclude"]);
  });

  test("refuses when the user has changed a file again since it was brought along", async () => {
    await using bench = await createBench();
    bench.sh("echo mine > a");
    await bench.edited("s", "echo theirs >> a", { withChanges: true });
    bench.sh("echo more >> a");
    await refused(bench.merge("s"), "conflict", "changes to a.");
    expect(textAt(bench.repo, "a")).toBe("mine\nmore\n");
  });
});

describe("commit", () => {
  test("moves the session's branch and nothing else of the user's", async () => {
    await using bench = await withSession("echo 1 > a; echo 1 > b");
    const { folder } = bench;
    const before = userState(bench);
    const { commit, files } = await bench.commitWork("s", { message: "Both" });
    expect([files, bench.git("log", "-1", "--format=%H %s", "session/s")]).toEqual([["a", "b"], `${commit} Both`]);
    expect([userState(bench), bench.sh("git status --porcelain", folder)]).toEqual([before, ""]);
    expect(await bench.commitWork("s")).toMatchObject({ commit, files: [] });
  });

  test("does not move the branch under a user who has it checked out, and catches up later", async () => {
    await using bench = await withSession("echo 1 > a");
    bench.git("switch", "session/s");
    const { commit } = await bench.commitWork("s");
    expect(bench.git("rev-parse", "session/s")).toBe(bench.git("rev-parse", "main"));
    expect(bench.notices.at(-1)).toContain("was not moved");
    bench.git("switch", "main");
    await bench.commitWork("s");
    expect(bench.git("rev-parse", "session/s")).toBe(commit);
  });

  test("says what to do where git has no identity", async () => {
    await using bench = await withSession("echo 1 > a");
    bench.sh("git config --global --remove-section user; git config user.useConfigOnly true");
    await refused(bench.commitWork("s"), "git_failed", "does not know who you are");
  });
});

describe("sync", () => {
  test("brings in the branch's changes, also for a session that has no folder", async () => {
    await using bench = await createBench({ files: { a: "0\n", "old/x": "x", swap: "s" } });
    const folder = await bench.edited("s", "echo 1 > a");
    await bench.create("unwritten");
    bench.sh("git rm -qr old swap; mkdir swap; echo 1 > swap/in; ln -s a link; git add -A; git commit -qm Main");

    expect(await bench.sync("s")).toMatchObject({ files: ["link", "old/x", "swap", "swap/in"], conflicts: [] });
    expect(snapshot(folder)).toEqual({ ...snapshot(bench.repo), a: "file 644 1\n" });
    expect([bench.sh("git status --porcelain", folder), await bench.changed("s")]).toEqual(["", ["a"]]);
    expect((await bench.sync("s")).files).toEqual([]);
    await bench.sync("unwritten");
    expect(snapshot(await bench.path("unwritten"))).toEqual(snapshot(bench.repo));
  });

  test.each(["local", "build/local"])("is refused where the ignored file %s is in the way", async (path) => {
    await using bench = await createBench({ files: { ".gitignore": "/local\nbuild\n" } });
    const folder = await bench.edited("s", `mkdir build; echo secret > ${path}`);
    bench.sh(`mkdir build; echo public > ${path}; git add -f ${path}; git commit -qm Track`);
    await refused(bench.sync("s"), "conflict", path);
    expect([textAt(folder, path), await bench.changed("s")]).toEqual(["secret\n", []]);

    bench.sh(`rm ${path}`, folder);
    await bench.sync("s");
    expect(textAt(folder, path)).toBe("public\n");
  });

  test("does not turn the files of a submodule that the branch removed into work", async () => {
    await using bench = await createBench();
    addSubmodule(bench);
    await bench.edited("s", "echo 1 > a");
    bench.sh("git rm -q lib; git commit -qm Removed");
    await bench.sync("s");
    expect((await bench.merge("s")).files).toEqual(["a"]);
  });

  test("markers that the agent has committed still stop a merge", async () => {
    await using bench = await withSession("echo session > a");
    const { folder } = bench;
    bench.commit({ a: "main\n" });
    await bench.sync("s");
    bench.sh("git commit -qam Unsettled", folder);
    await refused(bench.merge("s"), "conflict", "markers are still in a");
  });
});

describe("diff", () => {
  test("shows the work, committed or not, and not what the branch has gained", async () => {
    await using bench = await createBench({ files: { a: "0\n", gone: "x\n" } });
    await bench.create("s");
    const first = await bench.run("s", "echo 1 > a; git commit -qam One");
    bench.sh(String.raw`rm gone; printf '\0' > bin`, await bench.path("s"));
    bench.commit({ later: "main\n" });

    expect((await bench.diff("s")).files).toEqual([
      { path: "a", status: "modified", additions: 1, deletions: 1 },
      { path: "bin", status: "added", additions: null, deletions: null },
      { path: "gone", status: "deleted", additions: 0, deletions: 1 },
    ]);
    expect((await bench.diff("s", { at: first })).patch).toMatch(/^diff --git a\/a b\/a\n.*\n-0\n\+1\n$/s);
    await bench.merge("s", { squash: true });
    bench.commit({ a: "main went on\n" });
    expect(await bench.changed("s")).toEqual([]);
  });
});
