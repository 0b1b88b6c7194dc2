import { chmodSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { choose, chosenIn } from "../../web/src/changes/anchors.ts";
import { blocksOf } from "../../web/src/changes/blocks.ts";
import { treeRows } from "../../web/src/changes/folders.ts";
import { editedRanges, pairsOf } from "../../web/src/changes/pairs.ts";
import { parsePatch } from "../../web/src/changes/patch.ts";
import { createWorld, writeFiles } from "../support/world.ts";

/** What real git prints for a change from `files`, read back. */
async function changed(files, change) {
  await using world = await createWorld({ files });
  if (typeof change === "function") change((path) => join(world.repo, path), world.repo);
  world.commit(typeof change === "function" ? {} : change);
  return parsePatch(world.git("diff-tree", "-r", "--patch", "--find-renames", "HEAD~", "HEAD"));
}

test("every kind of change is read, under any name", async () => {
  const odd = ["a b/c b/d.txt", 'quo"te\\.txt', "tab\tand\nnewline", "naïve 日本.ts", "trailing space "];
  const files = await changed(
    { "gone.txt": "x\n", "old é.txt": "moved\n", "run.sh": "true\n", link: "file\n", "image.png": "\0\x01" },
    (at, repo) => {
      rmSync(at("gone.txt"));
      renameSync(at("old é.txt"), at("new name.txt"));
      chmodSync(at("run.sh"), 0o755);
      rmSync(at("link"));
      symlinkSync("run.sh", at("link"));
      writeFiles(repo, { "image.png": "\0\x02", empty: "", ...Object.fromEntries(odd.map((name) => [name, name])) });
    },
  );
  expect(Object.fromEntries(files.map((file) => [file.path, file]))).toMatchObject({
    ...Object.fromEntries(odd.map((name) => [name, { status: "added" }])),
    "gone.txt": { status: "deleted", deletions: 1 },
    "new name.txt": { status: "renamed", oldPath: "old é.txt", hunks: [] },
    "run.sh": { status: "modified", newMode: "100755" },
    link: { status: "modified", newMode: "120000", additions: 1, deletions: 1 },
    "image.png": { binary: true },
    empty: { status: "added", hunks: [] },
  });
  expect(files).toHaveLength(odd.length + 6);
});

test("lines that look like git's own are lines", async () => {
  const [file, ...others] = await changed({ f: "-- a/x\nsame\r\n" }, { f: "++ b/x\nsame\r\ndiff --git a/y b/y" });
  expect(others).toEqual([]);
  expect(file.hunks[0].lines).toEqual([
    { kind: "deleted", text: "-- a/x", old: 1 },
    { kind: "added", text: "++ b/x", new: 1 },
    { kind: "same", text: "same\r", old: 2, new: 2 },
    { kind: "added", text: "diff --git a/y b/y", new: 3, unended: true },
  ]);
});

test("each hunk has its heading, and an empty diff has no files", async () => {
  const body = (first, second) =>
    `function one() {\n${" x\n".repeat(9)}${first}\nfunction two() {\n${" y\n".repeat(9)}${second}\n`;
  const [file] = await changed({ f: body(" 1", " 2") }, { f: body(" @@ -1 +1 @@ no", " 3") });
  expect(file.hunks.map(({ heading }) => heading)).toEqual(["function one() {", "function two() {"]);
  expect(parsePatch("")).toEqual([]);
});

test("the split view sets each added line against the one it replaced", async () => {
  const [file] = await changed({ f: "a\nb\nkeep\nc\n" }, { f: "A\nkeep\nC\nD\n" });
  const rows = pairsOf(file.hunks[0].lines).map((pair) => `${pair.old?.text ?? ""}|${pair.new?.text ?? ""}`);
  expect(rows).toEqual(["a|A", "b|", "keep|keep", "c|C", "|D"]);
  expect(editedRanges("let total = 1;", "let sum = 1;")).toEqual([
    [4, 9],
    [4, 7],
  ]);
  expect(editedRanges("nothing alike", "return 42;")).toBeUndefined();
});

test("the form for a new comment stays with its lines as they move, and never goes to a look-alike", async () => {
  const [first] = await changed({ f: "" }, { f: "one\n}\ntwo\n}\n" });
  const [moved] = await changed({ f: "" }, { f: "x\none\n}\ntwo\n}\n" });
  const chosen = choose(first, "new", 3, 1, "before");
  expect(chosen).toMatchObject({ path: "f", side: "new", line: 3, start_line: 1, text: "two" });
  expect(chosenIn(moved, chosen, "after")).toMatchObject({ line: 4, start_line: 2 });
  expect(chosenIn(moved, choose(first, "new", 4, 4, "before"), "after")).toBeUndefined();
});

test("a huge file waits to be asked for, and then comes in small blocks", async () => {
  const [file] = await changed({ f: "" }, { f: "line\n".repeat(3000) });
  expect(blocksOf(file, "unified").map(({ kind }) => kind)).toEqual(["head", "notice", "foot"]);
  const sizes = blocksOf(file, "unified", { fold: "open" }).flatMap(({ rows }) => rows?.length ?? []);
  expect(sizes).toEqual(Array(150).fill(20));
});

test("with its gaps filled, a diff shows every line of both files once, unless the file has changed since", async () => {
  const before = Array.from({ length: 60 }, (_, at) => `line ${at + 1}`);
  const after = before.toSpliced(40, 3).toSpliced(10, 0, "new", "newer");
  const [file] = await changed({ f: `${before.join("\n")}\n` }, { f: `${after.join("\n")}\n` });
  const gapsIn = (blocks) => blocks.filter(({ kind }) => kind === "gap").map(({ size }) => size);
  expect(gapsIn(blocksOf(file, "unified"))).toEqual([7, 24, undefined]);

  const filledFrom = (whole) => blocksOf(file, "unified", { filled: { gaps: [0, 1, 2], whole } });
  const lines = filledFrom(after).flatMap(({ rows }) => rows ?? []);
  const side = (name) => lines.filter((line) => line[name]).map((line) => [line[name], line.text]);
  expect(side("old")).toEqual(before.map((text, at) => [at + 1, text]));
  expect(side("new")).toEqual(after.map((text, at) => [at + 1, text]));
  expect(gapsIn(filledFrom(["added since", ...after]))).toHaveLength(3);
});

test("the tree puts folders first, and joins those that hold only a folder", () => {
  const paths = ["z.ts", "src/deep/er/b10.ts", "src/deep/er/b2.ts", "src/a.ts"];
  const rows = treeRows(paths.map((path) => ({ path }))).map(({ name, depth }) => " ".repeat(depth) + name);
  expect(rows).toEqual(["src", " deep/er", "  b2.ts", "  b10.ts", " a.ts", "z.ts"]);
});
