import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { nodeFlags } from "../support/node.ts";
import { bash, createWorld, main } from "../support/world.ts";
import { shell, snapshot } from "./disk.ts";

// Root passes over permission bits unless it gives up its capabilities, and then it is held to them as anyone is.
const humble = process.getuid() === 0 ? ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] : ["env"];
const canBeHumble = spawnSync(humble[0], [...humble.slice(1), "true"]).status === 0;

describe.skipIf(!has("a user whom permissions bind", canBeHumble))("under umask 077, and bound by permissions", () => {
  test("read-only folders and files are forked, rewound, archived and removed", async () => {
    const files = { a: "0\n", ".gitignore": "*.local\n" };
    await using world = await createWorld({ files, env: { OFFSHOOT_CONFINE: "off" } });
    const node = [...humble, `'${process.execPath}'`, ...nodeFlags].join(" ");
    const offshoot = (args) => shell(world, world.repo, `umask 077; ${node} '${main}' ${args}`);
    const make = "mkdir -p ro/in; echo 1 > ro/in/x; echo 1 > ro/cache.local; chmod 444 ro/in/x; chmod 555 ro/in ro";
    await world.begin("s", "lock", bash(make));
    const folder = await world.path("s");
    const locked = snapshot(folder);
    await world.prompt("s", "change", bash("chmod u+w ro ro/in/x; echo 2 > ro/in/x; echo 2 > ro/y; chmod 500 ro"));

    offshoot("rewind s --to 4");
    expect(snapshot(folder)).toEqual(locked);
    offshoot("fork s --name f");
    const fork = offshoot("path f");
    expect(snapshot(fork)).toEqual(locked);
    expect(offshoot("diff f --stat")).toContain("ro/in/x");
    offshoot("archive s");
    offshoot("rm f --force");
    expect([existsSync(folder), existsSync(fork)]).toEqual([false, false]);

    await world.begin("new", "hello");
    expect(snapshot(offshoot("path new")).a).toBe("file 644 0\n");
    shell(world, await world.path("new"), "echo 1 > closed; chmod 0 closed");
    expect(() => offshoot("archive new")).toThrow("closed (unreadable");
  });
});
