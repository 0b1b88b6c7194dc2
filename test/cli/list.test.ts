import { expect, test } from "vitest";
import { Screen } from "../../src/cli/print/screen.ts";
import { printSessionList } from "../../src/cli/print/session-list.ts";
import { listSessionViews } from "../../src/sessions/history/list.ts";
import { createBench } from "../files/bench.ts";
import { benchWithForge } from "../pull-requests/bench.ts";

/** `sessions` are oldest first. Without `columns`, the list goes to a pipe. */
function listed(columns, sessions) {
  let text = "";
  const screen = new Screen({ columns, on() {}, write: (more) => (text += more) });
  const views = sessions.map(({ name, from, ...more }, index) => ({
    ...{ id: name, name, status: "idle", title: "Fix the login, which fails on Mondays", usage: { costUsd: 0.25 } },
    ...{ createdAt: new Date(index).toISOString(), updatedAt: new Date().toISOString() },
    ...{ forkedFrom: from ? { sessionId: from, seq: 1 } : null, parentId: null, ...more },
  }));
  printSessionList(Object.defineProperty(screen, "isTerminal", { value: columns !== undefined }), views.reverse());
  return `\n${text}`;
}

const family = [
  { name: "fix-login" },
  { name: "orphan", from: "removed", status: "failed" },
  { name: "cookie", from: "fix-login", merged: true, pullRequest: { number: 7, state: "merged" } },
  { name: "header", from: "fix-login", status: "running" },
  { name: "search", parentId: "cookie", title: "Find uses" },
];

test("forks stand below their source, in the columns that fit", () => {
  expect(listed(80, family)).toMatchInlineSnapshot(`
    "
    NAME        STATUS   PR         ACTIVE    COST   TITLE
    fix-login   idle                just now  $0.25  Fix the login, which fails on …
    ├ cookie    merged   #7 merged  just now  $0.25  Fix the login, which fails on …
    │ └ search  idle                just now  $0.25  (subagent) Find uses
    └ header    running             just now  $0.25  Fix the login, which fails on …
    orphan      failed              just now  $0.25  Fix the login, which fails on …
    "
  `);
  expect(listed(40, family)).toMatchInlineSnapshot(`
    "
    NAME        STATUS   TITLE
    fix-login   idle     Fix the login, whi…
    ├ cookie    merged   Fix the login, whi…
    │ └ search  idle     (subagent) Find us…
    └ header    running  Fix the login, whi…
    orphan      failed   Fix the login, whi…
    "
  `);
  expect(listed(40, [{ name: "a-name-that-leaves-no-room-at-all" }])).toMatchInlineSnapshot(`
    "
    NAME                               STATUS
    a-name-that-leaves-no-room-at-all  idle
    "
  `);
});

test("in a pipe each line starts with its name, and names its source", () => {
  expect(listed(undefined, family)).toMatchInlineSnapshot(`
    "
    NAME       STATUS   PR         ACTIVE    COST   TITLE
    search     idle                just now  $0.25  (subagent of cookie) Find uses
    header     running             just now  $0.25  (fork of fix-login) Fix the login, which fails on Mondays
    cookie     merged   #7 merged  just now  $0.25  (fork of fix-login) Fix the login, which fails on Mondays
    orphan     failed              just now  $0.25  Fix the login, which fails on Mondays
    fix-login  idle                just now  $0.25  Fix the login, which fails on Mondays
    "
  `);
});

test("a long chain of forks stops indenting, and names each source", () => {
  const chain = Array.from({ length: 50 }, (_, n) => ({ name: `s${n}`, from: `s${n - 1}` }));
  expect(listed(40, chain).trimEnd().split("\n").at(-1)).toMatch(/^ {6}└ s49 +idle +\(fork of s48\)/);
});

test("a session is merged from a merge of all its work until it works again, or the branch loses the merge", async () => {
  await using bench = await createBench({ files: { a: "0\n", ".gitignore": "out\n" } });
  const merged = async () =>
    (await bench.open((runtime) => listSessionViews(runtime, {}))).flatMap(({ name, merged }) => (merged ? name : []));
  await bench.create("empty");
  await bench.merge("empty");
  await bench.edited("stashed", "echo 1 >a; git stash -q; echo 1 >b");
  await bench.merge("stashed");
  await bench.edited("s", "echo 1 >a");
  await bench.merge("s", { commit: false });
  expect(await merged()).toEqual([]);

  bench.git("reset", "--hard");
  await bench.merge("s", { squash: true });
  expect(await merged()).toEqual(["s"]);
  await bench.fork("s", "fork");
  await bench.run("s", "git status; mkdir out; echo 1 >out/log");
  bench.commit({ c: "1\n" });
  expect(await merged()).toEqual(["s"]);
  await bench.run("s", "rm a");
  expect(await merged()).toEqual([]);

  await bench.merge("s");
  await bench.archive("s");
  expect(await merged()).toEqual(["s"]);
  bench.git("reset", "--hard", "HEAD~");
  expect(await merged()).toEqual([]);
  bench.git("merge", "--quiet", "HEAD@{1}");
  expect(await merged()).toEqual(["s"]);
  bench.sh("mv repo moved", bench.root);
  expect(await bench.json("list", "--all", { cwd: ".." })).toHaveLength(4);
  expect(await bench.json("list", { cwd: "../moved" })).toContainEqual(expect.objectContaining({ merged: true }));
});

test("the user's own git merge counts, and so does one of ours that has no record", async () => {
  await using bench = await createBench({ files: { a: "0\n" } });
  const merged = async () =>
    (await bench.open((runtime) => listSessionViews(runtime, {}))).flatMap(({ name, merged }) => (merged ? name : []));
  const commit = (name) => `echo 1 >${name}; git add ${name}; git commit -qm ${name}`;
  await bench.edited("whole", commit("b"));
  await bench.fork("whole", "fork");
  await bench.create("partly");
  await bench.run("partly", `${commit("c")}; echo 2 >c`);
  await bench.edited("old", "echo 1 >d");
  expect(await merged()).toEqual([]);

  await bench.merge("old", { squash: true });
  await bench.open(({ store }) => store.db.deleteFrom("merges").execute());
  bench.git("merge", "--quiet", "--no-edit", "session/whole", "session/partly");
  expect(await merged()).toEqual(["old", "whole"]);
  // Each answer is kept, so that the next list need not work it out again.
  expect(await bench.open(({ store }) => store.db.selectFrom("merges").selectAll().execute())).toHaveLength(4);
  await bench.run("partly", "git checkout c");
  expect(await merged()).toEqual(["old", "partly", "whole"]);
  bench.git("reset", "--hard", "HEAD~");
  expect(await merged()).toEqual(["old"]);
});

test("a merge on the forge counts, unless the session has work that was not pushed", async () => {
  await using bench = await benchWithForge("github");
  for (const name of ["pushed", "ahead"]) {
    await bench.edited(name, `echo 1 >${name}`);
    const { number } = await bench.pr(name);
    if (name === "ahead") await bench.run(name, "echo 2 >ahead");
    await bench.forge.merge(number, "squash");
    await bench.status(name);
  }
  const { stdout } = await bench.offshoot("list");
  expect(stdout).toMatch(/^ahead +idle +#2 merged .*\npushed +merged +#1 merged /m);
});
