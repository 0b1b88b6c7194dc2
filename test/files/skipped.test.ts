// What is excluded, or passes a limit, is named to the user and the model, and is never written, moved or deleted.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { textAt, writeFiles } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { snapshot } from "./disk.ts";

const files = { a: "0\n", ".gitignore": "data\nout\n.env\n*.log\n" };

async function configured(config) {
  const bench = await createBench({ files });
  writeFiles(bench.home, { "config.yaml": config });
  await bench.create("s");
  return bench;
}

const random = (path, bytes) => `head -c ${bytes} /dev/urandom > ${path}`;

test.each([
  ["what the config excludes", "exclude: [data/]", "echo 1 > data/x", "data (excluded in the config)"],
  ["an excluded part of a local folder", "exclude: ['*.ckpt']", "echo 1 > data/x.ckpt", "data/x.ckpt (excluded"],
  ["a file past its limit", "limits: {file: 50KiB}", random("data/x", 60_000), "data/x (over 50"],
  [
    "the largest of local files that are too large together",
    "limits: {localSize: 100KiB}",
    `${random("data/x", 40_000)}; ${random("data/y", 40_000)}; ${random("out/z", 40_000)}`,
    "data (the largest of local files that pass 100",
  ],
  [
    "the largest of local files that are too many",
    "limits: {localPaths: 100}",
    "mkdir data/1 data/2; for n in $(seq 60); do touch data/1/$n data/2/$n; done",
    "data (the largest of local files that pass 100 paths)",
  ],
  [
    "what adds too much to the history",
    "limits: {history: 100KiB}",
    random("data/x", 200_000),
    "data (its changes were",
  ],
])("%s is named once, and outlives a rewind, gc and archive", async (_, config, script, named) => {
  await using bench = await configured(config);
  const at = await bench.run("s", "echo early > .env");
  await bench.run("s", `mkdir data out; echo late > .env; ${script}`, "echo 1 > a");
  const folder = await bench.path("s");
  const data = snapshot(join(folder, "data"));
  expect(bench.notices.filter((text) => text.includes(named))).toHaveLength(1);
  expect(bench.provider.requests.at(-1).text.split(named)).toHaveLength(2);

  const fork = await bench.fork("s", "f");
  expect([textAt(fork, ".env"), bench.sh("find . -path './data/*'", fork)]).toEqual(["late\n", ""]);
  expect(bench.notices.at(-1)).toContain(named);
  await bench.run("f", "echo 2 > a");
  expect(await bench.changed("f")).toEqual(["a"]);

  expect((await bench.rewind("s", { at })).warnings.join()).toContain(named);
  expect([textAt(folder, ".env"), existsSync(join(folder, "out"))]).toEqual(["early\n", false]);
  expect((await bench.gc()).kept).toHaveLength(1);
  await refused(bench.archive("s"), "refused", "data");
  expect(snapshot(join(folder, "data"))).toEqual(data);
});

test("a path that was stored before it passed a limit is left as it is by a rewind to then", async () => {
  await using bench = await configured("limits: {localSize: 100KiB}");
  const at = await bench.run("s", "mkdir data; echo early > data/x");
  await bench.run("s", random("data/x", 200_000));
  const folder = await bench.path("s");
  const before = snapshot(folder);
  expect((await bench.rewind("s", { at })).skipped).toEqual(["data"]);
  expect(snapshot(folder)).toEqual(before);
  expect(textAt(await bench.fork("s", "f", { at }), "data/x")).toBe("early\n");
});

test("a path is stored again once its limit is raised", async () => {
  await using bench = await configured("limits: {localSize: 100KiB}");
  await bench.run("s", `mkdir data; ${random("data/x", 200_000)}`);
  writeFiles(bench.home, { "config.yaml": "limits: {localSize: 1MiB}" });
  expect(snapshot(await bench.fork("s", "f"))).toEqual(snapshot(await bench.path("s")));
});

test("exclude does not hide a work file", async () => {
  await using bench = await configured("exclude: ['*.txt']");
  await bench.run("s", "echo 1 > work.txt");
  expect([await bench.changed("s"), bench.notices]).toEqual([["work.txt"], []]);
});

test("with the default limits, 30 GB of ignored data in the user's folder is named, and none of it is stored", async () => {
  await using bench = await createBench({ files });
  const sparse = (path, size) => {
    writeFiles(bench.repo, { [path]: "" });
    truncateSync(join(bench.repo, path), size);
  };
  for (let index = 0; index < 30; index++) sparse(`data/${index}`, 1e9);
  sparse("huge.log", 2 ** 31);
  await bench.create("s", { here: true });
  await bench.run("s", "echo 1 > .env");
  expect(bench.notices.join()).toMatch(/data \(the largest of local files that pass 10.*huge\.log \(over 1/);
  await bench.rewind("s", { at: 1 }, { force: true });
  expect([textAt(bench.repo, ".env"), statSync(join(bench.repo, "data/29")).size]).toEqual([undefined, 1e9]);
  expect(Number.parseInt(bench.sh(`du -sk ${bench.home}`), 10)).toBeLessThan(10_000);
});

test("a file that keeps changing is named as not exact, in those checkpoints only", async () => {
  await using bench = await configured("limits: {database: 0}");
  const file = join(await bench.path("s"), "busy.log");
  // It is large, so that the writer gets a turn during every reading of it.
  const script = `const fs = require("fs"), file = fs.openSync(process.argv[1], "w");
    fs.ftruncateSync(file, 64 * 2 ** 20);
    fs.writeSync(1, "ready");
    for (let count = 0; ; count++) {
      fs.writeSync(file, String(count), 0);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }`;
  const writer = spawn(process.execPath, ["-e", script, file]);
  onTestFinished(() => void writer.kill("SIGKILL"));
  await once(writer.stdout, "data");
  const during = await bench.run("s");
  expect(bench.notices.join()).toContain("busy.log (not exact: it kept changing");
  writer.kill("SIGKILL");
  await once(writer, "close");
  const after = await bench.run("s", "echo settled > busy.log");

  bench.notices.length = 0;
  expect(textAt(await bench.fork("s", "exact", { at: after }), "busy.log")).toBe("settled\n");
  expect(bench.notices).toEqual([]);
  expect((await bench.rewind("s", { at: during })).warnings.join()).toContain("busy.log (not exact");
});
