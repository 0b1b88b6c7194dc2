import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { bubblewrap } from "../../src/exec/bubblewrap/bubblewrap.ts";
import { confineMode } from "../../src/exec/confinement.ts";
import { commandBench, scratchFolder } from "../support/commands.ts";
import { has, hasBubblewrap } from "../support/needs.ts";

function put(file, text = "", mode = 0o644) {
  fs.mkdirSync(dirname(file), { recursive: true });
  fs.writeFileSync(file, text, { mode });
  return dirname(file);
}

/** Those of `folders` in which the command can make a file. */
async function writableOf(run, folders, changes) {
  const text = folders.map(
    (folder) => `(mkdir -p '${folder}' && : >'${folder}/probe') 2>/dev/null && echo '${folder}'`,
  );
  return (await run(text.join("\n"), {}, changes)).output.split("\n").filter(Boolean);
}

test("OFFSHOOT_CONFINE is auto, on or off", () => {
  expect([undefined, "", "ON", "off"].map((OFFSHOOT_CONFINE) => confineMode({ OFFSHOOT_CONFINE }))).toEqual(
    "auto auto on off".split(" "),
  );
  expect(() => confineMode({ OFFSHOOT_CONFINE: "1" })).toThrow(expect.objectContaining({ code: "bad_input" }));
});

describe.skipIf(!has("bubblewrap", hasBubblewrap))("under bubblewrap", () => {
  test("the check tells working from missing and from forbidden", async () => {
    const PATH = scratchFolder();
    expect(await bubblewrap.check(process.env)).toEqual({ works: true });
    expect(await bubblewrap.check({ PATH })).toMatchObject({ works: false, reason: "bubblewrap is not installed" });
    put(join(PATH, "bwrap"), "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1", 0o755);
    expect(await bubblewrap.check({ PATH })).toMatchObject({ reason: expect.stringContaining("No permissions") });

    const { run, env } = commandBench({ confined: true });
    await expect(run("true", {}, { env: { ...env, PATH } })).rejects.toThrow(/could not be started.*No permissions/);
  });

  test("the deeper path wins, and the home cannot be read", async () => {
    const { run, root, home, userHome, folder, outputFolder } = commandBench();
    put(join(home, "token"), "secret");
    const [repository, git] = [put(join(root, "repo/a")), put(join(home, "sandboxes/s/git/HEAD"))];
    const objects = put(join(home, "objects/o"), "borrowed");
    const hooks = join(git, "hooks");
    const readOnly = [repository, hooks, outputFolder, objects, join(root, "missing")];
    const confinement = { hidden: [home], writable: [folder, git], readOnly, network: true };
    const writable = [folder, git, root, join(userHome, ".cache"), join(userHome, ".npm")];
    const guarded = [home, repository, hooks, outputFolder, objects, userHome, join(userHome, ".config")];
    expect(await writableOf(run, [...writable, ...guarded], { confinement })).toEqual(writable);
    expect((await run(`cat ${home}/token ${objects}/o 2>/dev/null`, {}, { confinement })).output).toBe("borrowed");
    expect(fs.existsSync(join(root, "probe"))).toBe(true);
    expect(fs.existsSync(join(root, "missing"))).toBe(false);
  });

  test("the user's own folder is writable when it is the sandbox, but not its hooks or config", async () => {
    const { run, root, home } = commandBench();
    const folder = join(root, "repo");
    const [hooks, config] = [put(join(folder, ".git/hooks/pre-commit")), join(folder, ".git/config")];
    put(config, "mine");
    const confinement = { hidden: [home], writable: [folder], readOnly: [folder, hooks, config], network: true };
    expect(await writableOf(run, [folder, hooks], { folder, confinement })).toEqual([folder]);
    await run("echo changed >.git/config", {}, { folder, confinement });
    expect(fs.readFileSync(config, "utf8")).toBe("mine");
  });

  test("paths may go through symlinks", async () => {
    const { run, root, home, folder } = commandBench();
    put(join(home, "token"), "secret");
    put(join(root, "disk/output/old.log"), "old");
    fs.symlinkSync(home, join(root, "link"));
    fs.symlinkSync(join(root, "disk"), join(home, "moved"));
    const outputFolder = join(root, "link/moved/output");
    const writable = [join(root, "link/sandboxes/s/work")];
    const confinement = { hidden: [join(root, "link")], writable, readOnly: [outputFolder], network: true };
    const text = `cat $OFFSHOOT_OUTPUT/old.log ${home}/token 2>/dev/null`;
    expect((await run(text, {}, { outputFolder, confinement })).output).toBe("old");
    expect(await writableOf(run, [folder, outputFolder], { outputFolder, confinement })).toEqual([folder]);
  });

  test("a toolchain's caches are writable, but not its programs or config", async () => {
    const { run, userHome, env } = commandBench({ confined: true });
    const programs = [put(join(userHome, ".cargo/bin/cargo"), "", 0o755), put(join(userHome, ".cache/tool/bin/tool"))];
    const caches = [join(userHome, ".cargo/registry"), join(userHome, ".cache/tool")];
    const changes = { env: { ...env, PATH: [...programs, env.PATH].join(":"), TMPDIR: userHome } };
    expect(await writableOf(run, [...caches, ...programs, join(userHome, ".cargo"), userHome], changes)).toEqual(
      caches,
    );
  });

  test("installing, testing and committing work on a fresh HOME", async () => {
    const { run, root, folder, env } = commandBench({ confined: true });
    put(join(root, "package/package.json"), '{"name":"answer","version":"1.0.0"}');
    put(join(root, "package/index.js"), "module.exports = 42;");
    execFileSync("tar", ["czf", "answer.tgz", "package"], { cwd: root });
    put(join(folder, "package.json"), "{}");
    const text = `set -e
      npm install --offline --no-audit --no-fund --no-update-notifier --silent ${root}/answer.tgz
      node -p 'require("answer")'
      git init -q -b main && git add package.json && git -c user.name=test -c user.email=test@example.com commit -qm one
      git log --format=%s`;
    expect(await run(text)).toMatchObject({ exitCode: 0, output: "42\none\n" });
    expect(fs.readdirSync(join(env.HOME, ".npm"))).toContain("_cacache");
  });

  test("with no network the host's loopback is out of reach, and the command's own works", async () => {
    const { run, confinement } = commandBench();
    const server = createServer((socket) => socket.end("host")).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const port = server.address().port;
    const dial = `net.connect(${port}, "127.0.0.1").on("error", (e) => console.log(e.code)).pipe(process.stdout)`;
    const serve = `net.createServer((s) => s.end("own")).unref().listen(${port}, "127.0.0.1", () => ${dial})`;
    const output = async (script, network) =>
      (await run(`node -e '${script}'`, {}, { confinement: { ...confinement, network } })).output.trim();
    expect(await Promise.all([output(dial, true), output(dial, false), output(serve, false)])).toEqual([
      "host",
      "ECONNREFUSED",
      "own",
    ]);
  });
});
