// A path can go from one class to another between two checkpoints.
import { expect, test } from "vitest";
import { write } from "../support/world.ts";
import { snapshot } from "./disk.ts";
import { sessionOpening } from "./openings.ts";

const files = { a: "0\n", ".gitignore": "out\n.env\n*.db\n" };
const withSession = sessionOpening({ files });
const tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' > out/CACHEDIR.TAG";

test("a folder whose ignore rule the write tool takes away keeps all its files in the next checkpoints", async () => {
  await using bench = await withSession();
  const at = await bench.run("s", "mkdir out; echo 1 > out/old", write(".gitignore", ""), write("out/new", "2"));
  const folder = await bench.path("s");
  const then = snapshot(folder);
  await bench.run("s", "echo 1 > a");
  expect(snapshot(await bench.fork("s", "f", { at }))).toEqual(then);
  await bench.rewind("s", { at });
  expect(snapshot(folder)).toEqual(then);
});

test("what is only named like the log of an ignored database is work", async () => {
  await using bench = await withSession(
    "mkdir out dev.db-journal; touch out/x out-wal dev.db dev.db-wal dev.db-journal/main.c",
  );
  expect(await bench.changed("s")).toEqual(["dev.db-journal/main.c", "out-wal"]);
});

test.each([
  ["in its folder", false],
  ["while its folder is freed", true],
])("local files stay out of the work when a sync takes their ignore rule away, %s", async (_, isFreed) => {
  await using bench = await withSession();
  await bench.run("s", "echo 1 > a; echo secret > .env; mkdir out; echo 1 > out/built");
  if (isFreed) await bench.gc();
  bench.commit({ ".gitignore": "", "out/readme": "Theirs\n" });
  await bench.sync("s");
  await bench.run("s", "grep secret .env; test -e out/built; git add -A");
  expect(await bench.changed("s")).toEqual(["a"]);
});

test.each([
  ["local", "true", false],
  ["local, with the folder freed", "true", true],
  ["work", "echo > .gitignore", false],
])("a rewind brings back a folder that has become a cache, and was %s", async (_, prepare, isFreed) => {
  await using bench = await withSession();
  const at = await bench.run("s", `${prepare}; mkdir out; echo 1 > out/changed; echo 1 > out/same; echo 1 > out/gone`);
  const then = snapshot(await bench.path("s"));
  await bench.run("s", `echo out > .gitignore; ${tag}; echo 2 > out/changed; rm out/gone`);
  if (isFreed) await bench.gc();
  expect(await bench.rewind("s", { at })).toMatchObject({ skipped: [] });
  expect(snapshot(await bench.path("s"))).toEqual(then);
});

test.each([
  ["lost its tag", "rm out/CACHEDIR.TAG"],
  ["got a tracked file", "git add -f out/app"],
])("a rewind leaves nothing later in a cache that has since %s, and its undo brings that back", async (_, change) => {
  await using bench = await withSession();
  const at = await bench.run("s", `mkdir out; ${tag}; echo early > out/app`);
  await bench.run("s", `echo late > out/app; echo late > out/lib; ${change}`);
  const folder = await bench.path("s");
  const later = snapshot(folder);
  await bench.rewind("s", { at });
  expect(Object.values(snapshot(folder))).not.toContainEqual(expect.stringContaining("late"));
  expect(await bench.changed("s")).toEqual([]);
  await bench.rewind("s", "undo");
  expect(snapshot(folder)).toEqual(later);
});
