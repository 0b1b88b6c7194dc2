import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { findProgram, searchPath } from "../../src/exec/search-path.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { calls, httpError } from "../support/provider/index.ts";
import { bash, textAt, writeFiles } from "../support/world.ts";
import { createRunWorld } from "./support.ts";

/** Has the model run these commands, and gives what it was told of each. */
async function run(world, commands, ...args) {
  world.provider.reply(calls(...commands.map((command) => bash(command))), "Done.");
  await world.json("run", "go", ...args);
  return world.provider.requests.at(-1).results.slice(-commands.length);
}

describe.skipIf(!has("bubblewrap", hasBubblewrap))("a confined command", () => {
  const env = { OFFSHOOT_CONFINE: "on" };

  test("cannot write the user's repository or home, or read the store", async () => {
    await using world = await createRunWorld({ env });
    const store = readdirSync(world.home).find((name) => /\.(db|sqlite)$/.test(name));
    expect(store).toBeDefined();
    const results = await run(world, [
      `echo 9 > ${world.repo}/a`,
      `git -C ${world.repo} config user.name Other`,
      "touch ~/left",
      `head -c 6 ${world.home}/${store}`,
    ]);
    const [readOnly, missing] = ["Read-only file system", "No such file"].map((text) => expect.stringContaining(text));
    expect(results.map(({ text }) => text)).toEqual([readOnly, readOnly, readOnly, missing]);
    expect(textAt(world.repo, "a")).toBe("0\n");
  });

  test("can install a package, run the tests and commit", async () => {
    const manifest = { name: "app", version: "1.0.0", scripts: { test: `node -p "require('dep')"` } };
    const files = { "package.json": JSON.stringify(manifest), ".gitignore": "node_modules\n" };
    await using world = await createRunWorld({ env, files });
    writeFiles(join(world.root, "package"), {
      "package.json": '{"name":"dep","version":"1.0.0"}',
      "index.js": "module.exports = 42",
    });
    execFileSync("tar", ["-czf", join(world.repo, "dep.tgz"), "-C", world.root, "package"]);
    world.commit({});
    const npm = "npm --offline --no-audit --no-fund --no-update-notifier";
    const commands = [`${npm} install ./dep.tgz`, `${npm} test --silent`, "git add -A && git commit -qm 'Add dep'"];
    const results = await run(world, commands, "--name", "s");
    expect(results.map(({ text }) => text)).toEqual([expect.stringContaining("added 1 package"), "42", "[No output.]"]);
    expect(world.git("log", "--format=%s", "main..session/s")).toBe("Add dep");
  });

  test("reaches no server with --no-network, which the session remembers", async () => {
    await using world = await createRunWorld({ env });
    const server = createServer((_, response) => response.end("reached"));
    await once(server.listen(0, "127.0.0.1"), "listening");
    using _ = { [Symbol.dispose]: () => server.close() };
    const get = `node -e "fetch('http://127.0.0.1:${server.address().port}').then(r => r.text(), () => 'cut off').then(console.log)"`;
    expect(await run(world, [get])).toMatchObject([{ text: "reached" }]);
    expect(await run(world, [get], "--no-network", "--name", "s")).toMatchObject([{ text: "cut off" }]);
    expect(await run(world, [get], "--session", "s")).toMatchObject([{ text: "cut off" }]);
  });
});

test("without bubblewrap that is said once, and what needs it is refused", async () => {
  await using world = await createRunWorld();
  const bin = join(world.root, "bin");
  mkdirSync(bin);
  symlinkSync(findProgram("git", searchPath(process.env)), join(bin, "git"));
  rmSync(join(world.home, "told-unconfined"));
  const env = { PATH: bin };
  world.provider.respond("Done.");
  const notices = async () => (await world.offshoot("run", "go", { env })).stderr.match(/not confined/g)?.length ?? 0;
  expect([await notices(), await notices()]).toEqual([1, 0]);
  expect((await world.json("run", "go", "--no-network", { env, exit: 1 })).error.code).toBe("unsupported");
  expect(world.provider.requests).toHaveLength(2);
});

test("a key is not given to commands, stored or printed, even when the provider repeats it", async () => {
  await using world = await createRunWorld();
  const { key } = world.provider;
  world.provider.reply(bash("env"), httpError(401, { error: { message: `Incorrect API key provided: ${key}` } }));
  const { code, stdout, stderr } = await world.offshoot("run", "go", "--name", "s", { env: { OFFSHOOT_DEBUG: "1" } });
  expect(code).toBe(1);
  expect(world.provider.requests[1].results[0].text).toContain("PORT=");
  expect(stdout + stderr + world.provider.requests[1].text + JSON.stringify(await world.entries())).not.toContain(key);
  const files = readdirSync(world.home, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  expect(files.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(key))).toEqual([]);
});
