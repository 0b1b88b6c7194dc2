import { execFile, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, createWorld, main, textAt, write } from "../support/world.ts";

const diskBytes = 16 * 1024 * 1024;
const namespace = ["--user", "--map-root-user", "--mount"];
const canMount =
  spawnSync("unshare", [...namespace, "mount", "-t", "tmpfs", "tmpfs", "/tmp"]).status === 0 &&
  spawnSync("nsenter", ["--version"]).status === 0;

/** Puts Offshoot's home on a small disk, which only the command lines that are started here see. */
async function smallDisk(world) {
  const script = `mount -t tmpfs -o size=${diskBytes} tmpfs "$0" && echo && exec cat`;
  const keeper = spawn("unshare", [...namespace, "sh", "-c", script, world.home]);
  await once(keeper.stdout, "data");
  const outside = (...path) => join(`/proc/${keeper.pid}/root`, ...path);
  const filler = outside(world.home, "filler");
  const enter = [
    "--target",
    String(keeper.pid),
    "--user",
    "--mount",
    "--preserve-credentials",
    `--wd=${outside(world.repo)}`,
  ];
  return {
    outside,
    fill: () => expect(() => writeFileSync(filler, Buffer.alloc(diskBytes))).toThrow("ENOSPC"),
    free: () => rmSync(filler),
    json: (...args) =>
      new Promise((resolve) => {
        const options = { env: { ...world.env, OFFSHOOT_CONFINE: "off" }, maxBuffer: diskBytes };
        execFile("nsenter", [...enter, process.execPath, main, "--json", ...args], options, (_, stdout, stderr) =>
          resolve(stdout ? JSON.parse(stdout) : stderr),
        );
      }),
    [Symbol.dispose]: () => keeper.kill("SIGKILL"),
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
});
