// Where the content of local files is kept, and what gc, doctor and a second machine make of it.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { loadCheckpoint } from "../../src/sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../../src/sandbox/checkpoints/sandbox.ts";
import { Stat } from "../../src/sandbox/system/stat.ts";
import { findSession } from "../../src/sessions/find.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { hashOf, readBlobs } from "../../src/store/files/blobs.ts";
import { dialects } from "../support/stores.ts";
import { textAt, until, write, writeFiles } from "../support/world.ts";
import { refused } from "./bench.ts";
import { createBenchOn } from "./bench-on.ts";
import { snapshot, timesIn } from "./disk.ts";

const files = { a: "0\n", ".gitignore": "node_modules\ndata\n.env\n*.db\n*.pem\n" };
/** Only the smallest local files fit in the database. */
const littleRoom = "limits: {database: 4KiB}\n";

async function storedIn(dialect, { config = "", more = {} } = {}) {
  const bench = await createBenchOn(dialect, { files: { ...files, ...more } });
  writeFiles(bench.home, { "config.yaml": config });
  return bench;
}

const homeFiles = ({ home }) =>
  readdirSync(home, { recursive: true })
    .filter((path) => /^objects\/[^/]+\/[0-9a-f]{2}\/./.test(path))
    .map((path) => join(home, path));
const homeFileOf = (bench, content) =>
  homeFiles(bench).find((path) => path.endsWith(hashOf(Buffer.from(content)).slice(2)));

/** The content of every object in the database. */
const inDatabase = (bench) =>
  bench.open(async ({ store: { db } }) => {
    const hashes = (await db.selectFrom("objects").select("hash").execute()).map(({ hash }) => hash);
    return Buffer.concat([...(await readBlobs(db, hashes)).values()]);
  });

/** They are compressed, so a search of the database would not find what they hold. */
const gitObjectsPlace = (bench, name) =>
  bench.open(async (runtime) => {
    const sandbox = await openSandbox(runtime, (await findSession(runtime, name)).sandboxId);
    return (await loadCheckpoint(sandbox)).checkouts[0].state.git.parts["git/objects"].place;
  });

async function doctor(bench, verify = true) {
  await using offshoot = await open({ env: bench.env });
  return Object.fromEntries((await offshoot.doctor({ verify })).map((finding) => [finding.name, finding]));
}
const errorsOf = async (bench) => Object.values(await doctor(bench)).filter(({ status }) => status === "error");

test("a folder large enough for the threads and the home is forked and rewound exactly, and stored once", async () => {
  await using bench = await storedIn("sqlite", { config: "limits: {database: 1MiB}" });
  const packages = Array.from({ length: 1800 }, (_, n) => [`node_modules/p${n % 40}/lib/${n}.js`, `${n}`]);
  writeFiles(bench.repo, { ...Object.fromEntries(packages), "node_modules/p0/addon.node": randomBytes(600_000) });
  bench.sh(
    "cd node_modules; ln -s p1 link; mkdir empty; chmod 700 p2; chmod +x p3/lib/*; ln p4/lib/4.js hard; chmod 555 p5/lib",
  );
  const stateOf = (folder) => [snapshot(join(folder, "node_modules")), timesIn(join(folder, "node_modules"))];
  const before = stateOf(bench.repo);
  await bench.create("s");
  const folder = await bench.path("s");
  const stored = homeFiles(bench).length;
  expect(stored).toBeGreaterThan(1800);
  expect(stateOf(folder)).toEqual(before);
  expect(homeFiles(bench)).toHaveLength(stored);

  await bench.run(
    "s",
    "cd node_modules; rm -r p1? p2? link; echo more >> p0/addon.node; mv p6 moved; chmod 755 p2 p5/lib",
  );
  const after = stateOf(folder);
  expect(homeFiles(bench).length - stored).toBeLessThan(25);
  await bench.rewind("s", { at: 1 });
  expect(stateOf(folder)).toEqual(before);
  await bench.rewind("s", "undo");
  expect(stateOf(await bench.fork("s", "f"))).toEqual(after);
});

describe.each(dialects)("on %s", (dialect) => {
  test.each([
    ["database", ""],
    ["home", littleRoom],
  ])("gc keeps what only a tree or a list of chunks names in the %s, and frees the rest", async (_, config) => {
    await using bench = await storedIn(dialect, { config });
    const sizeOf = async () =>
      homeFiles(bench).reduce((sum, path) => sum + statSync(path).size, (await inDatabase(bench)).length);
    const folder = await bench.edited("s", "true");
    const many = Array.from({ length: 80 }, (_, n) => [`data/deep/er/${n}`, `kept ${n}`]);
    writeFiles(folder, { ...Object.fromEntries(many), "data/big": randomBytes(1_000_000) });
    const first = await bench.run("s");
    const firstFiles = snapshot(folder);
    await bench.run("s", "printf edit | dd of=data/big bs=1 seek=500000 conv=notrunc");
    const secondFiles = snapshot(folder);
    await bench.fork("s", "f");
    await bench.run("s", "head -c 2000000 /dev/urandom > data/big; echo only-later > data/deep/er/0");
    const before = await sizeOf();

    await bench.remove("s", { force: true });
    await bench.gc();
    expect(before - (await sizeOf())).toBeGreaterThanOrEqual(2_000_000);
    expect([homeFileOf(bench, "only-later\n"), (await inDatabase(bench)).includes("only-later")]).toEqual([
      undefined,
      false,
    ]);
    expect(await errorsOf(bench)).toEqual([]);
    expect(snapshot(await bench.path("f"))).toEqual(secondFiles);
    await bench.rewind("f", { at: first });
    expect(snapshot(await bench.path("f"))).toEqual(firstFiles);

    await bench.remove("f", { force: true });
    await bench.gc();
    expect(await sizeOf()).toBe(0);
  });
});

describe("a home that lacks its objects", () => {
  const setup = "setup: mkdir -p node_modules; echo installed > node_modules/p; echo fresh > .env\n";
  const install = "echo edited > .env; head -c 9000 /dev/urandom > node_modules/p";

  test("gives a fork that names what is missing and runs setup, which loses to the local files that are known", async () => {
    await using bench = await storedIn("sqlite", { config: littleRoom + setup });
    await bench.create("s");
    await bench.run("s", `${install}; echo 1 > a; git commit -qam One`);
    await bench.archive("s");
    rmSync(join(bench.home, "objects"), { recursive: true });

    for (const written of [() => bench.fork("s", "f"), () => bench.path("s")]) {
      bench.notices.length = 0;
      const folder = await written();
      expect(bench.notices.join()).toMatch(/node_modules \(its content is not on this machine\).*Running the setup/s);
      expect(bench.sh("cat .env node_modules/p a; git status -s; git log -1 --format=%s", folder)).toBe(
        "edited\ninstalled\n1\nOne",
      );
    }
    await bench.run("f", "true");
    expect(textAt(await bench.fork("f", "g"), "node_modules/p")).toBe("installed\n");
  });

  test("makes a rewind leave that path and say so, and stores what the folder still has again", async () => {
    await using bench = await storedIn("sqlite", { config: littleRoom });
    await bench.create("s");
    const at = await bench.run("s", `mkdir node_modules; ${install}`);
    await bench.run("s", `${install}; echo later > .env`);
    const folder = await bench.path("s");
    const packages = snapshot(join(folder, "node_modules"));
    rmSync(join(bench.home, "objects"), { recursive: true });

    expect(await bench.rewind("s", { at })).toMatchObject({ changedLocal: [".env"], skipped: ["node_modules"] });
    expect([textAt(folder, ".env"), snapshot(join(folder, "node_modules"))]).toEqual(["edited\n", packages]);
    await bench.gc();
    expect(snapshot(join(await bench.path("s"), "node_modules"))).toEqual(packages);
  });

  test("stores a lost one again before the folder with the last copy is freed", async () => {
    await using bench = await storedIn("sqlite", { config: littleRoom });
    await bench.create("s");
    await bench.run("s", "mkdir -p data/deep; echo result > data/deep/x; head -c 9000 /dev/urandom > data/large");
    const before = snapshot(await bench.path("s"));
    rmSync(homeFileOf(bench, "result\n"));
    await bench.archive("s");
    expect(snapshot(await bench.path("s"))).toEqual(before);
  });

  test("stores a lost one again before a rewind deletes the last copy", async () => {
    await using bench = await storedIn("sqlite", { config: "limits: {database: 0}" });
    await bench.create("s");
    // With so many files, what a scan has learned outlives its process, and the next one reads none of them.
    await bench.run("s", "mkdir data; for n in $(seq 200); do echo file $n > data/$n; done");
    const folder = await bench.path("s");
    await until(() => !new Stat(statSync(join(folder, "data/200"))).isRecent(Date.now()));
    await bench.run("s");
    const before = snapshot(folder);
    rmSync(homeFileOf(bench, "file 2\n"));
    await bench.rewind("s", { at: 1 });
    await bench.rewind("s", "undo");
    expect(snapshot(await bench.path("s"))).toEqual(before);
  });

  test("never gives half of a local folder, if it lacks only one of them", async () => {
    await using bench = await storedIn("sqlite", { config: "limits: {database: 0}" });
    await bench.edited("s", "mkdir data; echo one > data/1; echo two > data/2; echo three > .env");
    await bench.archive("s");
    rmSync(homeFileOf(bench, "two\n"));
    expect(Object.keys(snapshot(await bench.fork("s", "f")))).toEqual([".env", ".gitignore", "a"]);
    expect(bench.notices.join()).toContain("data (its content is not on this machine)");
  });
});

describe("doctor", () => {
  test("gives the store's size by session", async () => {
    await using bench = await storedIn("sqlite", { config: "limits: {database: 1MiB}" });
    await bench.edited("large", "head -c 3000000 /dev/urandom > dev.db");
    await bench.edited("small", "head -c 500000 /dev/urandom > dev.db");
    for (const name of ["large", "small"]) await bench.run(name);
    expect((await doctor(bench, false)).size.message).toMatch(
      /^4\d\d\S* KiB of files in the database and 2\.9 MiB in the home;.* alone: large 2\.9 MiB, small 4\d\d\S* KiB$/,
    );
  });

  test("names the local file whose object is damaged or missing, in the home or in the database", async () => {
    await using bench = await storedIn("sqlite", { config: littleRoom });
    const [one, two] = [randomBytes(9000), randomBytes(9000)];
    writeFiles(await bench.edited("s", "true"), { "data/one": one, "data/two": two, ".env": "KEY=1\n" });
    await bench.run("s");
    expect(await errorsOf(bench)).toEqual([]);

    writeFileSync(homeFileOf(bench, one), readFileSync(homeFileOf(bench, one)).reverse());
    rmSync(homeFileOf(bench, two));
    await bench.open(({ store }) =>
      store.db
        .deleteFrom("objects")
        .where("hash", "=", hashOf(Buffer.from("KEY=1\n")))
        .execute(),
    );
    const findings = await doctor(bench);
    expect(findings.blobs).toMatchObject({ status: "error", message: expect.stringMatching(/\.env at .* is missing/) });
    expect(findings.blobs.message).toMatch(/data\/one at .* is damaged/);
    expect(findings["local files"]).toMatchObject({ status: "error", message: expect.stringContaining("data/two") });
  });
});

describe.runIf(dialects.includes("postgres"))("a shared database", () => {
  test("gets neither what looks secret nor the user's own local files, though forks on this machine do", async () => {
    await using bench = await storedIn("postgres");
    writeFiles(bench.repo, { ".env": "hidden-env", "dev.db": "hidden-rows", "node_modules/p": "hidden-package" });
    await bench.create("here", { here: true });
    await bench.run("here", "echo 1 > a");
    expect(bench.sh("cat .env dev.db", await bench.fork("here", "f"))).toBe("hidden-envhidden-rows");
    await bench.run("f", "cat .env >> dev.db");

    const script = "echo hidden-typed > .env; mkdir data; echo hidden-key > data/tls.pem; echo shared-rows > new.db";
    await bench.edited("s", script);
    await bench.run("s", "true");
    expect(bench.sh("cat .env data/tls.pem", await bench.fork("s", "g"))).toBe("hidden-typed\nhidden-key");
    const stored = (await inDatabase(bench)).toString();
    expect(stored).toContain("shared-rows");
    expect(stored).not.toContain("hidden-");
  });

  test("gets neither of those when the rule that ignored them goes", async () => {
    await using bench = await storedIn("postgres");
    writeFiles(bench.repo, { "dev.db": "hidden-rows" });
    await bench.edited("s", "echo hidden-typed > .env");
    await bench.run("s", ": > .gitignore");
    await bench.create("here", { here: true });
    await bench.run("here", ": > .gitignore", "true");
    expect((await inDatabase(bench)).toString()).not.toContain("hidden-");

    await bench.run("here", "git add dev.db");
    expect(await bench.changed("here")).toContain("dev.db");
  });

  test("does not get the rest of the user's folder when a fork has git track one file in it", async () => {
    await using bench = await storedIn("postgres");
    writeFiles(bench.repo, { "data/rows": "hidden-rows" });
    await bench.create("here", { here: true });
    await bench.fork("here", "f");
    await bench.run("f", "touch data/.keep; git add -f data/.keep", "git rm -q --cached data/.keep");
    expect((await inDatabase(bench)).toString()).not.toContain("hidden-");
  });

  test("gets no copy of a secret file, which is still forked here, and still does not land unasked", async () => {
    await using bench = await storedIn("postgres");
    await bench.edited("s", "echo API_KEY=hidden-first-value > .env");
    await bench.run("s", "sed -i.bak s/first/later/ .env; cp .env settings", "echo PORT=1 >> settings");
    await refused(bench.merge("s"), "secret_found", ".env.bak (a copy of .env)");
    await bench.run("s", "chmod +x settings; echo shared-work > b; git add -A");
    await bench.gc();
    expect(bench.sh("cat .env.bak settings", await bench.fork("s", "f"))).toMatch(/first-value\n.*later-value\nPORT=1/);
    expect((await inDatabase(bench)).toString()).not.toContain("hidden-");
    expect(await gitObjectsPlace(bench, "s")).toBe("home");
    expect(await errorsOf(bench)).toEqual([]);

    // Another machine has the rest.
    rmSync(join(bench.home, "objects"), { recursive: true });
    await bench.open(async (runtime) =>
      forkSession(runtime, await findSession(runtime, "f"), { name: "g", cut: { at: 10 } }),
    );
    expect(await bench.changed("g")).toEqual(["b"]);
    expect(readdirSync(await bench.path("g")).sort()).toEqual([".git", ".gitignore", "a", "b"]);
  });

  test("gets git's objects until a stash holds a secret file", async () => {
    await using bench = await storedIn("postgres");
    await bench.edited("s", "echo hidden-typed > .env");
    await bench.run("s", "echo 1 > a; git stash -q");
    expect(await gitObjectsPlace(bench, "s")).toBe("database");
    await bench.run("s", "git stash -q --all", "echo 2 > a; git commit -qam Two");
    expect(await gitObjectsPlace(bench, "s")).toBe("home");
    expect(bench.sh("git stash pop >/dev/null; cat .env", await bench.fork("s", "f"))).toBe("hidden-typed");
  });

  test("gets what .worktreeinclude names", async () => {
    await using bench = await storedIn("postgres", { more: { ".worktreeinclude": ".env\n" } });
    writeFiles(bench.repo, { ".env": "named-env", "dev.db": "hidden-rows" });
    await bench.create("here", { here: true });
    await bench.run("here");
    const stored = (await inDatabase(bench)).toString();
    expect(stored).toContain("named-env");
    expect(stored).not.toContain("hidden-");
  });

  test("does not get a secret that the write tool adds to a folder which it holds", async () => {
    await using bench = await storedIn("postgres");
    await bench.create("s");
    await bench.run(
      "s",
      "mkdir -p data/certs; echo shared-rows > data/rows",
      write("data/certs/tls.pem", "hidden-key"),
    );
    expect((await inDatabase(bench)).toString()).not.toContain("hidden-");
    expect(bench.sh("cat data/rows data/certs/*", await bench.fork("s", "f"))).toBe("shared-rows\nhidden-key");
  });
});
