import { join } from "node:path";
import { expect, test } from "vitest";
import { createBench, refused } from "../files/bench.ts";

test("an export keeps what the gate knows: open conflicts, hidden paths and others' commits", async () => {
  await using bench = await createBench({ files: { picture: "\0", "api/b": "0\n", "web/a": "0\n" } });
  bench.sh("git switch -qc other; echo 1 > theirs; git add theirs; git commit -qm Theirs; git switch -q main");
  await bench.create("s");
  await bench.run("s", String.raw`git merge -q other; git sparse-checkout set web; printf '\0session' > picture`);
  bench.commit({ picture: "\0main" });
  await bench.sync("s");
  const file = join(bench.root, "s.offshoot");
  await bench.json("export", "s", "-o", file);
  await bench.json("import", file, "--name", "copy");

  await refused(bench.merge("copy"), "conflict", "the conflicts in picture.");
  await bench.run("copy", "git status");
  await bench.resolve("copy", "session", "picture");
  expect((await bench.merge("copy")).files).toEqual(["picture"]);
});
