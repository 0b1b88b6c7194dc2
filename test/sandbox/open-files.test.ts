import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { listFromLsof, listOpenFiles, processesUsing, usersOf } from "../../src/sandbox/system/open-files.ts";
import { scratchFolder } from "../support/commands.ts";
import { has } from "../support/needs.ts";

/** Starts a program, and returns once it has printed something. It lives until the test ends. */
async function start(program: string, args: string[], cwd = "/") {
  const child = spawn(program, args, { cwd, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child.pid;
}

const shell = (script: string, folder: string, cwd?: string) =>
  start("/bin/sh", ["-c", `${script}; echo ready; read _`, "sh", folder], cwd);

describe.each([
  ["this system's way", listOpenFiles, true],
  ["lsof", listFromLsof, has("lsof", !spawnSync("lsof", ["-v"]).error)],
])("the users of a folder, found by %s", (_name, list, present) => {
  test.skipIf(!present)("are its writers and those who stand in it, but not readers or neighbours", async () => {
    const folder = join(scratchFolder(), "work");
    for (const path of [join(folder, "deep"), `${folder}-2`]) fs.mkdirSync(path, { recursive: true });
    fs.writeFileSync(join(folder, "read"), "");
    const writer = await shell('exec 5>>"$1/deep/a log" 6<>"$1/db" 7<"$1/read" 8>>"$1/db"', folder);
    const visitor = await shell(":", folder, join(folder, "deep"));
    await shell('exec 5<"$1/read"', folder);
    await shell('exec 5>"$1-2/log"', folder, `${folder}-2`);

    const users = usersOf(folder, await list());
    expect(users).toHaveLength(2);
    expect(users).toContainEqual({
      pid: writer,
      command: "sh",
      writing: [join(folder, "db"), join(folder, "deep/a log")],
      cwdInside: false,
    });
    expect(users).toContainEqual({ pid: visitor, command: "sh", writing: [], cwdInside: true });
  });

  test.skipIf(!present)("include this process, with paths under the name that was asked for", async () => {
    const root = scratchFolder();
    fs.mkdirSync(join(root, "dépôt"));
    fs.symlinkSync("dépôt", join(root, "link"));
    const descriptor = fs.openSync(join(root, "dépôt/é\n.log"), "a");
    onTestFinished(() => fs.closeSync(descriptor));
    expect(usersOf(join(root, "link"), await list())).toMatchObject([
      { pid: process.pid, writing: [join(root, "link/é\n.log")] },
    ]);
  });
});

test("a folder that is missing has no users", async () => {
  expect(await processesUsing(join(scratchFolder(), "missing"))).toEqual([]);
});

describe.runIf(process.platform === "linux")("on Linux", () => {
  test("a file that was deleted while open is in no folder", async () => {
    const folder = scratchFolder();
    await shell('exec 5>"$1/gone"; rm "$1/gone"', folder);
    expect(await processesUsing(folder)).toEqual([]);
  });

  const hasPython = has("Python", spawnSync("python3", ["-c", "import ctypes"]).status === 0);
  test.skipIf(!hasPython)("a file that is mapped for writing counts after its descriptor is closed", async () => {
    const folder = scratchFolder();
    for (const name of ["shared", "private"]) fs.writeFileSync(join(folder, name), "x");
    const script = `import ctypes, mmap, os, sys
for name, kind in (("shared", mmap.MAP_SHARED), ("private", mmap.MAP_PRIVATE)):
    fd = os.open(os.path.join(sys.argv[1], name), os.O_RDWR)
    ctypes.CDLL(None).mmap(None, ctypes.c_size_t(1), mmap.PROT_READ | mmap.PROT_WRITE, kind, fd, ctypes.c_long(0))
    os.close(fd)
print("ready", flush=True)
sys.stdin.read()`;
    await start("python3", ["-c", script, folder]);
    expect(await processesUsing(folder)).toMatchObject([{ writing: [join(folder, "shared")] }]);
  });
});
