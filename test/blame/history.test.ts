// Who wrote a line once work has left its session, and when that cannot be known.
import { expect, test } from "vitest";
import { refused } from "../files/bench.ts";
import { addSubmodule } from "../files/disk.ts";
import { sharedOpening } from "../files/openings.ts";
import { benchWithForge, benchWithRemote } from "../pull-requests/bench.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { writeFiles } from "../support/world.ts";
import { createBlameBench, withBlame } from "./bench.ts";

const base = "top\n1\n2\n3\n4\nend\n";
const added = "one\n}\n\ntwo";

/** The session `s` has committed four lines at the end of `a`, and the user has changed the top since. */
const committed = sharedOpening({ files: { a: base, ".gitignore": "*.log\n" } }, async (opened) => {
  const bench = withBlame(opened);
  await bench.create("s");
  const [step] = await bench.steps("s", `echo '${added}' >> a`);
  await bench.commitWork("s");
  bench.sh("sed -i s/top/moved/ a; git commit -qam Moved");
  return { step, all: Object.fromEntries(added.split("\n").map((line) => [line, step])) };
});
const withCommitted = async () => withBlame(await committed());

// A date of its own keeps a commit from passing for a rewrite of one that was made in the same second.
const commit = "git commit -qam Mine --date=2001-01-01";

test("only the same change is the session's, never one that resembles it", async () => {
  await using bench = await withCommitted();
  const [start, squash] = [bench.git("rev-parse", "HEAD"), "git merge -q --squash session/s"];
  const cases = {
    "git cherry-pick session/s": bench.all,
    "git merge -q --no-commit session/s": bench.all,
    [squash]: bench.all,
    [`${squash}; sed -i s/^1/reviewed/ a; ${commit}`]: bench.all,
    [`git cherry-pick session/s; git mv a b; ${commit}; git mv b a`]: bench.all,
    "git cherry-pick session/s; sed -i s/two/mine/ a; git commit -qa --amend --no-edit": {
      ...bench.all,
      two: undefined,
    },
    [`printf 'one\\n}\\n\\nthree\\n' >> a; ${commit}`]: {},
    [`sed -i '1i one\\n}\\n\\ntwo' a; ${commit}`]: {},
    [`echo '${added}' >> a; GIT_COMMITTER_DATE=2001-01-01T00:00 ${commit}`]: {},
    [`${squash}; ${commit}; git revert --no-edit HEAD; echo '${added}' >> a; ${commit}`]: {},
  };
  for (const [script, expected] of Object.entries(cases)) {
    bench.sh(`git reset -q --hard ${start}; ${script}`);
    expect(await bench.written("a"), script).toEqual(expected);
  }
});

test("of two sessions with the same change, only one that was merged is known to be its author", async () => {
  await using bench = await withCommitted();
  await bench.create("twin");
  const [twin] = await bench.steps("twin", `echo '${added}' >> a`);
  await bench.commitWork("twin");
  bench.sh(`sed -i s/^1/again/ a; ${commit}; git merge -q --squash session/twin; ${commit}`);
  expect(await bench.written("a")).toEqual({});
  bench.sh("git reset -q --hard HEAD~");
  await bench.merge("twin", { squash: true });
  expect(await bench.written("a")).toMatchObject({ one: twin });
});

test("a killed merge, a rename, an archive and gc lose nothing; rm does, until it is undone", async () => {
  await using bench = await withCommitted();
  const killed = await bench.start("merge", "s", "--squash", { env: { OFFSHOOT_CRASH_AT: "landing_unrecorded" } }).done;
  expect(killed.signal).toBe("SIGKILL");
  await bench.rename("s", "t");
  await bench.archive("t");
  await bench.gc();
  expect(await bench.written("a")).toMatchObject({ one: "t#3" });
  await bench.remove("t");
  expect(await bench.written("a")).toEqual({});
  await bench.undoRemove("t");
  expect(await bench.written("a")).toMatchObject({ one: "t#3" });
  await bench.remove("t");
  await bench.gc();
  expect(await bench.written("a")).toEqual({});
  const rowsOf = (table) => bench.open(({ store }) => store.db.selectFrom(table).selectAll().execute());
  expect([await rowsOf("traced_files"), await rowsOf("traced_checkouts")]).toEqual([[], []]);
});

test("a reviewer who changes one line of pushed work takes only that line from it", async () => {
  await using bench = withBlame(await benchWithRemote());
  await bench.create("s");
  const [step] = await bench.steps("s", "printf 'x\\ny\\nz\\n' >> a");
  await bench.commitWork("s");
  const squashWith = (edit) => {
    bench.sh(`git reset -q --hard origin/main; git merge -q --squash session/s; sed -i '${edit}' a; ${commit}`);
    return bench.written("a");
  };
  expect(await squashWith("s/y/reviewed/")).toEqual({});
  await bench.push("s");
  expect(await squashWith("s/y/reviewed/")).toEqual({ x: step, z: step });
  expect(await squashWith("s/[yz]/mine &/")).toEqual({});
});

test("lines like those of a pull request are the session's only in that pull request's squash", async () => {
  await using bench = withBlame(await benchWithForge("github", { files: { a: base, b: base } }));
  await bench.create("s");
  const [step] = await bench.steps("s", "echo import >> a; printf 'x\\ny\\nz\\n' >> b");
  await bench.pr("s");
  const written = async () => [await bench.written("a"), await bench.written("b")];
  const reviewed = { a: `${base}import\nmore\n`, b: `${base}x\nother\nz\nsuggested\n` };
  writeFiles(bench.repo, reviewed);
  bench.sh(commit);
  expect(await written()).toEqual([{}, {}]);

  // The agent writes the reviewer's line too, but that is never pushed.
  await bench.forge.commit("session/s", reviewed);
  await bench.steps("s", "echo suggested >> b");
  await bench.forge.merge(1, "squash");
  bench.sh("git fetch -q; git reset -q --hard origin/main");
  expect(await bench.written("a")).toEqual({ import: step });
  await bench.status("s");
  expect(await written()).toEqual([{ import: step }, { x: step, z: step }]);
});

test("one merged line outlasts a squash with other changes, but one that was never merged is anybody's", async () => {
  await using bench = await createBlameBench({ files: { a: base, b: base } });
  const start = bench.git("rev-parse", "HEAD");
  await bench.create("s");
  const [step] = await bench.steps("s", "echo merged >> a; git commit -qam First", "echo 1 > c");
  await bench.merge("s");
  await bench.steps("s", "echo import >> b; git commit -qam Later");
  bench.sh(`git reset -q --soft ${start}; echo mine >> a; printf 'import\\nmine\\n' >> b; ${commit}`);
  expect([await bench.written("a"), await bench.written("b")]).toEqual([{ merged: step }, {}]);
});

test("a new file keeps its steps when an amend renames it, but not when one copies it", async () => {
  await using bench = await createBlameBench();
  await bench.create("s");
  const [step] = await bench.steps("s", "echo one > new");
  await bench.merge("s");
  await bench.steps("s", "echo later > other");
  const amend = "git add -A; git commit -q --amend --no-edit";
  bench.sh(`cp new copy; ${amend}`);
  expect(await bench.written("copy")).toEqual({});
  bench.sh(`rm copy; mv new renamed; ${amend}; echo two >> renamed; ${commit}`);
  expect(await bench.written("renamed")).toEqual({ one: step });
});

test.each(dialects)("a fork takes over the steps that it has of a source that is removed, in %s", async (dialect) => {
  await using database = await createDatabase(dialect);
  const { databaseUrl } = database.where;
  await using bench = await createBlameBench({ env: databaseUrl ? { OFFSHOOT_DATABASE_URL: databaseUrl } : {} });
  await bench.create("s");
  await bench.steps("s", "echo inherited >> a", "echo left >> a");
  await bench.fork("s", "early", { at: 1 });
  await bench.fork("s", "f", { at: 3 });
  const [own] = await bench.steps("f", "echo own >> a");
  await bench.merge("f", { squash: true });
  expect(await bench.written("a")).toEqual({ inherited: "s#3", own });
  await bench.remove("s", { force: true });
  await bench.gc();
  expect(await bench.written("a")).toEqual({ inherited: "f#3", own });
  expect((await bench.blame("a")).lines[1].step).toMatchObject({ prompt: "Do the work", isRewound: false });
});

test("in the user's own folder, their edits, partial commits and rebases come after the last checkpoint", async () => {
  await using bench = await withCommitted();
  await bench.create("first", { here: true });
  const [first] = await bench.steps("first", "printf 'kept\\nchanged\\nlater\\n' >> a; echo new > b");
  await bench.create("second", { here: true });
  const [second] = await bench.steps("second", "sed -i 's/^3/&\\nmiddle/' a");
  const expected = { kept: first, later: first, middle: second };
  bench.sh("sed -i s/changed/mine/ a");
  expect([await bench.written("a"), await bench.written("b")]).toEqual([expected, { new: first }]);
  bench.sh("cp a ../whole; sed -i /later/d a; git commit -qam Part; cp ../whole a; git commit -qam Rest");
  expect(await bench.written("a")).toEqual(expected);
  bench.sh("git rebase -q --onto HEAD~3 HEAD~2");
  expect(await bench.written("a")).toEqual(expected);
});

test("what has no lines to blame is refused, with the reason", async () => {
  await using bench = await withCommitted();
  const script = "mkdir d; printf 'a\\0b' > binary; yes | head -c 4200000 > huge; echo x > x.log; : > empty";
  for (const folder of [bench.repo, await bench.path("s")]) bench.sh(script, folder);
  for (const session of [undefined, "s"]) {
    const blame = (file, range?) => bench.blame(file, session, range);
    for (const file of ["missing", "a/b", ".git/config"]) await refused(blame(file), "not_found", `no file '${file}'`);
    for (const file of ["d", "."]) await refused(blame(file), "bad_input", "is a folder");
    for (const file of ["binary", "huge"]) await refused(blame(file), "bad_input", "is binary, or larger than");
    await refused(blame("x.log"), "bad_input", "Git ignores x.log");
    await refused(blame("a", { from: 99 }), "bad_input", "a has only");
    await refused(blame("a", { from: 2, to: 1 }), "bad_input", "before it starts");
    await refused(blame("a", { to: 0.5 }), "bad_input", "whole number");
    expect((await blame("empty")).lines).toEqual([]);
    expect((await blame("a", { from: 6, to: 99 })).lines[0]).toEqual({ line: 6, text: "end" });
  }
  await refused(bench.blame("../user/.gitconfig"), "bad_input", "is outside");
  await refused(bench.blame("../../x", "s"), "not_found", "no file");
});

test("a submodule's file, and a shallow clone, are blamed as far as they go", async () => {
  await using bench = await withCommitted();
  await bench.merge("s", { squash: true });
  bench.sh("git rev-parse HEAD > .git/shallow");
  expect(await bench.written("a")).toEqual(bench.all);
  expect(bench.notices.at(-1)).toContain("shallow clone");
  addSubmodule(bench);
  expect((await bench.blame("lib/l")).lines).toEqual([{ line: 1, text: "0" }]);
});
