import { expect, test } from "vitest";
import { createBench } from "./bench.ts";

test("the agent's stash and branch outlive the user's branch that they stand on, and are not copied to the user", async () => {
  await using bench = await createBench();
  bench.sh("git switch -qc feature; echo 1 > theirs; git add theirs; git commit -qm Theirs; git switch -q main");
  await bench.create("s");
  const onFeature = "git switch -qc side feature; echo 2 > theirs; git commit -qam Side; echo 3 > theirs; git stash -q";
  await bench.run("s", `${onFeature}; git switch -q session/s`);
  const stash = bench.sh("git rev-parse stash", await bench.path("s"));
  expect(() => bench.sh(`git cat-file -e ${stash}`)).toThrow();

  await bench.gc();
  bench.sh("git branch -qD feature; git reflog expire --expire=now --all; git gc -q --prune=now");
  const fork = await bench.fork("s", "f");
  const back = "git switch -q side; git stash pop -q; cat theirs; git log --format=%s -2";
  expect(bench.sh(back, fork)).toBe("3\nSide\nTheirs");
});
