import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createBench } from "../files/bench.ts";
import { snapshot, timesIn } from "../files/disk.ts";
import { operation, perform } from "../files/operations.ts";
import { bash, textAt, until, writeFiles } from "../support/world.ts";

/** Each may fail, as when there is nothing to stash. Those on `.gitignore` move paths from one class to the other. */
const command = fc.constantFrom(
  ...["git add -A", "git add -f x", "git rm -rq --cached d", "git commit -qam Work", "git stash -q", "git stash pop"],
  ...["git branch -f side", "git switch -q side", "git switch -q --detach", "git tag -f mark", "git merge side"],
  ...["echo d >> .gitignore", "rm -f .gitignore"],
);
const step = fc.record({
  operations: fc.array(operation, { minLength: 3, maxLength: 10 }),
  commands: fc.array(command, { maxLength: 4 }),
  turn: fc.nat(),
});
const history = fc.array(step, { minLength: 2, maxLength: 4 });
const numRuns = Number(process.env.OFFSHOOT_PROPERTY_RUNS ?? 6);

const files = { a: "0\n", "d/a": "1\n", "d/x/a": "2\n", ".gitignore": "x\ncaf*\n" };

/** A run whose one call lasts while `act` is done, since a rewind in the user's folder keeps what was done outside one. */
async function duringCall(bench, act, commands) {
  const [begun, done] = [join(bench.root, "begun"), join(bench.root, "done")];
  const wait = `echo yes > ${begun}; until test -e ${done}; do sleep 0.02; done`;
  const running = bench.run("s", bash([wait, ...commands, "true"].join("; ")));
  await until(() => textAt(begun));
  act();
  writeFiles(bench.root, { done: "" });
  await running;
  for (const file of [begun, done]) rmSync(file);
}

/** All that git knows, with the name of the folder's own branch left out. A fork has its source's branch too. */
function gitStateOf(bench, folder, name) {
  const script = `git ls-files --stage; git stash list --format=%H; git rev-parse HEAD --symbolic-full-name HEAD
    git for-each-ref refs/heads/side refs/tags; git rev-parse -q --verify MERGE_HEAD || true; git fsck --no-dangling`;
  return bench.sh(script, folder).replace(`session/${name}`, "own");
}

function localTimesOf(bench, folder) {
  const ignored = execFileSync("git", ["ls-files", "-z", "-oi", "--exclude-standard"], {
    cwd: folder,
    env: bench.env,
    stdio: "pipe",
  });
  const times = timesIn(folder);
  return ignored
    .toString("latin1")
    .split("\0")
    .map((path) => [path, times[path]]);
}

test.each([
  ["a checkout of its own", { git: true, here: false, seed: 1, config: "" }],
  [
    "a checkout whose local files are kept in the home",
    { git: true, here: false, seed: 4, config: "limits: {database: 0}" },
  ],
  ["a plain folder", { git: false, here: true, seed: 2, config: "" }],
])(
  "in %s every checkpoint restores exactly, into a fork and in place in any order",
  async (_, { git, here, seed, config }) => {
    const restoresExactly = fc.asyncProperty(history, async (steps) => {
      await using bench = await createBench({ git, files, env: { OFFSHOOT_CONFINE: "off" } });
      writeFiles(bench.home, { "config.yaml": config });
      if (git) bench.git("config", "core.autocrlf", "true");
      const folder = await bench.edited("s", "true", { here });
      const stateOf = (root, name) => ({
        files: snapshot(root),
        ...(git && { times: localTimesOf(bench, root), git: gitStateOf(bench, root, name) }),
      });
      const moments = [];
      for (const { operations, commands, turn } of steps) {
        const act = () => {
          for (const each of operations) perform(folder, each);
        };
        await duringCall(bench, act, git ? commands : commands.filter((each) => each.includes(".gitignore")));
        moments.push({ turn, at: (await bench.show("s")).entries.at(-1).id, state: stateOf(folder, "s") });
      }

      for (const [index, { at, state }] of moments.toSorted((a, b) => a.turn - b.turn).entries()) {
        expect((await bench.rewind("s", { at }, { force: here })).skipped).toEqual([]);
        expect(stateOf(folder, "s")).toEqual(state);
        const name = `fork-${index}`;
        expect(stateOf(await bench.fork("s", name, { at: moments[index].at }), name)).toEqual(moments[index].state);
      }
    });
    await fc.assert(restoresExactly, { seed, numRuns, endOnFailure: true });
  },
);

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
