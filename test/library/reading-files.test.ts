import { spawnSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { bash, writeFiles } from "../support/world.ts";
import { createBench } from "./files-bench.ts";

test("each kind of file is read at its step, once the folder is gone, and an ignored folder is one item", async () => {
  await using bench = await createBench(undefined, { files: { "src/a": "0\n", ".gitignore": "node_modules\n.env\n" } });
  appendFileSync(join(bench.home, "config.yaml"), "limits: {database: 1MiB}\n");
  const session = await bench.create();
  const script = `set -e; echo 1 > src/a; seq 300000 > large; echo KEY=1 > .env
    mkdir -p node_modules/.pnpm/left node_modules/many; cd node_modules; seq 300000 > .pnpm/left/index.js
    ln -s .pnpm/left left; ln -s ../src own; (cd many; touch $(seq 100)); cd ..
    ln -s src/a file-link; ln -s src folder-link; ln -s loop loop; ln -s /src/a absolute; ln -s ../src/a outside
    git init -q inner; echo nested > inner/n`;
  await bench.run(session, "Make", bash(script), bash("rm -r src/a large node_modules inner .env"));
  await bench.library.gc();
  const at = (await session.entries()).find(({ kind }) => kind === "tool_result").seq;
  const read = async (path) => `${await session.readFile(path, { at })}`;

  for (const path of ["src/a", "./src/a", "file-link", "folder-link/a", "node_modules/own/a"])
    expect(await read(path)).toBe("1\n");
  for (const path of ["large", "node_modules/left/index.js"]) expect(await read(path)).toHaveLength(1_988_895);
  expect([await read("inner/n"), await read("node_modules/many/77")]).toEqual(["nested\n", ""]);
  expect(`${await session.readFile("src/a", { at: 1 })}`).toBe("0\n");
  for (const path of ["src", "loop", "absolute", "outside", "inner/.git/HEAD", ".git/config", "node_modules/many/0"])
    await expect(read(path)).rejects.toMatchObject({ code: "not_found" });
  for (const path of ["../repo/src/a", "/etc/passwd", "", undefined])
    await expect(read(path)).rejects.toMatchObject({ code: "bad_input", hint: expect.any(String) });
  // An option that was ignored would give today's file for an earlier one, or every customer's sessions.
  for (const options of [at, null, { seq: at }])
    for (const attempt of [
      session.readFile.bind(session, "large"),
      session.listFiles.bind(session),
      bench.library.listSessions.bind(bench.library),
    ])
      await expect(attempt(options)).rejects.toMatchObject({ code: "bad_input", hint: expect.any(String) });
  await expect(session.readFile("src/a")).rejects.toMatchObject({ code: "not_found" });

  const list = (options) => session.listFiles({ at, ...options });
  const work = [".gitignore", "absolute", "file-link", "folder-link", "inner/n", "large", "loop", "outside", "src/a"];
  expect(await list({})).toEqual(work);
  expect(await list({ ignored: true })).toEqual([...work, ".env", "node_modules/"].sort());
  expect([await list({ under: "src/" }), await list({ under: "sr" })]).toEqual([["src/a"], []]);
  expect(await list({ under: "node_modules", ignored: true })).toEqual(
    [".pnpm/", "left", "many/", "own"].map((name) => `node_modules/${name}`),
  );
  expect(await list({ under: "node_modules/many" })).toHaveLength(100);
  expect(bench.folders()).toEqual([]);
});

const hasLfs = has("git-lfs", spawnSync("git", ["lfs", "version"]).status === 0);

test.runIf(hasLfs)(
  "a file is as git checks it out, before the first folder and where it is too large to store",
  async () => {
    await using bench = await createBench();
    bench.git("lfs", "install", "--local");
    const large = "large\n".repeat(1000);
    writeFiles(bench.repo, { ".gitattributes": "*.bin filter=lfs -text\n*.bat eol=crlf\n" });
    bench.commit({ "small.bin": "small\n", "data/large.bin": large, "run.bat": "run\n" });
    bench.limitFiles(1000);
    const session = await bench.create();
    const read = () =>
      Promise.all(["small.bin", "data/large.bin", "run.bat"].map(async (path) => `${await session.readFile(path)}`));
    expect([await read(), bench.folders()]).toEqual([["small\n", large, "run\r\n"], []]);
    await session.path();
    await bench.library.gc();
    expect([await read(), bench.folders()]).toEqual([["small\n", large, "run\r\n"], []]);
  },
);
