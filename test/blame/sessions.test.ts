// Who wrote a line within a session's own history.
import { expect, test } from "vitest";
import { call, say } from "../support/provider/index.ts";
import { write } from "../support/world.ts";
import { createBlameBench } from "./bench.ts";

test("a rewind goes back to the step that is kept, and an undo to the one that was left", async () => {
  await using bench = await createBlameBench();
  await bench.create("s");
  const [kept, , again] = await bench.steps("s", write("a", "x\n"), write("a", "y\n"), write("a", "x\n"));
  await bench.rewind("s", { at: 3 });
  expect(await bench.written("a", "s")).toEqual({ x: kept });
  await bench.rewind("s", "undo");
  expect(await bench.written("a", "s")).toEqual({ x: again });
});

test("lines that git brings back keep their step, and those that it brings in have none", async () => {
  await using bench = await createBlameBench({ files: { a: "1\n2\n3\n4\n5\n6\n7\n8\n", b: "0\n" } });
  bench.sh("git switch -qc side; echo picked >> b; git commit -qam Side; git switch -q main");
  bench.sh("git switch -qc upstream; sed -i s/^1/theirs/ a; git commit -qam Theirs; git switch -q main");
  await bench.create("s");
  const [, second, stashed, , , , , settled] = await bench.steps(
    "s",
    "sed -i s/^1/first/ a; git commit -qam First",
    "sed -i s/^5/second/ a; git commit -qam Second",
    "echo stashed >> a",
    "git stash -q",
    "git switch -q --detach main",
    "git switch -q -",
    "git rebase upstream || true",
    "sed -i '/^[<=>]/d; s/^first/settled/' a; git add a; GIT_EDITOR=true git rebase --continue",
    "git cherry-pick side; git stash pop",
  );
  const expected = { settled, second, stashed };
  expect(await bench.written("a", "s")).toEqual(expected);
  expect(await bench.written("b", "s")).toEqual({});
  bench.sh("git merge -q upstream");
  await bench.merge("s");
  expect(await bench.written("a")).toEqual(expected);
  expect(await bench.written("b")).toEqual({});
});

test("lines that a session takes from another's unmerged branch stay that session's", async () => {
  await using bench = await createBlameBench({ files: { a: "0\n", b: "0\n" } });
  await bench.create("source");
  const [picked, merged] = await bench.steps("source", "echo picked >> a; git commit -qam A", "echo merged >> b");
  await bench.commitWork("source");
  await bench.create("s");
  await bench.run("s", "git cherry-pick -x session/source~", "git merge --no-edit session/source");
  await bench.merge("s", { squash: true });
  expect([await bench.written("a"), await bench.written("b")]).toEqual([{ picked }, { merged }]);
});

test.each(["merges", "rebases"])("a sync that %s keeps the steps of files that it does not touch", async (how) => {
  await using bench = await createBlameBench();
  bench.sh("echo 1 > theirs; git add -A; git commit -qm Theirs");
  await bench.create("s");
  const steps = await bench.steps("s", "echo one > b; git add b; git commit -qm B --date=2001-01-01", "echo two > c");
  bench.sh(`echo 2 > theirs; git commit -qam Again ${how === "rebases" ? "--amend" : ""}`);
  await bench.sync("s");
  const [three] = await bench.steps("s", "echo three > d");
  bench.sh("echo 3 > theirs; git commit -qam Later");
  await bench.sync("s");
  await bench.merge("s");
  const written = [await bench.written("b"), await bench.written("c"), await bench.written("d")];
  expect(written).toEqual([{ one: steps[0] }, { two: steps[1] }, { three }]);
});

test("a sync that only moves on to another session's commits leaves those their steps", async () => {
  await using bench = await createBlameBench();
  await bench.create("source");
  const [first] = await bench.steps("source", "echo first >> a");
  await bench.commitWork("source");
  await bench.create("s");
  await bench.sync("s", { from: "session/source" });
  const [own] = await bench.steps("s", "echo own >> a");
  await bench.merge("s");
  expect(await bench.written("a")).toEqual({ first, own });
});

test("what the user brought along, and what a hook wrote, has no step", async () => {
  await using bench = await createBlameBench();
  bench.sh(`echo brought >> a; printf '#!/bin/sh\\necho hooked >> a; git add a' > .git/hooks/pre-commit
    chmod +x .git/hooks/pre-commit`);
  await bench.create("s", { withChanges: true });
  const [one] = await bench.steps("s", "echo one >> a");
  await bench.commitWork("s");
  const [two] = await bench.steps("s", "echo two >> a");
  expect((await bench.blame("a", "s")).lines.map(({ text }) => text)).toEqual(["0", "brought", "one", "hooked", "two"]);
  expect(await bench.written("a", "s")).toEqual({ one, two });
});

test("line endings, filters, a missing last newline and an odd name change nothing", async () => {
  const odd = 'odd "näme"\t*.txt';
  const attributes = "*.crlf eol=crlf\n*.rot filter=rot\n";
  await using bench = await createBlameBench({ files: { ".gitattributes": attributes, [odd]: "last" } });
  bench.sh("for way in clean smudge; do git config filter.rot.$way 'tr a-z n-za-m'; done");
  bench.commit({ "a.crlf": "old\r\n", "a.rot": "old\n" });
  await bench.create("s");
  const [step] = await bench.steps("s", `printf 'new\\r\\n' >> a.crlf; echo new >> a.rot; printf '\\nnew' >> '${odd}'`);
  const all = (session?) => Promise.all(["a.crlf", "a.rot", odd].map((file) => bench.written(file, session)));
  expect(await all("s")).toEqual(Array(3).fill({ new: step }));
  await bench.merge("s", { squash: true });
  bench.sh("printf 'mine\\r\\n' >> a.crlf; echo mine >> a.rot; git commit -qam Mine; echo more >> a.rot");
  expect(await all()).toEqual(Array(3).fill({ new: step }));
});

test("a subagent's lines are its own, and the agent's tool says so", async () => {
  await using bench = await createBlameBench();
  bench.sh(`mkdir -p ${bench.home}/agents; cd ${bench.home}/agents
    printf 'name: lead\\nprompt: Lead\\nsubagents: [helper]\\n' > lead.yaml
    printf 'name: helper\\ndescription: Helps\\nprompt: Help\\n' > helper.yaml`);
  await bench.create("s", { agent: "lead" });
  const delegate = call("subagent", { agent: "helper", prompt: 'Add a "line"' });
  await bench.run("s", delegate, "echo child >> a", say("Added."), "echo lead >> a", call("blame", { path: "a" }));
  expect(bench.provider.requests.at(-1).results.at(-1).text.split("\n")).toEqual([
    "Line 1: no step is known.",
    expect.stringMatching(/^Line 2: session \S+, entry 3, anthropic\/\S+ Prompt: "Add a \\"line\\""$/),
    expect.stringMatching(/^Line 3: session s, entry 5, anthropic\/\S+ Prompt: "Do the work"$/),
  ]);
});
