// What the gate refuses, before a commit, a sync and a merge alike.
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { createBench, refused } from "../files/bench.ts";
import { filesIn, snapshot, userState } from "../files/disk.ts";
import { sharedOpening, withSession } from "../files/openings.ts";
import { textAt, write } from "../support/world.ts";

/** Leaves the agent on its own branch, with `a` changed there and on the branch `other`. */
const diverge = `git switch -qc other; echo other > a; git commit -qam Other; git switch -q session/s
  echo session > a; git commit -qam Session`;
const stashPop = "echo stashed > a; git stash -q; echo committed > a; git commit -qam Mine; git stash pop || true";

describe("the agent's own git", () => {
  test.each([
    ["rebase", `${diverge}; git rebase other || true`],
    ["merge", `${diverge}; git merge other || true; echo both > a; git add a`],
    ["cherry-pick", `${diverge}; git cherry-pick other || true`],
    ["revert", "echo 1 > a; git commit -qam One; echo 2 > a; git commit -qam Two; git revert HEAD~ || true"],
    ["am", `${diverge}; git format-patch -1 other --stdout | git am || true`],
    ["bisect", "for n in 1 2 3; do echo $n > a; git commit -qam $n; done; git bisect start HEAD main"],
  ])("a %s in progress is refused, and nothing changes", async (operation, script) => {
    await using bench = await withSession(script);
    await bench.diff("s");
    const before = userState(bench);
    await refused(bench.merge("s", { allowMarkers: true }), "conflict", `A 'git ${operation}' is in progress in s`);
    expect(userState(bench)).toEqual(before);
  });

  test("a rebase is refused by commit and sync too, in a fork without a folder, and until it is finished", async () => {
    await using bench = await withSession(`${diverge}; git rebase other || true`);
    const { folder } = bench;
    await using offshoot = await open({ env: bench.env });
    const fork = await (await offshoot.getSession("s")).fork();
    for (const attempt of [() => bench.commitWork("s"), () => bench.sync("s"), () => fork.merge()])
      await refused(attempt(), "conflict", "with conflicts in a.");

    expect(await bench.resolve("s", "session", "a")).toEqual({ resolved: ["a"], conflicts: [] });
    bench.sh("GIT_EDITOR=true git rebase --continue", folder);
    await bench.merge("s");
    expect(textAt(bench.repo, "a")).toBe("session\n");
  });

  test("a stash that met a conflict is refused while any of its markers is left", async () => {
    await using bench = await withSession(stashPop);
    const { folder } = bench;
    await refused(bench.merge("s"), "conflict", "Conflict markers are still in a.");
    bench.sh("grep -v '^[<>]' a > b; mv b a; git commit -qam Half", folder);
    await refused(bench.merge("s"), "conflict", "Conflict markers are still in a.");
    bench.sh("echo both > a", folder);
    expect(await bench.merge("s")).toMatchObject({ files: ["a"], warnings: [expect.stringContaining("stash")] });
  });

  test("a lone line of = is noticed where the conflict came and went within one command", async () => {
    await using bench = await withSession(`${stashPop}; grep -v '^[<>]' a > b; mv b a; git commit -qam Half`);
    await refused(bench.merge("s"), "conflict", "Conflict markers are still in a.");
  });

  test("a stash's conflict in a binary file is refused until a side is taken", async () => {
    await using bench = await createBench({ files: { a: "\0" } });
    const folder = await bench.edited("s", stashPop.replace(/echo (\w+) >/g, String.raw`printf '\0$1' >`));
    await refused(bench.merge("s"), "conflict", "Nobody has settled the conflicts in a.");
    await bench.resolve("s", "session", "a");
    const fork = await bench.fork("s", "f", { at: (await bench.show("s")).entries.at(-1).id });
    for (const each of [folder, fork]) expect(bench.sh("git status --porcelain", each)).toBe("M  a");
    await bench.merge("s");
    expect(textAt(bench.repo, "a")).toBe("\0stashed");
  });
});

describe("markers", () => {
  const conflict = (size) => `${"<".repeat(size)} ours\n1\n${"=".repeat(size)}\n2\n${">".repeat(size)} theirs\n`;

  test("of any length and line ending are refused, unless they are allowed", async () => {
    await using bench = await withSession();
    const marked = {
      crlf: conflict(7).replaceAll("\n", "\r\n"),
      end: `${">".repeat(7)} x\n`,
      long: conflict(32),
      short: conflict(4),
    };
    await bench.run("s", ...Object.entries(marked).map(([path, text]) => write(path, text)));
    await refused(bench.commitWork("s"), "conflict", "Conflict markers are still in crlf, end, long, short.");
    expect((await bench.merge("s", { allowMarkers: true })).files).toEqual(Object.keys(marked));
  });

  test("are not seen in a heading, a Python prompt, a binary file, or a file that had them", async () => {
    await using bench = await createBench({ files: { edited: conflict(7), moved: conflict(7) } });
    const script = String.raw`printf 'Install\n=======\n>>> 1 + 1\n' > doc; printf '\0\n<<<<<<< x\n' > bin
      echo more >> edited; mv moved there`;
    await bench.edited("s", script);
    expect((await bench.merge("s")).files).toEqual(["bin", "doc", "edited", "moved", "there"]);
  });
});

describe("the conflicts of a sync", () => {
  const lines = (first, last) => `${first}\n2\n3\n4\n5\n${last}\n`;
  const files = { picture: "\0", text: lines(1, 6), theirs: "0\n", ours: "0\n" };
  // An amend keeps a commit's date, and commits of one second must not pass for that.
  const env = { GIT_AUTHOR_DATE: "2024-01-01T00:00:00Z" };

  /** Both sides changed `picture` and one line of `text`. Each deleted a file that the other edited. */
  const synced = sharedOpening({ files, env }, async (bench) => {
    const script = String.raw`printf '\0session' > picture; printf '${lines("session", 6)}' > text; rm theirs; echo 1 > ours`;
    const folder = await bench.edited("s", script);
    bench.git("rm", "ours");
    bench.commit({ picture: "\0main", text: lines("main", "last"), theirs: "main\n" });
    expect((await bench.sync("s")).conflicts).toEqual(["ours", "picture", "text", "theirs"]);
    return { folder };
  });

  test("are kept until each is settled: through the agent's commit, gc and a fork", async () => {
    await using bench = await synced();
    bench.sh("echo both > text; git add -A; git commit -qm Settled", bench.folder);
    await bench.gc();
    await bench.fork("s", "f");
    for (const name of ["s", "f"])
      await refused(bench.merge(name, { allowMarkers: true }), "conflict", "the conflicts in ours, picture, theirs.");

    await bench.run("s", String.raw`printf '\0new' > picture; rm ours`);
    expect((await bench.diff("s")).conflicts).toEqual(["theirs"]);
    expect(await bench.resolve("s", "base", ".")).toEqual({ resolved: ["theirs"], conflicts: [] });
    expect((await bench.merge("s")).files).toEqual(["picture", "text"]);
  });

  test.each(["session", "base"])("are settled by taking the %s's side, and what git merged is kept", async (side) => {
    await using bench = await synced();
    const before = snapshot(bench.folder);
    await refused(bench.resolve("s", side, "picture", "nothing"), "not_found", "no conflict in nothing.");
    expect(snapshot(bench.folder)).toEqual(before);

    expect((await bench.resolve("s", side, "./picture", "text")).conflicts).toEqual(["ours", "theirs"]);
    await bench.resolve("s", side, "ours", "theirs");
    await bench.run("s");
    expect(bench.provider.requests.at(-1).text).toContain("The user settled the conflicts in ours, theirs");
    await bench.merge("s");
    expect(["picture", "text", "ours", "theirs"].map((path) => textAt(bench.repo, path))).toEqual(
      side === "session"
        ? ["\0session", lines("session", "last"), "1\n", undefined]
        : ["\0main", lines("main", "last"), undefined, "main\n"],
    );
  });

  test("are settled for one side where the markers no longer tell the sides apart", async () => {
    const text = (first, last) => `${first}\n2\n3\n4\n5\n${last}\n`;
    await using bench = await createBench({ files: { heading: text(1, 6), half: text(1, 6) } });
    const folder = await bench.edited("s", `printf '${text("Usage\n=======", 6)}' | tee heading > half`);
    bench.commit({ heading: text("main", "last"), half: text("main", "last") });
    await bench.sync("s");
    bench.sh("grep -v '^[<>]' half > rest; mv rest half", folder);
    const fork = await bench.fork("s", "f");
    await bench.resolve("s", "session", ".");
    await bench.resolve("f", "base", ".");
    for (const path of ["heading", "half"])
      expect([textAt(folder, path), textAt(fork, path)]).toEqual([
        text("Usage\n=======", "last"),
        text("main", "last"),
      ]);
  });

  test("go with the merge if the agent aborts it", async () => {
    await using bench = await synced();
    bench.sh("git reset -q --hard", bench.folder);
    expect((await bench.diff("s")).conflicts).toEqual([]);
    await refused(bench.merge("s"), "conflict", "s conflicts with main in ours, picture, text, theirs.");
  });

  test.each([
    ["two renames", "git mv a mine", "git mv a yours", ["mine"], ["yours"]],
    ["a file and a folder", "echo 1 > x", "mkdir x; echo 1 > x/y", ["a", "x"], ["a", "x/y"]],
  ])("between %s are settled for either side", async (_, ours, theirs, ofSession, ofBase) => {
    await using bench = await withSession(ours);
    bench.sh(`${theirs}; git add -A; git commit -qm Main`);
    await bench.sync("s");
    await refused(bench.merge("s"), "conflict", "Nobody has settled");
    await bench.fork("s", "f");
    await bench.resolve("s", "session", ".");
    await bench.resolve("f", "base", ".");
    const commits = [await bench.commitWork("s"), await bench.commitWork("f")];
    expect(commits.map(({ commit }) => filesIn(bench, commit))).toEqual([ofSession, ofBase]);
  });

  test("are settled from the command line", async () => {
    await using bench = await synced();
    const { error } = await bench.json("merge", "s", { exit: 1 });
    expect(error.hint).toContain("offshoot resolve s PATH --take session|base");
    expect(await bench.offshoot("resolve", "s", "picture", "text", "ours", "--take", "base")).toMatchInlineSnapshot(`
      {
        "code": 0,
        "signal": null,
        "stderr": "",
        "stdout": "Took the base's side in 3 files:
        ours
        picture
        text
      Conflicts are left in 1 file:
        theirs
        offshoot run --session s "resolve the conflicts"  let the agent settle them
        offshoot resolve s PATH --take session|base       or take one side
        offshoot path s                                   or edit them yourself
      ",
      }
    `);
  });
});

describe("a skipped work file", () => {
  test("that was moved is refused, and not landed as a deletion, until git has committed it", async () => {
    await using bench = await createBench({ files: { large: "x".repeat(2000) } });
    bench.limitFiles(1000);
    const folder = await bench.edited("s", "mv large moved; mkfifo pipe");
    await refused(bench.merge("s"), "refused", "checkpoints skip moved (over 1000 B).");
    bench.sh("git add large moved; git commit -qm Moved", folder);
    await bench.merge("s");
    expect(filesIn(bench, "main")).toEqual(["moved"]);
  });
});

test("work that has changed since its review is refused, but not for a change to local files", async () => {
  await using bench = await createBench({ files: { a: "0\n", ".gitignore": "log\n" } });
  const folder = await bench.edited("s", "echo 1 > a");
  const { checkpoint: reviewed } = await bench.diff("s");
  bench.sh("echo 1 > log; echo 1 > unseen", folder);
  await refused(bench.merge("s", { reviewed }), "refused", "in unseen.");
  await refused(bench.commitWork("s", { reviewed: "nothing" }), "not_found", "no checkpoint 'nothing'");
  bench.sh("rm unseen", folder);
  expect((await bench.merge("s", { reviewed })).files).toEqual(["a"]);
});
