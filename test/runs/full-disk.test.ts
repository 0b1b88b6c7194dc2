import { execFile, execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { reserveBytes } from "../../src/store/db/reserve.ts";
import { CliPool } from "../support/cli.ts";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, createWorld, main, textAt, write } from "../support/world.ts";

const mebibyte = 1024 * 1024;
const namespace = ["--user", "--map-root-user", "--mount"];
const canMount =
  spawnSync("unshare", [...namespace, "mount", "-t", "tmpfs", "tmpfs", "/tmp"]).status === 0 &&
  spawnSync("nsenter", ["--version"]).status === 0;

/** A mount namespace for all these tests, with the command line's processes in it. */
async function createNamespace() {
  const keeper = spawn("unshare", [...namespace, "sh", "-c", "echo && exec cat"]);
  await once(keeper.stdout, "data");
  const enter = ["--target", String(keeper.pid), "--user", "--mount", "--preserve-credentials"];
  return { keeper, enter, pool: new CliPool({ prefix: ["nsenter", ...enter], closesStore: true }) };
}

let shared: ReturnType<typeof createNamespace> | undefined;
afterAll(async () => {
  (await shared)?.pool.close();
  (await shared)?.keeper.kill("SIGKILL");
});

/** Puts Offshoot's home on a small disk, which only the command lines that are started here see. */
async function smallDisk(world, diskBytes = 20 * mebibyte) {
  shared ??= createNamespace();
  const { keeper, enter, pool } = await shared;
  execFileSync("nsenter", [...enter, "mount", "-t", "tmpfs", "-o", `size=${diskBytes}`, "tmpfs", world.home]);
  const outside = (...path) => join(`/proc/${keeper.pid}/root`, ...path);
  const filler = outside(world.home, "filler");
  return {
    outside,
    fill: () => expect(() => writeFileSync(filler, Buffer.alloc(diskBytes))).toThrow("ENOSPC"),
    free: () => rmSync(filler),
    freeBytes: () => statfsSync(outside(world.home)).bavail * statfsSync(outside(world.home)).bsize,
    reserveBytes: () => statSync(outside(world.home, "disk-reserve")).size,
    /** Runs a script against the built library, and gives what it prints. */
    library: (script) =>
      new Promise((resolve) => {
        const code = `import { open } from ${JSON.stringify(join(main, "../../index.js"))}; ${script}`;
        const args = [...enter, `--wd=${outside(world.repo)}`, process.execPath, "--input-type=module", "-e", code];
        execFile("nsenter", args, { env: world.env }, (_, stdout, stderr) => resolve(stdout + stderr));
      }),
    async json(...args) {
      const { stdout, stderr } = await world.startIn(pool, "--json", ...args, { env: { OFFSHOOT_CONFINE: "off" } })
        .done;
      return stdout ? JSON.parse(stdout) : stderr;
    },
    [Symbol.dispose]: () => execFileSync("nsenter", [...enter, "umount", "--lazy", world.home]),
  };
}

const full = { error: { code: "disk_full", message: "The disk is full." } };
const noise = () => randomBytes(100_000).toString("hex");

describe.skipIf(!has("unshare and nsenter, to mount a small disk", canMount))("a full disk", () => {
  test("that refuses a reply is named, and the run is resumed once there is room", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world);
    world.provider.reply(write("a", "1\n"), () => {
      disk.fill();
      return say(noise());
    });
    expect(await disk.json("run", "go", "--name", "s")).toMatchObject(full);
    expect(await disk.json("resume")).toMatchObject(full);

    disk.free();
    world.provider.reply("Done.");
    expect(await disk.json("resume")).toMatchObject({ status: "completed", text: "Done." });
    expect(world.provider.requests.at(-1).results).toHaveLength(1);
  });

  test("that a command fills is named, and the command is not run again", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world);
    const spooled = `until grep -rqx filling "${world.home}/state"; do sleep 0.02; done`;
    const command = `echo once >> log; echo filling; ${spooled}; cat /dev/zero > "${world.home}/filler"`;
    world.provider.reply(bash(command), "Done.");
    expect(await disk.json("run", "go", "--name", "s")).toMatchObject(full);

    disk.free();
    expect(await disk.json("resume")).toMatchObject({ status: "completed" });
    expect(world.provider.requests[1].results[0].text).toMatch(/filling.*It changed these files: log\./s);
    expect(textAt(disk.outside((await disk.json("path", "s")).path, "log"))).toBe("once\n");
  });

  test("that refuses a file leaves it whole, and the model is told", async () => {
    await using world = await createWorld({ files: { big: `first\n${"x\n".repeat(1_500_000)}` } });
    using disk = await smallDisk(world);
    const edit = { calls: [{ name: "edit", args: { path: "big", old_text: "first", new_text: "second" } }] };
    const reserve = disk.outside(world.home, "reserve");
    world.provider.reply(() => {
      // Room for the store's small writes, and not for a second copy of the file.
      writeFileSync(reserve, Buffer.alloc(1024 * 1024));
      disk.fill();
      rmSync(reserve);
      return edit;
    });
    world.provider.reply(bash("head -1 big; ls -A"), () => {
      disk.free();
      return edit;
    });
    world.provider.reply(bash("head -1 big"), "Done.");
    expect(await disk.json("run", "go", "--name", "s")).toMatchObject({ status: "completed" });
    const [refused, before, , after] = world.provider.requests.at(-1).results.map(({ text }) => text);
    expect([refused, before, after]).toEqual([expect.stringContaining("disk is full"), "first\n.git\nbig", "second"]);
  });

  /** A session whose one step wrote so much data that does not compress. Gives its folder, as seen from outside. */
  async function sessionWith(world, disk, name, mebibytes) {
    world.provider.reply(bash(`head -c ${mebibytes * mebibyte} /dev/urandom > data`), "Done.");
    expect(await disk.json("run", "go", "--name", name)).toMatchObject({ status: "completed" });
    return disk.outside((await disk.json("path", name)).path);
  }

  test.each([["gc"], ["archive", "s"], ["rm", "s", "--force"]])("is freed by %s", async (...command) => {
    await using world = await createWorld();
    using disk = await smallDisk(world);
    const folder = await sessionWith(world, disk, "s", 2);
    disk.fill();
    expect(await disk.json(...command)).not.toHaveProperty("error");
    expect([existsSync(folder), disk.reserveBytes()]).toEqual([false, reserveBytes]);
    expect(disk.freeBytes()).toBeGreaterThan(1.5 * mebibyte);
  });

  test("that a run has filled, leaving the store's log unfinished, is freed by removing its session", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world);
    world.provider.reply(bash(`head -c ${2 * mebibyte} /dev/urandom > data`), bash("cat /dev/urandom > more"));
    expect(await disk.json("run", "go", "--name", "s")).toMatchObject(full);
    disk.fill();
    expect(await disk.json("rm", "s", "--force")).toMatchObject({ removed: true });
    expect(await disk.json("gc")).toMatchObject({ kept: [] });
    expect([disk.freeBytes() > 14 * mebibyte, disk.reserveBytes()]).toEqual([true, reserveBytes]);
  });

  test("refuses other commands with the next step, and they lose nothing", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world);
    const folder = await sessionWith(world, disk, "s", 1);
    writeFileSync(join(folder, "note"), "by hand\n");
    const before = await disk.json("show", "s");
    disk.fill();
    const commands = [
      "list",
      "show s",
      "fork s",
      "rewind s --to 1",
      "commit s -m One",
      "merge s",
      "run go --session s",
    ];
    const refusal = { error: { ...full.error, hint: expect.stringContaining("'offshoot gc'") } };
    for (const command of commands) expect(await disk.json(...command.split(" ")), command).toEqual(refusal);

    expect(await disk.json("gc", "--dry-run")).toMatchObject({ dryRun: true, folders: [{ name: "s" }] });

    disk.free();
    expect([await disk.json("show", "s"), textAt(folder, "note")]).toEqual([before, "by hand\n"]);
    expect(await disk.json("list")).toHaveLength(1);
  });

  test("gets back the room of a removed session's data, though more than the reserve has to move", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world, 96 * mebibyte);
    await sessionWith(world, disk, "gone", 12);
    await sessionWith(world, disk, "s", 12);
    for (const name of ["gone", "s"]) await disk.json("archive", name);
    disk.fill();
    expect(await disk.json("rm", "gone", "--force")).toMatchObject({ removed: true });
    expect(await disk.json("list")).toMatchObject([{ name: "s" }]);
    disk.fill();
    expect(await disk.json("gc")).toMatchObject({ folders: [], kept: [] });
    expect(disk.freeBytes()).toBeGreaterThan(11 * mebibyte);
    expect(await disk.json("doctor", "--verify")).toMatchObject({ ok: true });
  });

  test("keeps a folder whose last edits do not fit in the store, until gc has freed others", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world, 96 * mebibyte);
    await sessionWith(world, disk, "other", 16);
    const folder = await sessionWith(world, disk, "s", 0);
    const data = randomBytes(6 * mebibyte);
    writeFileSync(join(folder, "data"), data);
    disk.fill();
    expect(await disk.json("archive", "s")).toMatchObject(full);
    expect(readFileSync(join(folder, "data")).equals(data)).toBe(true);

    const { folders, kept } = await disk.json("gc");
    expect([folders.map(({ name }) => name), kept]).toEqual([["other", "s"], []]);
    disk.free();
    expect(readFileSync(disk.outside((await disk.json("path", "s")).path, "data")).equals(data)).toBe(true);
  });

  test("lets a forced rm save the edits that fit, and go on without those that do not", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world, 40 * mebibyte);
    const folders = {
      small: await sessionWith(world, disk, "small", 0),
      large: await sessionWith(world, disk, "large", 0),
    };
    writeFileSync(join(folders.small, "data"), "by hand");
    writeFileSync(join(folders.large, "data"), randomBytes(6 * mebibyte));
    disk.fill();
    expect(await disk.json("rm", "small", "large", "--force")).toMatchObject([{ removed: true }, { removed: true }]);

    disk.free();
    const undone = async (name) => {
      await disk.json("rm", "--undo", name);
      return textAt(disk.outside((await disk.json("path", name)).path), "data");
    };
    expect([await undone("small"), await undone("large")]).toEqual(["by hand", ""]);
  });

  test("that fills while the library is open is freed by its gc", async () => {
    await using world = await createWorld();
    using disk = await smallDisk(world);
    const folder = await sessionWith(world, disk, "s", 2);
    const printed = await disk.library(`import { writeFileSync } from "node:fs";
      const offshoot = await open();
      try { writeFileSync(process.env.OFFSHOOT_HOME + "/filler", Buffer.alloc(${20 * mebibyte})); }
      catch (error) { console.log(error.code); }
      console.log((await offshoot.gc()).folders.length);
      await offshoot.close();`);
    expect([printed, existsSync(folder), disk.reserveBytes()]).toEqual(["ENOSPC\n1\n", false, reserveBytes]);
  });
});
