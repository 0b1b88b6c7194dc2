import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findSession } from "../../src/sessions/find.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { textAt } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { withSession } from "./openings.ts";

test("a label stands for its entry, in forks too", async () => {
  await using bench = await withSession();
  await bench.label("s", await bench.run("s", "echo 1 > a"), "good");
  await bench.run("s", "echo 2 > a");
  const folder = await bench.fork("s", "f");
  await bench.rewind("f", { at: "good" });
  expect(textAt(folder, "a")).toBe("1\n");
  for (const label of ["", "12", "two\nlines"]) await refused(bench.label("s", 1, label), "bad_input", "A label is");
});

test("a rename moves the branch in both repositories, and keeps the folder and what is staged", async () => {
  await using bench = await withSession("echo 1 > a; git commit -qam One; echo 2 > a; git add a");
  const { folder } = bench;
  await bench.create("taken");
  await refused(bench.rename("s", "taken"), "bad_input", "already a session");
  expect(await bench.rename("s", "t")).toMatchObject({ name: "t", branch: "session/t" });
  expect(bench.git("branch", "--format=%(refname:short) %(subject)")).toBe(
    "main First\nsession/t One\nsession/taken First",
  );
  expect([await bench.path("t"), bench.sh("git status -sb", folder)]).toEqual([folder, "## session/t\nM  a"]);
});

test("where the file system ignores case, a name that would share another's branch is refused", async () => {
  await using bench = await createBench();
  await bench.create("fix");
  await bench.create("other");
  bench.sh("touch .git/CoNfIg"); // How such a file system shows itself.
  await refused(bench.create("Fix"), "bad_input", "already has a branch session/fix.");
  await refused(bench.rename("other", "FIX"), "bad_input", "already has a branch session/fix.");
});

test("a rename keeps the branch's commits while the agent is on another", async () => {
  await using bench = await withSession("echo 1 > a; git commit -qam One; git switch -q main");
  const { folder } = bench;
  await bench.rename("s", "t");
  expect(bench.sh("git branch --show-current; git log -1 --format=%s session/t", folder)).toBe("main\nOne");
});

test("a fork before a prompt hands it back, and costs no folder while it only talks", async () => {
  await using bench = await withSession();
  await bench.run("s");
  const fork = (name, cut) =>
    bench.open(async (runtime) => forkSession(runtime, await findSession(runtime, "s"), { name, cut }));
  expect((await fork("f", { before: 1 })).selectedText).toBe("Do the work");
  await refused(fork("g", { before: 2 }), "bad_input", "takes a user message");
  await bench.run("f");
  expect(await bench.names()).toEqual(["f", "s"]);
  expect(readdirSync(join(bench.home, "sandboxes"))).toEqual([expect.stringMatching(/^s-/)]);
});

test("the tree shows forks under their sources, and the attempts that rewinds left", async () => {
  await using bench = await withSession();
  await bench.run("s");
  await bench.run("s");
  await bench.fork("s", "f");
  await bench.fork("f", "g");
  await bench.rewind("s", { at: 2 });
  expect(await bench.tree("g")).toMatchObject([
    {
      session: { name: "s" },
      attempts: [{ fromSeq: 3, toSeq: 4 }],
      forks: [{ session: { name: "f" }, forks: [{ session: { name: "g" }, forks: [] }] }],
    },
  ]);
});
