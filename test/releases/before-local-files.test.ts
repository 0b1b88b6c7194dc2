// Offshoot 0.1.0 kept no ignored files but its private ones. Its others are unknown in those checkpoints, not absent.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import pg from "pg";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { packagePath } from "../../src/package.ts";
import { createBenchOn } from "../files/bench-on.ts";
import { snapshot } from "../files/disk.ts";
import { dialects } from "../support/stores.ts";
import { textAt } from "../support/world.ts";

/** What before-local-files/keep.mjs kept, not yet opened. */
async function unpack(dialect) {
  const bench = await createBenchOn(dialect, { git: false, files: {} });
  execFileSync("tar", ["-xzf", packagePath(`test/releases/before-local-files/${dialect}.tar.gz`), "-C", bench.root]);
  if (dialect === "postgres") {
    const client = new pg.Client(bench.env.OFFSHOOT_DATABASE_URL);
    await client.connect();
    // Where machines share a store, a repository at another path is taken for another machine's.
    const dump = textAt(bench.root, "database.sql").replaceAll("/tmp/offshoot-kept-store", bench.root);
    await client.query(dump).finally(() => client.end());
  }
  return bench;
}

async function expectWhole(bench) {
  const names = (await bench.json("list")).map(({ name }) => name).sort();
  expect(names).toEqual(["archived", "here", "nested", "rewound", "unwritten", "worked"]);
  await using offshoot = await open({ env: bench.env });
  expect((await offshoot.doctor({ verify: true })).filter(({ status }) => status === "error")).toEqual([]);
}

const contents = (folder) => ["a", ".env", "node_modules/p", "dev.db"].map((path) => textAt(folder, path)?.trim());

describe.each(dialects)("a store from before local files, on %s", (dialect) => {
  test("is rewound with its private files, while its other ignored files stay and are named", async () => {
    await using bench = await unpack(dialect);
    await expectWhole(bench);
    const { changed, changedLocal, warnings } = await bench.rewind("worked", { at: 4 });
    expect([changed, changedLocal]).toEqual([["a"], [".env"]]);
    expect(warnings.join()).toContain("not of that moment: dev.db, node_modules");
    expect(contents(await bench.path("worked"))).toEqual(["1", "one", "2", "rows"]);
    expect(await bench.changed("worked")).toEqual(["a"]);
    for (const name of ["worked", "rewound"]) await bench.rewind(name, "undo");

    await bench.gc();
    for (const name of ["worked", "rewound"])
      expect(contents(await bench.path(name))).toEqual(["2", "two", "2", "rows"]);
    await expectWhole(bench);
  });

  test("loses nothing if its conversion is killed, and gives forks that say what is not of their moment", async () => {
    await using bench = await unpack(dialect);
    const killed = await bench.offshoot("list", { env: { OFFSHOOT_CRASH_AT: "checkpoint_converted" } });
    expect(killed.signal).toBe("SIGKILL");
    await expectWhole(bench);
    for (const write of [() => bench.path("unwritten"), () => bench.fork("worked", "f", { at: 4 })]) {
      bench.notices.length = 0;
      expect(contents(await write())).toEqual(["1", "one", "2", "rows"]);
      expect(bench.notices.join()).toContain("not of that moment");
    }
  });

  test("keeps its stashes, branches and nested repositories, from then on in checkpoints", async () => {
    await using bench = await unpack(dialect);
    await expectWhole(bench);
    const read =
      "git stash show --name-only; git branch --list other; git -C inner branch; git -C inner status -s; cat inner/l";
    await expect(bench.remove("archived")).rejects.toThrow("the branch side in inner");
    for (const name of ["nested", "archived"]) {
      for (const folder of [await bench.path(name), await bench.fork(name, `${name}-fork`)])
        expect(bench.sh(read, folder)).toBe("a\n  other\n* main\n  side\n0");
    }
  });

  test("takes back only the session's own changes in the user's folder", async () => {
    await using bench = await unpack(dialect);
    await expectWhole(bench);
    bench.sh("echo mine > thesis.md");
    const before = snapshot(bench.repo);
    await bench.rewind("here", { at: 1 }, { force: true });
    expect(snapshot(bench.repo)).toEqual({ ...before, a: "file 644 0\n", "notes.local": "file 644 user\n" });
    await bench.rewind("here", "undo", { force: true });
    expect(snapshot(bench.repo)).toEqual(before);
  });

  test("has an export that imports, with the importer's own ignored files", async () => {
    await using bench = await unpack(dialect);
    await bench.json("import", join(bench.root, "worked.offshoot"), "--name", "imported");
    expect(contents(await bench.path("imported"))).toEqual(["2", "user", "1", undefined]);
    await bench.rewind("imported", { at: 4 });
    expect(contents(await bench.path("imported"))).toEqual(["1", "user", "1", undefined]);
  });
});
