// Local files that hold their own folder's path get the path of each folder that they are written to.
import { readFileSync, readlinkSync, realpathSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textAt, writeFiles } from "../support/world.ts";
import { createBench } from "./bench.ts";
import { snapshot, timesIn } from "./disk.ts";

const files = { a: "0\n", ".gitignore": ".venv\nbuild\nnode_modules\n" };

/** What installers and build tools write in `folder`. */
const installed = (folder) => ({
  ".venv/pyvenv.cfg": `command = /usr/bin/python3 -m venv ${folder}/.venv\n`,
  ".venv/bin/pytest": `#!${folder}/.venv/bin/python\n`,
  ".venv/bin/activate": `VIRTUAL_ENV="${folder}/.venv"\n`,
  ".venv/lib/site-packages/app.pth": `${folder}\n`,
  ".venv/lib/site-packages/__editable___app_finder.py": `MAPPING = {'app': '${folder}/src/app'}\n`,
  ".venv/lib/site-packages/app.dist-info/direct_url.json": `{"url": "file://${folder}"}`,
  "node_modules/.bin/vite": `export NODE_PATH="${folder}/node_modules/a:${folder}/node_modules/b"\n`,
  "node_modules/p/flags": `-I${folder}/include é\n`,
});
const built = (folder) => ({ "build/CMakeCache.txt": `CMAKE_HOME_DIRECTORY:INTERNAL=${folder}\n` });
const expectFiles = (folder, wanted) =>
  expect(Object.fromEntries(Object.keys(wanted).map((path) => [path, textAt(folder, path)]))).toEqual(wanted);

test("scripts, caches and absolute links lead into a new session, its fork, and a folder that is written elsewhere", async () => {
  await using bench = await createBench({ files });
  writeFiles(bench.repo, installed(bench.repo));
  bench.sh('ln -s "$PWD/a" node_modules/own; ln -s /bin/sh .venv/bin/python; chmod +x .venv/bin/pytest');
  const user = snapshot(bench.repo);
  const expectOwn = (folder) => {
    expectFiles(folder, { ...installed(folder), ...built(folder) });
    expect(bench.sh("readlink node_modules/own .venv/bin/python; test -x .venv/bin/pytest", folder)).toBe(
      `${folder}/a\n/bin/sh`,
    );
    expect(timesIn(folder)[".venv/bin/pytest"]).toBe(timesIn(bench.repo)[".venv/bin/pytest"]);
  };
  const source = await bench.edited("s", "true");
  writeFiles(source, built(source));
  const at = await bench.run("s");
  expectOwn(source);
  await bench.run("s", "rm -r .venv build node_modules");

  // The fork goes back to a checkpoint that was taken in its source's folder.
  const fork = await bench.fork("s", "f");
  await bench.rewind("f", { at });
  expectOwn(fork);
  expectOwn(await bench.fork("f", "g"));
  await bench.run("g", "true");
  expect((await bench.show("g")).entries.at(-2)).toMatchObject({ kind: "tool_result", changedLocal: [] });

  await bench.gc();
  renameSync(bench.home, `${bench.home}-moved`);
  bench.env.OFFSHOOT_HOME = `${bench.home}-moved`;
  const rebuilt = await bench.path("f");
  expect(rebuilt).not.toBe(fork);
  expectOwn(rebuilt);
  expect(snapshot(bench.repo)).toEqual(user);
});

test("work files, binary files and paths that only look like the folder's are not rewritten", async () => {
  await using bench = await createBench({ files });
  const source = await bench.edited("s", 'ln -s "$PWD/a" link');
  const kept = {
    "notes.md": `${source}/a\n`,
    "build/app": `\0ELF ${source}/lib\0`,
    "build/others": `${source}-other/a ${source}.bak ${source}2 /mnt${source}/a\n`,
  };
  writeFiles(source, kept);
  const fork = await bench.fork("s", "f");
  expectFiles(fork, kept);
  expect(readlinkSync(join(fork, "link"))).toBe(`${source}/a`);
});

test("a relative link that leaves the folder keeps its real target, and one that stays inside stays relative", async () => {
  await using bench = await createBench({ files });
  writeFiles(bench.root, { "shared/index.js": "shared\n" });
  bench.sh("mkdir node_modules; ln -s ../../shared node_modules/shared; ln -s ../a node_modules/own");
  await bench.create("s");
  await bench.run("s", "grep shared node_modules/shared/index.js");
  await bench.fork("s", "f");
  await bench.gc();
  for (const folder of [await bench.path("s"), await bench.path("f")]) {
    expect(realpathSync(join(folder, "node_modules/shared"))).toBe(join(bench.root, "shared"));
    expect(readlinkSync(join(folder, "node_modules/own"))).toBe("../a");
  }
  await bench.run("s", "rm -r node_modules");
  await bench.rewind("s", { at: 1 });
  expect(readFileSync(join(await bench.path("s"), "node_modules/shared/index.js"), "utf8")).toBe("shared\n");
});

test("in the user's own folder a rewind writes links and scripts back exactly as they were", async () => {
  await using bench = await createBench({ files });
  writeFiles(bench.repo, installed(bench.repo));
  bench.sh('cd node_modules; ln -s ../../shared out; ln -s ../../repo/a back; ln -s "$PWD" absolute');
  const before = snapshot(bench.repo);
  await bench.create("s", { here: true });
  await bench.run("s", "git clean -xfd");
  await bench.rewind("s", { at: 1 });
  expect(snapshot(bench.repo)).toEqual(before);
  const fork = await bench.fork("s", "f");
  expect(realpathSync(join(fork, "node_modules/back"))).toBe(join(fork, "a"));
});
