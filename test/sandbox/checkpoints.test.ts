import fc from "fast-check";
import { expect, test } from "vitest";
import { createBench } from "../files/bench.ts";
import { snapshot } from "../files/disk.ts";
import { operation, perform } from "../files/operations.ts";

const step = fc.record({ operations: fc.array(operation, { minLength: 3, maxLength: 10 }), turn: fc.nat() });
const history = fc.array(step, { minLength: 2, maxLength: 4 });
const numRuns = Number(process.env.OFFSHOOT_PROPERTY_RUNS ?? 6);

test.each([
  ["a checkout of its own", { git: true, here: false, seed: 1 }],
  ["a plain folder", { git: false, here: true, seed: 2 }],
])("in %s every checkpoint restores exactly, into a fork and in place in any order", async (_, { git, here, seed }) => {
  const restoresExactly = fc.asyncProperty(history, async (steps) => {
    await using bench = await createBench({ git, files: { a: "0\n", "d/a": "1\n", "d/x/a": "2\n" } });
    if (git) bench.git("config", "core.autocrlf", "true");
    const folder = await bench.edited("s", "true", { here });
    const moments = [];
    for (const { operations, turn } of steps) {
      for (const each of operations) perform(folder, each);
      await bench.run("s");
      moments.push({ turn, at: (await bench.show("s")).entries.at(-1).id, files: snapshot(folder) });
    }

    for (const [index, { at, files }] of moments.toSorted((a, b) => a.turn - b.turn).entries()) {
      expect((await bench.rewind("s", { at })).skipped).toEqual([]);
      expect(snapshot(folder)).toEqual(files);
      expect(snapshot(await bench.fork("s", `fork-${index}`, { at: moments[index].at }))).toEqual(moments[index].files);
    }
  });
  await fc.assert(restoresExactly, { seed, numRuns, endOnFailure: true });
});

test("whatever was done to the files, a merge lands what git itself would commit, and a sync hands it on", async () => {
  const landsExactly = fc.asyncProperty(fc.array(operation, { minLength: 8, maxLength: 20 }), async (operations) => {
    await using bench = await createBench({ files: { a: "0\n", "d/a": "1\n", "d/x/a": "2\n" } });
    const [folder, other] = [await bench.edited("s", "true"), await bench.edited("other", "true")];
    for (const each of operations) perform(folder, each);
    const tree = bench.sh("git add -A; git write-tree; git reset -q", folder);

    await bench.merge("s");
    expect(bench.sh("git rev-parse 'main^{tree}'; git status --porcelain")).toBe(tree);
    await bench.sync("other");
    expect(snapshot(other)).toEqual(snapshot(bench.repo));
  });
  await fc.assert(landsExactly, { seed: 3, numRuns, endOnFailure: true });
});

test("a rewrite that keeps a file's size and times is seen, however soon it follows a checkpoint", async () => {
  await using bench = await createBench();
  await bench.create("s");
  const rewrites = [1, 2, 3].map((digit) => `echo ${digit} > a; touch -t 202001010000 a`);
  await bench.run("s", ...rewrites);
  const results = (await bench.show("s")).entries.filter(({ kind }) => kind === "tool_result");
  expect(results.map(({ changed }) => changed)).toEqual([["a"], ["a"], ["a"]]);
});
