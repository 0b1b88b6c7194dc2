import { describe, expect, test } from "vitest";
import { findSession } from "../../src/sessions/find.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { say } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { bash, textAt, write } from "../support/world.ts";
import { createBench } from "./bench.ts";
import { sharedOpening } from "./openings.ts";

const files = { a: "0\n", b: "0\n", ".gitignore": "*.local\n" };

/** A session of two commands, whose results are entries 3 and 5. */
function twoCommandsOpening(more) {
  const copy = sharedOpening({ files }, async (bench) => {
    await bench.create("s", more);
    await bench.run("s", "echo 1 > a", "echo 2 > a");
    return { folder: await bench.path("s") };
  });
  return async () => {
    const bench = await copy();
    return Object.assign(bench, { edit: (script) => bench.sh(script, bench.folder) });
  };
}
const [begin, beginHere] = [twoCommandsOpening({}), twoCommandsOpening({ here: true })];

/** The entries of edits by hand that `tree` and `show` lead to. */
async function editsOf(bench, name = "s") {
  const [{ attempts }] = await bench.tree(name);
  const edits = new Map();
  for (const at of [...attempts.map(({ entryId }) => entryId), undefined])
    for (const entry of (await bench.show(name, at)).entries) if (entry.byHand) edits.set(entry.id, entry);
  return [...edits.values()];
}

/** What a fork of each has at `path`. */
async function versionsOf(bench, path) {
  const texts = [];
  for (const { id } of await editsOf(bench)) texts.push(textAt(await bench.fork("s", `f-${id}`, { at: id }), path));
  return texts;
}

const timesTold = (bench, words) => JSON.stringify(bench.provider.requests.at(-1).body).split(words).length - 1;

test("an edit outlives two rewinds and gc, and the rewind says where it is", async () => {
  await using bench = await begin();
  bench.edit("echo mine > b; echo mine > notes.local");
  const { warnings } = await bench.rewind("s", { at: 5 });
  await bench.rewind("s", { at: 3 });
  await bench.gc();

  const [edit] = await editsOf(bench);
  expect(edit).toMatchObject({ seq: 7, changed: ["b"], changedLocal: ["notes.local"] });
  expect(warnings).toEqual([
    `This takes back edits by hand to b, notes.local. They are kept: offshoot fork s --at ${edit.id}`,
  ]);
  expect((await bench.tree("s"))[0].attempts).toContainEqual({
    fromSeq: 7,
    toSeq: 7,
    entryId: edit.id,
    title: "b, notes.local",
    byHand: true,
  });
  expect(await versionsOf(bench, "b")).toEqual(["mine\n"]);
  await bench.rewind("s", { at: edit.id });
  expect(bench.sh("cat a b notes.local", await bench.path("s"))).toBe("2\nmine\nmine");
});

test("an undo brings edits back and keeps those made since, and the model is told once", async () => {
  await using bench = await begin();
  const before = (await bench.show("s")).entries;
  bench.edit("echo first > b");
  await bench.rewind("s", { at: 3 });
  bench.edit("echo second > b");
  await bench.rewind("s", "undo");
  expect(textAt(bench.folder, "b")).toBe("first\n");
  await bench.rewind("s", "undo");
  expect(textAt(bench.folder, "b")).toBe("second\n");
  await bench.rewind("s", "undo");

  expect((await bench.show("s")).entries).toEqual(before);
  expect(await versionsOf(bench, "b")).toEqual(["first\n", "second\n"]);
  await bench.run("s");
  expect((await bench.show("s")).entries[before.length]).toMatchObject({ byHand: true, changed: ["b"] });
  expect(timesTold(bench, "changed outside this conversation: b.")).toBe(1);
});

test("each version that an operation checkpointed has an entry, and the model is told of them once", async () => {
  await using bench = await begin();
  const operations = {
    diff: () => bench.diff("s"),
    fork: () => bench.fork("s", "present"),
    commit: () => bench.commitWork("s"),
    merge: () => bench.merge("s"),
    archive: () => bench.archive("s"),
    gc: () => bench.gc(),
    sync: () => bench.sh("echo theirs > c; git add c; git commit -qm Theirs") || bench.sync("s"),
  };
  for (const [name, operate] of Object.entries(operations)) {
    bench.sh(`echo ${name} > b`, await bench.path("s"));
    await operate();
  }
  expect(await versionsOf(bench, "b")).toEqual(Object.keys(operations).map((name) => `${name}\n`));
  await bench.run("s");
  expect(timesTold(bench, "changed outside this conversation: b.")).toBe(1);
});

test("gc gives an edit its entry without making the session the latest", async () => {
  await using bench = await begin();
  const { updatedAt } = (await bench.show("s")).session;
  bench.edit("echo mine > b");
  await bench.gc();
  const { session, entries } = await bench.show("s");
  expect([session.updatedAt, entries.at(-1).byHand]).toEqual([updatedAt, true]);
});

test("a branch that was made by hand outlives two rewinds, and a mere 'git status' makes no entry", async () => {
  await using bench = await begin();
  bench.edit("touch b; git status");
  await bench.rewind("s", { at: 6 });
  expect(await editsOf(bench)).toEqual([]);
  bench.edit("git branch idea");
  expect((await bench.rewind("s", { at: 5 })).warnings.join()).toContain("changes by hand to git's state");
  await bench.rewind("s", { at: 3 });
  const [{ id }] = await editsOf(bench);
  expect(bench.sh("git branch --list idea", await bench.fork("s", "f", { at: id }))).toContain("idea");
});

test("with no entries yet, the first prompt stays entry 1, and a rewind still keeps an edit", async () => {
  await using bench = await createBench({ files });
  const folder = await bench.edited("s", "echo early > b");
  await bench.commitWork("s");
  await bench.run("s", "echo 1 > a");
  await bench.rewind("s", { before: 1 });
  expect(textAt(folder, "b")).toBe("early\n");

  bench.sh("echo late > b", folder);
  await bench.rewind("s", "undo");
  await bench.rewind("s", { at: 1 });
  expect(await versionsOf(bench, "b")).toEqual(["late\n"]);
});

test("in a shared folder, another session's work is named as that, and is no edit by hand", async () => {
  await using bench = await begin();
  await bench.open(async (runtime) => {
    const { sandboxId } = await findSession(runtime, "s");
    await createSession(runtime, { name: "other", sandbox: { mode: "continue", sandboxId } });
  });
  await bench.run("other", "echo theirs > c");
  bench.edit("echo mine > b");
  await bench.run("s");
  expect((await bench.show("s")).entries.filter(({ kind }) => kind === "note")).toMatchObject([
    { changed: ["c"], byHand: undefined, text: expect.stringContaining("the work of other") },
    { changed: ["b"], byHand: true },
  ]);
});

test.each([
  ["in a call", "tool_ran", "resume"],
  ["between two steps", "result_committed", "stop"],
])("each version that was checkpointed while a run was interrupted %s can be forked", async (_, point, command) => {
  await using bench = await begin();
  bench.provider.reply(bash("echo 3 > a"), say("Done."));
  await bench.offshoot("run", "Go on", "--session", "s", { env: { OFFSHOOT_CRASH_AT: point } });
  for (const text of ["first", "second"]) {
    bench.edit(`echo ${text} > b`);
    await bench.diff("s");
  }
  bench.edit("echo third > b");
  await bench.json(command, "s");
  const notes = (await bench.show("s")).entries.filter(({ kind }) => kind === "note");
  expect(notes.map(({ byHand }) => byHand)).toEqual([point === "tool_ran" ? undefined : true, true]);
  expect(textAt(await bench.fork("s", "first", { at: notes[0].seq }), "b")).toBe("first\n");
  expect(textAt(await bench.fork("s", "second", { at: notes[1].seq }), "b")).toBe("second\n");
});

test("what a commit hook reformats is no edit by hand, and the edit from before it can be forked", async () => {
  await using bench = await begin();
  bench.sh("printf '#!/bin/sh\\necho tidy > b; git add b' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
  bench.edit("echo mine > b");
  await bench.commitWork("s");
  expect([textAt(bench.folder, "b"), await versionsOf(bench, "b")]).toEqual(["tidy\n", ["mine\n"]]);
});

describe("between two calls", () => {
  /** Runs the calls, and each script just before the model gives its call. */
  const runWithEdits = (bench, steps) =>
    bench.open(async (runtime) => {
      const replies = steps.map(([script, call]) => () => {
        bench.edit(script);
        return call;
      });
      bench.provider.reply(...replies, say("Done."));
      const session = await findSession(runtime, "s");
      expect(await runInput(runtime, session, { text: "Go on" })).toMatchObject({ status: "completed" });
    });

  test("in the user's own folder, their edit can be forked although the call overwrote it", async () => {
    await using bench = await beginHere();
    await runWithEdits(bench, [["echo mine > b", bash("echo agent > b")]]);
    expect(timesTold(bench, "changed outside this conversation: b.")).toBe(1);
    expect(await versionsOf(bench, "b")).toEqual(["mine\n"]);
  });

  test("so can an edit that the write tool replaced", async () => {
    await using bench = await begin();
    await runWithEdits(bench, [["echo mine > b", write("b", "agent\n")]]);
    expect(await versionsOf(bench, "b")).toEqual(["mine\n"]);
  });

  test("a log that keeps growing is news only once in a run", async () => {
    await using bench = await beginHere();
    await runWithEdits(bench, Array(3).fill(["echo line >> server.local", bash("true")]));
    expect(await editsOf(bench)).toHaveLength(3);
    expect(timesTold(bench, "server.local")).toBe(1);
  });
});
